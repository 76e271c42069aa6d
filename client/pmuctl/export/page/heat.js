// One event or metric, with a row for each CPU.

// The ramp runs from the page's background to its opposite, so that busy stands out in either theme.
const RAMPS = {
  light: [[244, 246, 250], [253, 219, 146], [246, 143, 76], [205, 55, 84], [92, 21, 108]],
  dark: [[30, 35, 46], [84, 34, 116], [188, 56, 98], [245, 136, 58], [252, 238, 160]],
};

function heatColor(fraction) {
  const ramp = darkMode.matches ? RAMPS.dark : RAMPS.light;
  const place = Math.min(Math.max(fraction, 0), 1) * (ramp.length - 1);
  const index = Math.min(Math.floor(place), ramp.length - 2);
  const mixed = ramp[index].map((low, i) => Math.round(low + (ramp[index + 1][i] - low) * (place - index)));
  return `rgb(${mixed})`;
}

// A sliver, such as a run's last interval, is too thin to see, and must not wash the map out.
function withoutSlivers(spans) {
  const lengths = spans.map(span => span.to - span.from).sort((a, b) => a - b);
  return spans.filter(span => span.to - span.from >= lengths[lengths.length >> 1] / 4);
}

class HeatLane {
  constructor(timeline, allSeries) {
    const { heat, cpus } = timeline.run;
    const choices = allSeries.filter(series => this.levels(series, heat.spans, cpus).length > 0);

    this.timeline = timeline;
    this.spans = heat.spans;
    this.cpus = cpus;
    this.names = cpus.map((cpu, row) => timeline.run.groups[row] ?? `CPU ${cpu}`);
    this.rowHeight = Math.min(Math.max(Math.floor(520 / cpus.length), 1), 28);
    this.series = this.mostTelling(choices) ?? allSeries[0];

    const select = html('select', { 'aria-label': 'What the heat map shows' },
      choices.map(series => html('option', { value: series.index }, series.name)));
    select.value = this.series.index;
    select.onchange = () => {
      this.series = allSeries[select.value];
      this.draw();
    };

    this.legend = html('div', { class: 'legend' });
    this.canvas = html('canvas', { role: 'img', 'aria-label': `Each ${timeline.run.per} over time` });
    this.canvas.style.height = `${this.rowHeight * cpus.length}px`;
    this.area = html('div', { class: 'area' }, this.canvas, this.rowNames());
    this.node = html('div', { class: 'lane', id: 'heat' },
      html('div', { class: 'label' }, select, this.legend), this.area);
  }

  level(series, span, row) {
    return series.level(span.values[series.index][row], span.to - span.from);
  }

  levels(series, spans, cpus) {
    return withoutSlivers(spans).flatMap(span => cpus.map((_, row) => this.level(series, span, row)))
      .filter(level => level !== null);
  }

  // A CPU's clock runs whether it is idle or not, so a map of that is often flat.
  mostTelling(choices) {
    const varied = choices.filter(series => {
      const levels = this.levels(series, this.spans, this.cpus).sort((a, b) => a - b);
      return levels[0] < 0.8 * levels.at(-1);
    });
    return varied[0] ?? choices[0];
  }

  rowNames() {
    const every = 2 ** Math.max(Math.ceil(Math.log2(16 / this.rowHeight)), 0);
    return html('div', { class: 'rows' }, this.names.map((name, row) => row % every === 0 &&
      html('span', { style: `top:${(row + 0.5) * this.rowHeight}px` }, name)));
  }

  // What is not painted shows the hatching behind the canvas.
  draw() {
    const { timeline, series, canvas } = this, spans = timeline.visible(this.spans);
    const levels = this.levels(series, spans, this.cpus);
    const top = levels.reduce((a, b) => Math.max(a, b), 0);
    const bottom = levels.reduce((a, b) => Math.min(a, b), 0);
    const isExceeded = spans.some(span => this.cpus.some((_, row) => this.level(series, span, row) > top * 1.01));
    const pixels = length => Math.round(length * devicePixelRatio);

    canvas.width = pixels(timeline.width);
    canvas.height = pixels(this.rowHeight * this.cpus.length);
    const context = canvas.getContext('2d');
    for (const span of spans) {
      const left = pixels(timeline.x(span.from)), right = pixels(timeline.x(span.to));
      this.cpus.forEach((_, row) => {
        const level = this.level(series, span, row), y = pixels(row * this.rowHeight);
        if (level === null)
          return;
        context.fillStyle = heatColor((level - bottom) / (top - bottom || 1));
        context.fillRect(left, y, right - left, pixels((row + 1) * this.rowHeight) - y);
      });
    }

    context.fillStyle = getComputedStyle(canvas).getPropertyValue('--card');
    for (let row = 1; row < this.cpus.length && this.rowHeight >= 8; row++)
      context.fillRect(0, pixels(row * this.rowHeight), canvas.width, pixels(1));

    const stops = [0, 0.25, 0.5, 0.75, 1].map(heatColor);
    this.legend.replaceChildren(html('i', { style: `background:linear-gradient(90deg,${stops})` }),
      html('span', {}, short(bottom)), html('span', {}, (isExceeded ? '≥ ' : '') + series.levelText(top)));
  }

  describe(ns, y) {
    const row = Math.min(Math.max(Math.floor(y / this.rowHeight), 0), this.cpus.length - 1);
    const span = spanAt(this.spans, ns), level = span ? this.level(this.series, span, row) : null;
    const flaw = span?.flaws[this.series.index];
    return { span, lines: [
      `${this.names[row]}: ${this.series.levelText(level)}`,
      this.series.name,
      ...flaw ? [html('span', {}, 'Over all CPUs: ', badge(flaw))] : [],
    ] };
  }
}
