// Zoom and search for the flame graph, whether it is a document or part of a page.
(() => {
  'use strict';
  const MIN_LABEL_WIDTH = 24;
  const MIN_VISIBLE_WIDTH = 1.5;

  const graph = document.getElementById('flame');
  const details = graph.querySelector('.details');
  const restingDetails = details.textContent;
  // Callers come before what they call, and that before their next sibling.
  const frames = [...graph.querySelector('.frames').children].map(node => ({
    node,
    name: node.querySelector('text').textContent,
    left: parseFloat(node.getAttribute('x')),
    width: parseFloat(node.getAttribute('width')),
    y: Number(node.getAttribute('y')),
  }));
  let focus = frames[0];

  function control(tag, properties) {
    const node = document.createElementNS('http://www.w3.org/1999/xhtml', tag);
    graph.querySelector('.controls').append(node);
    return Object.assign(node, properties);
  }

  const matched = control('output', {});
  const reset = control('button', { textContent: 'Reset zoom', onclick: () => zoom(frames[0]) });
  const input = control('input', {
    type: 'search', placeholder: 'Search', title: 'Text or a regular expression', oninput: search,
  });

  function holds(outer, inner) {
    const middle = inner.left + inner.width / 2;
    return outer.y <= inner.y && outer.left <= middle && middle < outer.left + outer.width;
  }

  function zoom(target) {
    const pixels = graph.getBoundingClientRect().width;
    let bottom = 0;
    focus = target;
    reset.hidden = focus === frames[0];
    for (const frame of frames) {
      const { node } = frame, isCaller = frame.y < focus.y && holds(frame, focus);
      const width = isCaller ? 1 : frame.width / focus.width;
      const isShown = isCaller || holds(focus, frame);
      if (isShown && width * pixels >= MIN_VISIBLE_WIDTH)
        bottom = Math.max(bottom, frame.y + Number(node.getAttribute('height')));
      node.classList.toggle('caller', isCaller);
      node.classList.toggle('outside', !isShown);
      node.classList.toggle('narrow', width * pixels < MIN_LABEL_WIDTH);
      node.setAttribute('x', `${isCaller ? 0 : (frame.left - focus.left) / focus.width * 100}%`);
      node.setAttribute('width', `${width * 100}%`);
    }
    // One rare, deep stack would else leave a screen of hairlines in a page.
    if (graph !== document.documentElement && bottom > 0)
      graph.setAttribute('height', bottom);
  }

  // Names such as operator[] are no regular expression, or not the one that is meant.
  function matcher(query) {
    const contains = name => name.toLowerCase().includes(query.toLowerCase());
    try {
      const pattern = new RegExp(query, 'i');
      return name => contains(name) || pattern.test(name);
    } catch {
      return contains;
    }
  }

  function search() {
    const matches = matcher(input.value);
    let share = 0, outermost = null;
    for (const frame of frames.slice(1)) {
      const found = input.value !== '' && matches(frame.name);
      frame.node.classList.toggle('found', found);
      if (found && !(outermost && holds(outermost, frame))) {
        outermost = frame;
        share += frame.width;
      }
    }
    matched.textContent = input.value && `${share.toFixed(1)}% matched`;
  }

  const frameOf = event => frames.find(frame => frame.node === event.target.parentNode);
  graph.addEventListener('click', event => frameOf(event) && zoom(frameOf(event)));
  graph.addEventListener('pointerover', event => {
    details.textContent = frameOf(event)?.node.querySelector('title').textContent ?? restingDetails;
  });
  addEventListener('keydown', event => event.key === 'Escape' && zoom(frames[0]));
  // A page moves the graph to its place before it has loaded.
  for (const type of ['load', 'resize'])
    addEventListener(type, () => zoom(focus));
})();
