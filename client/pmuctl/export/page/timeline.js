// The time axis that all lanes share: its zoom, its cursor, and the gaps and marks along it.

const TICK_STEPS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].flatMap(n => [n * 1000, n * 60000]),
  ...[1, 2, 3, 6, 12].map(n => n * 3600000),
  ...[1, 2, 7, 14, 30, 90, 365, 3650].map(n => n * 86400000),
].sort((a, b) => a - b);
const TICK_SPACING = 120;
const MIN_DRAG = 6;
const MIN_VIEW_NS = 2e6;

// The index of the span that holds a time, or of the next one.
function indexAt(spans, ns) {
  let low = 0, high = spans.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle].to < ns)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

function spanAt(spans, ns) {
  const span = spans[indexAt(spans, ns)];
  return span?.from <= ns ? span : undefined;
}

function gapText(gap) {
  return words(gap.cause) + (gap.cpus ? ` on CPU ${gap.cpus}` : '');
}

// A lane has `node`, `area` (where time runs) and draw(). It may have follow(ns), which is told of
// the cursor, and describe(ns, y), which gives the read-out for the pointer. Then it has `spans`,
// and `rowHeight` if it has rows.
class Timeline {
  constructor(run, clock) {
    const spans = run.plots.spans;
    this.run = run;
    this.clock = clock;
    this.whole = { from: spans[0].from, to: Math.max(spans.at(-1).to, spans[0].from + 1) };
    this.view = this.whole;
    this.lanes = [];
    this.tooltip = html('div', { id: 'tooltip', role: 'status', hidden: '' });
    this.reset = html('button', { id: 'reset-zoom', hidden: '' }, 'Reset zoom');
    this.reset.onclick = () => this.zoom(this.whole);
  }

  x(ns) {
    const { from, to } = this.view;
    return Math.min(Math.max((ns - from) / (to - from), 0), 1) * this.width;
  }

  ns(x) {
    const { from, to } = this.view;
    return from + Math.min(Math.max(x / this.width, 0), 1) * (to - from);
  }

  visible(spans) {
    return spans.slice(indexAt(spans, this.view.from), indexAt(spans, this.view.to) + 1)
      .filter(span => span.from < this.view.to && span.to > this.view.from);
  }

  add(lane) {
    lane.cursor = html('div', { class: 'cursor', hidden: '' });
    lane.area.append(lane.cursor);
    this.lanes.push(lane);
    if (lane.describe)
      this.listen(lane);
    return lane.node;
  }

  listen(lane) {
    const area = lane.area;
    const xOf = event => event.clientX - area.getBoundingClientRect().left;
    let anchor = null;

    area.tabIndex = 0;
    area.onpointerdown = event => {
      anchor = event.button === 0 ? xOf(event) : null;
      area.setPointerCapture(event.pointerId);
      area.onpointermove(event);
    };
    area.onpointermove = event =>
      this.point(lane, this.ns(xOf(event)), event.clientY - area.getBoundingClientRect().top, anchor);
    area.onpointerup = event => {
      const [left, right] = [anchor ?? xOf(event), xOf(event)].sort((a, b) => a - b);
      anchor = null;
      if (right - left >= MIN_DRAG)
        this.zoom({ from: this.ns(left), to: this.ns(right) });
    };
    area.onpointerleave = area.onpointercancel = area.onblur = () => {
      anchor = null;
      this.leave();
    };
    area.ondblclick = () => this.zoom(this.whole);
    area.onkeydown = event => this.press(lane, event);
  }

