// The flame graph, in a page or as an SVG document. Its canvas holds only the rows that are in view.

const ROW_HEIGHT = 19;
const MIN_FRAME_WIDTH = 2;
const MIN_LABEL_LETTERS = 3;
const FRAME_INK = '#19202b';
const FOUND_COLOR = '#d58cff';

// A label, a hue, the hues between its shades, and a saturation.
const KINDS = {
  user: ['user code', 16, 8, 80],
  kernel: ['kernel', 200, 6, 62],
  jit: ['JIT code', 130, 8, 45],
  unnamed: ['no name', 30, 0, 14],
  process: ['process', 220, 0, 14],
};

function kindColor(kind, shade) {
  const [, hue, spread, saturation] = KINDS[kind];
  return `hsl(${hue + shade * spread} ${saturation}% ${(darkMode.matches ? 75 : 78) - shade * 3}%)`;
}

// A colouring gives a frame's colour, which must be light enough for FRAME_INK, and its legend.
// It may also `describe` a frame, in place of its share, and have a `control`.
const BY_KIND = {
  color: frame => kindColor(frame.function.kind, frame.index % 4),
  legend: tree => Object.entries(KINDS).filter(([kind]) => tree.functions.some(each => each.kind === kind))
    .map(([kind, [label]]) => [label, kindColor(kind, 0)]),
};

// For threads' time. A frame has the colour of its largest part.
const STATES = { running: [16, 80], blocked: [200, 62], preempted: [50, 70] };

function stateParts({ weight, blocked, preempted }) {
  return Object.entries({ running: weight - blocked - preempted, blocked, preempted });
}

function stateColor(state, shade) {
  const [hue, saturation] = STATES[state];
  return `hsl(${hue} ${saturation}% ${(darkMode.matches ? 75 : 78) - shade * 3}%)`;
}

const BY_STATE = {
  color: frame => stateColor(stateParts(frame.sums).reduce((a, b) => b[1] > a[1] ? b : a)[0], frame.index % 4),
  legend: () => Object.keys(STATES).map(state => [`mostly ${state}`, stateColor(state, 0)]),
  describe: ({ sums }) => `${duration(sums.weight)}: ` + stateParts(sums).filter(([, ns]) => ns > 0)
    .map(([state, ns]) => `${percent(ns, sums.weight)} ${state}`).join(', '),
};

// By function, whether it matches. Text that is in a name, such as [unknown], is taken as text.
function findFunctions(functions, query) {
  const where = test => functions.map(({ name }, index) => index > 0 && test(name));
  const found = where(name => name.toLowerCase().includes(query.toLowerCase()));
  try {
    const pattern = new RegExp(query, 'i');
    return found.includes(true) ? found : where(name => pattern.test(name));
  } catch {
    return found;
  }
}

function shorten(name, length) {
  return name.length > length ? `${name.slice(0, length - 1)}…` : name;
}

function samplesText(count) {
  return `${grouped(count)} sample${count === 1 ? '' : 's'}`;
}

// Gives `left` and `width` to the focus, the frames above it, and the children of each wide frame
// from it down. A row lists those `frames`, and the `wide` ones. Its `bundles` each hold the
// children of one frame that are too narrow to draw.
function layOut(arrangement, focus, width) {
  const rows = [], scale = width / focus.sums.weight;
  for (let frame = focus; frame; frame = frame.parent)
    rows[frame.depth] = { frames: [Object.assign(frame, { left: 0, width })], wide: [frame], bundles: [] };

  for (;;) {
    const row = { frames: [], wide: [], bundles: [] };
    for (const parent of rows.at(-1).wide) {
      let left = parent.left;
      const narrow = [];
      for (const frame of arrangement.children(parent)) {
        frame.left = left;
        frame.width = frame.sums.weight * scale;
        left += frame.width;
        row.frames.push(frame);
        (frame.width < MIN_FRAME_WIDTH ? narrow : row.wide).push(frame);
      }
      if (narrow.length > 0)
        row.bundles.push({ frames: narrow, left: narrow[0].left, width: left - narrow[0].left });
    }
    if (row.frames.length === 0)
      return rows;
    rows.push(row);
  }
}

// The last frame that begins at or before x.
function frameBefore(frames, x) {
  let low = 0, high = frames.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (frames[middle].left <= x)
      low = middle + 1;
    else
      high = middle;
  }
  return frames[low - 1];
}

