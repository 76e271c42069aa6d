// An event or a metric over time. Each interval is a level step, and what is unknown is left blank.

const PLOT_HEIGHT = 64;
const PLOT_TOP = 7;

function roundUp(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value));
  return [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find(n => n * magnitude >= value) * magnitude;
}

class PlotLane {
  constructor(timeline, series) {
    this.timeline = timeline;
    this.series = series;
    this.spans = timeline.run.plots.spans;
    this.reading = html('div', { class: 'reading' });
    this.scale = html('div', { class: 'scale' });
    this.plot = svg('svg', { height: PLOT_HEIGHT, role: 'img', 'aria-label': `${series.name} over time` });
    this.area = html('div', { class: 'area' }, this.plot, this.scale);
    this.node = html('div', { class: `lane ${series.isEvent ? 'event' : 'metric'}`, 'data-name': series.name },
      html('div', { class: 'label' }, html('h3', { title: series.name }, series.name), this.reading),
      this.area);
  }

  level(span) {
    return span ? this.series.level(span.values[this.series.index], span.to - span.from) : null;
  }

  peakLevel(span) {
    return this.series.peakLevel(span.peaks[this.series.index]);
  }

  // The totals of a run that is still going are ahead of its stored intervals, and its true peak is
  // at least their mean.
  highestPeak(spans) {
    const { run, view, whole } = this.timeline, levels = spans.map(span => this.peakLevel(span));
    if (view === whole && whole.from === 0 && !run.filters.range)
      levels.push(this.series.level(this.series.total, run.elapsed_ns));
    return levels.some(level => level !== null) ? Math.max(...levels.filter(level => level !== null)) : null;
  }

  // Stretches of adjacent intervals whose level is known.
  stretches(spans) {
    const all = [];
    for (const span of spans.filter(each => this.level(each) !== null)) {
      if (all.at(-1)?.at(-1).to !== span.from)
        all.push([]);
      all.at(-1).push(span);
    }
    return all;
  }

  draw() {
    const timeline = this.timeline, spans = timeline.visible(this.spans);
    const peaked = timeline.showsPeaks ? spans.filter(span => this.peakLevel(span) !== null) : [];
    const levels = [...spans.map(span => this.level(span) ?? 0), ...peaked.map(span => this.peakLevel(span))];
    const highest = Math.max(0, ...levels), lowest = Math.min(0, ...levels);
    const bottom = lowest < 0 ? -roundUp(-lowest) : 0;
    const top = highest > 0 ? roundUp(highest * 0.995) : bottom < 0 ? 0 : 1;
    const y = level => (PLOT_TOP + (PLOT_HEIGHT - PLOT_TOP - 1) *
      (1 - (Math.min(Math.max(level, bottom), top) - bottom) / (top - bottom))).toFixed(1);
    const x = ns => timeline.x(ns).toFixed(1);
    const flawed = spans.filter(span => span.flaws[this.series.index]).map(span => [span.from, span.to]);
    let line = '', area = '';

    for (const stretch of this.stretches(spans)) {
      const steps = stretch.map(span => `V${y(this.level(span))}H${x(span.to)}`).join('');
      line += `M${x(stretch[0].from)} ${y(this.level(stretch[0]))}${steps}`;
      area += `M${x(stretch[0].from)} ${y(0)}${steps}V${y(0)}z`;
    }

    const peaks = peaked.map(span => {
      const left = Math.min(timeline.x(span.from), timeline.width - 1.5), right = Math.max(timeline.x(span.to), left + 1.5);
      return `M${left.toFixed(1)} ${y(0)}V${y(this.peakLevel(span))}H${right.toFixed(1)}V${y(0)}z`;
    });

    this.peak = this.highestPeak(spans);
    this.scale.replaceChildren(html('span', {}, short(top)), html('span', {}, short(bottom)));
    this.plot.replaceChildren();
    fill(this.plot, {}, [
      timeline.backdrop(PLOT_HEIGHT),
      svg('path', { class: 'grid', d: `M0 ${y(top)}H${timeline.width}M0 ${y(0)}H${timeline.width}` }),
      svg('path', { class: 'peak', d: peaks.join('') }),
      svg('path', { class: 'fill', d: area }),
      svg('path', { class: 'line', d: line }),
      svg('path', { class: 'flaw', d: timeline.bars(flawed, 1, 3) }),
    ]);
  }

  follow(ns) {
    const level = ns === undefined ? this.peak : this.level(spanAt(this.spans, ns));
    this.reading.textContent = (ns === undefined ? 'peak ' : '') + this.series.levelText(level);
    this.reading.classList.toggle('live', ns !== undefined);
  }

  describe(ns) {
    const series = this.series, span = spanAt(this.spans, ns);
    const lines = [`${series.name}: ${series.levelText(this.level(span))}`];
    if (!span)
      return { lines: [...lines, 'Nothing is stored for this time.'] };

    const value = span.values[series.index];
    if (series.isEvent && value !== null)
      lines.push(`${series.valueText(value)} in ${duration(span.to - span.from)}`);
    const peak = span.peaks[series.index];
    if (peak && series.levelText(this.peakLevel(span)) !== series.levelText(this.level(span)))
      lines.push(`peak ${series.levelText(this.peakLevel(span))} at ${this.timeline.clock.time(span.from + peak[1] * 1e6, 0)}`);
    if (span.flaws[series.index])
      lines.push(badge(span.flaws[series.index]));
    return { span, lines };
  }
}