  press(lane, event) {
    const isPointing = this.cursorNs !== undefined;
    let ns = this.cursorNs ?? (this.view.from + this.view.to) / 2, y = isPointing ? this.cursorY : 0;
    const goTo = index => {
      const span = lane.spans[Math.min(Math.max(index, 0), lane.spans.length - 1)];
      ns = (span.from + span.to) / 2;
      if (ns < this.view.from || ns > this.view.to)
        this.zoomAround(ns, 1);
    };
    const step = count => goTo(isPointing ? indexAt(lane.spans, ns) + count : indexAt(lane.spans, this.view.from));
    const climb = rows => y = Math.min(Math.max(y + rows * lane.rowHeight, 0), lane.area.clientHeight - lane.rowHeight);
    const stride = event.shiftKey ? 10 : 1;
    const action = {
      ArrowLeft: () => step(-stride),
      ArrowRight: () => step(stride),
      Home: () => goTo(0),
      End: () => goTo(Infinity),
      ArrowUp: lane.rowHeight && (() => climb(-stride)),
      ArrowDown: lane.rowHeight && (() => climb(isPointing ? stride : 0)),
      '+': () => this.zoomAround(ns, 1 / 2),
      '-': () => this.zoomAround(ns, 2),
      Escape: () => this.zoom(this.whole),
    }[event.key === '=' ? '+' : event.key];

    if (!action || event.altKey || event.ctrlKey || event.metaKey)
      return;
    event.preventDefault();
    action();
    if (event.key !== 'Escape')
      this.point(lane, ns, y, null);
  }

  // While dragging, the cursor stretches back to the anchor.
  point(lane, ns, y, anchor) {
    const x = this.x(ns), other = Math.min(Math.max(anchor ?? x, 0), this.width);
    this.cursorNs = ns;
    this.cursorY = y;
    for (const each of this.lanes) {
      each.cursor.hidden = false;
      each.cursor.style.left = `${Math.min(x, other)}px`;
      each.cursor.style.width = `${Math.abs(x - other)}px`;
      each.follow?.(ns);
    }
    this.explain(lane, ns, y);
  }

  explain(lane, ns, y) {
    const { span, lines } = lane.describe(ns, y);
    const length = span && span.to - span.from;
    const mark = spanAt(this.run.marks, ns);
    const gaps = this.run.gaps.filter(gap => gap.from_ns <= ns && ns <= gap.to_ns);
    const when = span ?
      `${this.clock.time(span.from, length)} to ${this.clock.time(span.to, length)}` :
      this.clock.time(ns);

    this.tooltip.replaceChildren(...[
      html('b', {}, lines[0]),
      ...lines.slice(1).map(line => html('div', {}, line)),
      html('small', {}, `${this.clock.date(span?.from ?? ns)} ${when}`),
      html('small', {}, `${duration(span?.from ?? ns)} into the run`),
      mark && html('small', {}, `Phase: ${mark.label}`),
      ...gaps.slice(0, 3).map(gap => html('small', { class: 'warning' }, `Gap: ${gapText(gap)}`)),
    ].filter(line => line));
    this.tooltip.hidden = false;

    const box = lane.area.getBoundingClientRect(), x = box.left + this.x(ns);
    const { offsetWidth: width, offsetHeight: height, style } = this.tooltip;
    style.left = `${Math.max(x + width + 32 < innerWidth ? x + 14 : x - width - 14, 0)}px`;
    style.top = `${Math.min(box.top + y + 14, innerHeight - height - 8)}px`;
  }

  leave() {
    this.cursorNs = undefined;
    this.tooltip.hidden = true;
    for (const lane of this.lanes) {
      lane.cursor.hidden = true;
      lane.follow?.(undefined);
    }
  }

  // Multiplies the length of the view, and puts that time as near to its middle as it can.
  zoomAround(ns, factor) {
    const { from, to } = this.whole, length = Math.max((this.view.to - this.view.from) * factor, MIN_VIEW_NS + 1);
    const start = Math.min(Math.max(ns - length / 2, from), to - length);
    this.zoom(length + 1 >= to - from ? this.whole : { from: start, to: start + length });
  }

  zoom(view) {
    if (view !== this.whole && view.to - view.from < MIN_VIEW_NS)
      return;
    this.view = view;
    this.reset.hidden = view === this.whole;
    this.draw();
    this.onzoom?.(view);
  }