class FlameGraph {
  constructor({ heading, tree }, notes = [], coloring = tree.columns.blocked ? BY_STATE : BY_KIND) {
    this.coloring = coloring;
    this.node = html('div', { id: 'flame' },
      html('header', {}, html('p', { class: 'heading' }, heading), this.makeControls()),
      notes.map(note => html('p', { class: 'caveat' }, sentence(note))),
      this.details = html('div', { class: 'details', role: 'status' }),
      this.makeView(),
      html('footer', {}, this.simplified = html('p', { class: 'simplified' }), this.legend = html('p')));
    this.node.onkeydown = event => {
      if (event.key === 'Escape' && event.target !== this.query)
        this.zoom(this.arrangement.root);
    };

    this.show(tree);
    new ResizeObserver(() => this.update()).observe(this.sheet.parentNode);
    darkMode.addEventListener('change', () => this.update());
  }

  makeControls() {
    const option = (name, label, title) => html('label', { title },
      this[name] = Object.assign(html('input', { type: 'checkbox', name }), { onchange: () => this.show(this.tree) }),
      label);

    this.query = html('input', {
      type: 'search', placeholder: 'Search', 'aria-label': 'Search', title: 'Text or a regular expression',
    });
    this.query.oninput = () => {
      this.search();
      this.draw();
    };
    this.reset = html('button', {}, 'Reset zoom');
    this.reset.onclick = () => {
      this.zoom(this.arrangement.root);
      this.view.focus();
    };
    return html('div', { class: 'controls' }, this.coloring.control?.(this),
      option('inverted', 'Inverted', 'Begin with the functions in which the samples fell, with their callers below'),
      option('folded', 'Fold recursion', 'Show each function once in a stack'),
      this.reset, html('span', { class: 'search' }, this.matched = html('output'), this.query));
  }

  // The view scrolls over a sheet as tall as the graph, and the canvas sticks to the view.
  makeView() {
    this.canvas = html('canvas');
    this.outline = html('div', { class: 'outline', hidden: '' });
    this.sheet = html('div', { class: 'sheet' }, this.canvas, this.outline);
    this.view = html('div', {
      class: 'view', tabindex: 0, role: 'application',
      'aria-label': 'Flame graph. Arrow keys move between frames, Enter zooms in, and Escape out.',
    }, this.sheet);

    this.sheet.onpointermove = event => this.select(this.frameAt(event));
    this.sheet.onpointerleave = event => event.pointerType === 'mouse' && this.select(undefined);
    this.sheet.onclick = event => this.frameAt(event) && this.zoom(this.frameAt(event));
    this.view.onscroll = () => this.draw();
    this.view.onfocus = () => this.select(this.selected ?? this.focus);
    this.view.onkeydown = event => this.press(event);
    return this.view;
  }

  // Another tree may be shown at any time.
  show(tree) {
    const arranged = this.folded.checked ? tree.withoutRecursion() : tree;
    this.tree = tree;
    this.arrangement = this.inverted.checked ? new CalleesFirst(arranged) : new CallersFirst(arranged);
    this.focus = this.arrangement.root;
    this.selected = undefined;
    this.view.scrollTop = 0;
    this.search();
    this.update();
  }

  // The share is that of the whole stacks, whatever is drawn or folded.
  search() {
    const { value } = this.query;
    this.found = value && findFunctions(this.tree.functions, value);
    this.foundWeight = value && this.arrangement.finder(this.found);
    this.matched.textContent = value &&
      `${percent(this.tree.weightWith(this.found), this.arrangement.root.sums.weight)} matched`;
  }

  zoom(frame) {
    this.focus = this.selected = frame;
    this.update();
    this.reveal(frame);
  }

  update() {
    this.width = this.sheet.clientWidth;
    if (this.width === 0)
      return;

    this.rows = layOut(this.arrangement, this.focus, this.width);
    this.sheet.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.reset.disabled = this.focus === this.arrangement.root;
    this.legend.replaceChildren(...this.coloring.legend(this.tree).map(([label, color]) =>
      html('span', {}, html('i', { style: `background:${color}` }), label)));
    this.tellSimplified();
    this.select(this.rows[this.selected?.depth]?.frames.includes(this.selected) ? this.selected : undefined);
    this.draw();
  }

  tellSimplified() {
    const frames = this.rows.flatMap(row => row.bundles).flatMap(bundle => bundle.frames);
    const count = frames.reduce((sum, frame) => sum + frame.sums.samples, 0);
    const leaf = count > 0 && this.arrangement.heaviestLeaf?.(frames);

    this.simplified.textContent = count === 0 ? '' : [
      `${percent(count, this.focus.sums.samples)} of these samples go on into frames too narrow to draw (the thin bars).`,
      leaf && `The hottest function there is ${shorten(leaf.name, 60)}, with ${percent(leaf.weight, this.focus.sums.weight)}.`,
      'Zoom, invert or fold to see them. A search counts them.',
    ].filter(part => part).join(' ');
  }

  draw() {
    const { canvas, view } = this, style = getComputedStyle(canvas), context = canvas.getContext('2d');
    const height = Math.min(view.clientHeight, this.rows.length * ROW_HEIGHT);
    const theme = Object.fromEntries(['text', 'quiet', 'caller'].map(name => [name, style.getPropertyValue(`--${name}`)]));

    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `${style.fontSize} ${style.fontFamily}`;
    this.letterWidth = context.measureText('m').width;

    const first = Math.max(Math.floor(view.scrollTop / ROW_HEIGHT), 0);
    this.rows.slice(first, first + height / ROW_HEIGHT + 2).forEach((row, i) => {
      const top = Math.round((first + i) * ROW_HEIGHT - view.scrollTop);
      for (const frame of row.wide)
        this.drawFrame(context, theme, frame, top);
      for (const bundle of row.bundles)
        this.drawBundle(context, theme, bundle, top);
    });
  }

  drawFrame(context, theme, frame, top) {
    const isFound = this.found && this.found[frame.index], isAbove = frame.depth < this.focus.depth && !isFound;
    const left = Math.round(frame.left), width = Math.round(frame.left + frame.width) - left - 1;
    const { name } = frame.function, room = Math.floor((width - 6) / this.letterWidth);

    context.fillStyle = isFound ? FOUND_COLOR : isAbove ? theme.caller : this.coloring.color(frame);
    context.fillRect(left, top, width, ROW_HEIGHT - 1);
    if (room < MIN_LABEL_LETTERS)
      return;
    context.fillStyle = isAbove ? theme.text : FRAME_INK;
    context.fillText(shorten(name, room), left + 4, top + 13, width - 6);
  }

  // What a search finds in or below these frames is drawn at its true width.
  drawBundle(context, theme, { frames, left, width }, top) {
    context.fillStyle = theme.quiet;
    context.fillRect(left, top, width, 4);
    if (this.found) {
      const weight = frames.reduce((sum, frame) => sum + this.foundWeight(frame), 0);
      context.fillStyle = FOUND_COLOR;
      context.fillRect(left, top + 5, weight / this.focus.sums.weight * this.width, ROW_HEIGHT - 6);
    }
  }

  frameAt({ clientX, clientY }) {
    const box = this.sheet.getBoundingClientRect(), x = clientX - box.left;
    const frame = frameBefore(this.rows[Math.floor((clientY - box.top) / ROW_HEIGHT)]?.frames ?? [], x);
    return frame && x <= frame.left + frame.width ? frame : undefined;
  }

  select(frame) {
    const { function: { name, object }, sums, left, width, depth } = frame ?? this.focus;
    const zoomed = this.focus.depth > 0 && depth > this.focus.depth;

    this.selected = frame;
    this.outline.hidden = !frame;
    this.outline.style.cssText = `left:${Math.min(left, this.width - 4)}px;top:${depth * ROW_HEIGHT}px;` +
      `width:${Math.max(width, 4)}px;height:${ROW_HEIGHT}px`;
    this.sheet.title = frame ? name : '';
    this.details.replaceChildren(html('b', {}, name), html('span', {}, [
      samplesText(sums.samples),
      this.coloring.describe?.(frame ?? this.focus) ?? percent(sums.weight, this.arrangement.root.sums.weight),
      zoomed && `${percent(sums.weight, this.focus.sums.weight)} of the zoom`,
      object,
    ].filter(part => part).join(' · ')));
  }

  reveal(frame) {
    this.select(frame);
    this.outline.scrollIntoView({ block: 'nearest' });
  }

  press(event) {
    const frame = this.selected ?? this.focus, { frames } = this.rows[frame.depth];
    const go = next => this.reveal(next ?? frame);
    const action = {
      ArrowLeft: () => go(frames[frames.indexOf(frame) - 1]),
      ArrowRight: () => go(frames[frames.indexOf(frame) + 1]),
      ArrowUp: () => go(frame.parent),
      ArrowDown: () => {
        if (frame.width < MIN_FRAME_WIDTH)
          this.zoom(frame);
        go(this.rows[frame.depth + 1]?.frames.find(next => next.parent === frame));
      },
      Home: () => go(frames[0]),
      End: () => go(frames.at(-1)),
      Enter: () => this.zoom(frame),
      '/': () => this.query.focus(),
    }[event.key];

    if (action && !event.altKey && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      action();
    }
  }
}

// In an SVG document, the graph takes the place of the still picture.
function fillDocument() {
  const stacks = readStacks(), root = document.documentElement;
  const coloring = stacks.tree.columns.a && new ByChange(stacks.tree);
  fill(root, { class: 'live', height: '100%' }, [
    svg('title', {}, stacks.heading),
    svg('foreignObject', { width: '100%', height: '100%' }, new FlameGraph(stacks, stacks.notes, coloring).node),
  ]);
}