  draw() {
    this.width = this.lanes[0].area.clientWidth;
    this.findTicks();
    for (const lane of this.lanes)
      lane.draw();
    this.leave();
  }

  findTicks() {
    const { from, to } = this.view;
    const leastMs = (to - from) / 1e6 / Math.max(this.width / TICK_SPACING, 2);
    const stepMs = TICK_STEPS_MS.find(step => step >= leastMs) ?? leastMs;
    const fromMs = this.clock.localMs(from);

    this.tickNs = stepMs * 1e6;
    this.ticks = [];
    for (let ms = Math.ceil(fromMs / stepMs) * stepMs; (ms - fromMs) * 1e6 <= to - from; ms += stepMs)
      this.ticks.push(from + (ms - fromMs) * 1e6);
  }

  inView(gap) {
    return gap.to_ns >= this.view.from && gap.from_ns <= this.view.to;
  }

  // A path of upright bars, each at least a pixel wide. Those that touch are joined.
  bars(stretches, top, height) {
    const joined = [];
    for (const [from, to] of stretches.sort((a, b) => a[0] - b[0])) {
      const left = this.x(from), right = Math.max(this.x(to), left + 1), last = joined.at(-1);
      if (last && left <= last.right)
        last.right = Math.max(last.right, right);
      else
        joined.push({ left, right });
    }
    return joined.map(({ left, right }) => `M${left} ${top}H${right}v${height}H${left}z`).join('');
  }

  // Ticks, gaps and marks, to go behind a plot.
  backdrop(height) {
    const lines = times => times.map(ns => `M${Math.round(this.x(ns)) + 0.5} 0v${height}`).join('');
    const gaps = this.run.gaps.filter(gap => this.inView(gap));
    const marks = this.visible(this.run.marks).filter(mark => mark.to <= this.view.to && mark.to < this.run.elapsed_ns);
    return [
      svg('path', { class: 'grid', d: lines(this.ticks) }),
      svg('path', { class: 'gap', d: this.bars(gaps.map(gap => [gap.from_ns, gap.to_ns]), 0, height) }),
      marks.length < this.width / 12 && svg('path', { class: 'mark', d: lines(marks.map(mark => mark.to)) }),
    ];
  }
}

// The times, and below them the phases.
class AxisLane {
  constructor(timeline) {
    this.timeline = timeline;
    this.zone = html('button', { class: 'zone', title: 'Switch between local time and UTC' });
    this.zone.onclick = () => {
      timeline.clock.switchZone();
      timeline.draw();
    };
    this.times = html('div', { class: 'times' });
    this.phases = html('div', { class: 'phases' });
    this.area = html('div', { class: 'area' }, this.times, timeline.run.marks.length > 0 && this.phases);
    this.node = html('div', { class: 'lane axis' }, html('div', { class: 'label' }, this.zone), this.area);
  }

  draw() {
    const { clock, ticks, tickNs, view } = this.timeline;
    let day = clock.date(view.from);

    this.zone.textContent = `${day} ${clock.zone(view.from)}`;
    this.times.replaceChildren(...ticks.map(ns => {
      const isNewDay = clock.date(ns) !== day, time = clock.time(ns, tickNs);
      day = clock.date(ns);
      const text = !isNewDay ? time : /^[0:.]+$/.test(time) ? day : `${day.slice(5)} ${time}`;
      const left = `min(${this.timeline.x(ns)}px, 100% + 6px - ${text.length / 2}ch)`;
      return html('span', { style: `left:${left}` }, text);
    }));
    this.phases.replaceChildren(...this.timeline.visible(this.timeline.run.marks).flatMap(mark => {
      const left = this.timeline.x(mark.from), width = this.timeline.x(mark.to) - left;
      const style = `left:${left}px;width:${width - 2}px`;
      return width < 3 ? [] : html('span', { style, title: mark.label }, mark.label);
    }));
  }
}
