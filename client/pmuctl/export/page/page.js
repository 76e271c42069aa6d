// Puts the page together from the run in #data.

const MAX_TABLE_ROWS = 200;

function badge(quality) {
  return html('span', { class: `badge ${quality}` }, words(quality));
}

function section(id, title, aside, ...content) {
  return html('section', { id },
    html('header', {}, html('h2', {}, title), html('div', { class: 'aside' }, aside)), ...content);
}

// A column is [title, class, cell(row)]. One that is empty throughout is left out.
function table(columns, rows) {
  const used = columns.filter(([, , cell]) => rows.some(row => cell(row)));
  const line = row => html('tr', {}, used.map(([, kind, cell]) => html('td', { class: kind }, cell(row))));
  const body = html('tbody', {}, rows.slice(0, MAX_TABLE_ROWS).map(line));
  const more = html('button', {}, `Show all ${grouped(rows.length)}`);

  more.onclick = () => {
    body.append(...rows.slice(MAX_TABLE_ROWS).map(line));
    more.remove();
  };
  return html('div', { class: 'table' },
    html('table', {}, html('thead', {}, html('tr', {},
      used.map(([title, kind]) => html('th', { class: kind }, title)))), body),
    rows.length > MAX_TABLE_ROWS && more);
}

function targetText(target) {
  if (target.cpus)
    return target.cpus === 'all' ? 'all CPUs' : `CPU${/[,-]/.test(target.cpus) ? 's' : ''} ${target.cpus}`;
  if (target.cgroup)
    return `cgroup ${target.cgroup}`;
  return target.pid ? `process ${target.pid}` : target.tid ? `thread ${target.tid}` : 'its own threads';
}

function heading(run, clock) {
  const { target } = run.config, { command, host } = run.provenance;
  const id = `session ${run.session}${run.run_count > 1 ? `.${run.run}` : ''}`;
  const facts = [
    ['Started', `${clock.date(0)} ${clock.time(0)} ${clock.zone(0)}`],
    ['Lasted', duration(run.elapsed_ns)],
    ['Target', targetText(target)],
    ['Host', host],
    run.ending ? ['Ending', words(run.ending)] : ['State', run.state],
    ...Object.entries(run.labels),
  ];
  return html('header', { id: 'heading' },
    html('h1', {}, run.name ?? id, run.name && html('small', {}, ` ${id}`)),
    (run.config.command || !(target.cpus || target.cgroup)) && command && html('code', {}, command),
    definitions(facts),
    (run.export.notes ?? []).map(note => html('p', { class: 'note' }, sentence(note))));
}

function definitions(pairs) {
  return html('dl', {}, pairs.filter(([, value]) => value !== null).map(([term, value]) =>
    html('div', {}, html('dt', {}, term), html('dd', {}, value))));
}

function qualityCell({ entry }) {
  const coverage = entry.quality === 'scaled' && entry.coverage;
  const detail = entry.reason ?? (coverage && `counted ${significant(coverage * 100)}% of the time`);
  return [badge(entry.quality), detail && html('small', {}, ` ${detail}`)];
}

function totals(run, allSeries, isPart) {
  const sampled = key => ({ entry }) => key in entry && grouped(entry[key]);
  const events = allSeries.filter(series => series.isEvent);
  const metrics = allSeries.filter(series => !series.isEvent);

  return section('totals', 'Totals', isPart && 'of the whole run', html('div', { class: 'columns' },
    events.length > 0 && table([
      ['Event', 'name', series => series.name],
      ['Total', 'number strong', series => series.valueText(series.total)],
      ['Rate', 'number', series => series.levelText(series.level(series.total, run.elapsed_ns))],
      ['Samples', 'number', sampled('samples')],
      ['Lost', 'number', sampled('lost')],
      ['Throttled', 'number', ({ entry }) => entry.throttled && grouped(entry.throttled)],
      ['Quality', 'text', qualityCell],
    ], events),
    metrics.length > 0 && table([
      ['Metric', 'name', series => series.name],
      ['Value', 'number strong', series => series.valueText(series.total)],
      ['Quality', 'text', qualityCell],
    ], metrics)));
}

function stepText(run, { step }) {
  return `${duration(Math.max(step, run.config.interval_ms * 1e6))} steps`;
}

function overTime(run, allSeries, timeline) {
  const spans = run.plots.spans;
  const plotted = allSeries.filter(series => spans.some(span => span.values[series.index] !== null));
  const hasFlaws = spans.some(span => plotted.some(series => span.flaws[series.index]));
  const aside = [
    hasFlaws && html('span', { class: 'key flaw' }, 'not exact'),
    run.gaps.length > 0 && html('span', { class: 'key gap' }, 'gap'),
    html('span', {}, `${stepText(run, run.plots)} · drag to zoom`),
    timeline.reset,
  ];
  return section('plots', 'Over time', aside, timeline.add(new AxisLane(timeline)),
    plotted.map(series => timeline.add(new PlotLane(timeline, series))));
}

function byCpu(run, allSeries, timeline) {
  const hasHoles = allSeries.some(series => series.total !== null &&
    run.heat.spans.some(span => span.values[series.index].includes(null)));
  const aside = [
    hasHoles && html('span', { class: 'key unknown' }, 'unknown'),
    html('span', {}, stepText(run, run.heat)),
  ];
  return section('cpus', 'By CPU', aside, timeline.add(new AxisLane(timeline)),
    timeline.add(new HeatLane(timeline, allSeries)));
}

function phases(run, allSeries) {
  const cell = series => mark => [
    mark.flaws[series.index] && [badge(mark.flaws[series.index]), ' '],
    series.valueText(mark.values[series.index]),
  ].flat();
  return section('marks', 'Phases', 'each ends at its mark', table([
    ['Mark', 'name', mark => mark.label],
    ['At', 'number', mark => duration(mark.to)],
    ['Lasted', 'number', mark => duration(mark.to - mark.from)],
    ['Units', 'number', mark => mark.units && grouped(mark.units)],
    ...allSeries.filter(series => series.total !== null).map(series => [series.name, 'number', cell(series)]),
  ], run.marks));
}

function gaps(run, clock) {
  return section('gaps', 'Gaps', 'not counted, and not extrapolated', table([
    ['Cause', 'text', gap => words(gap.cause)],
    ['CPUs', 'text', gap => gap.cpus ?? 'all'],
    ['From', 'number', gap => `${clock.date(gap.from_ns)} ${clock.time(gap.from_ns, 0)}`],
    ['Into the run', 'number', gap => duration(gap.from_ns)],
    ['Lasted', 'number', gap => duration(gap.to_ns - gap.from_ns)],
  ], run.gaps));
}

function provenance({ provenance: origin, config }) {
  const encodings = table([
    ['Event', 'name', encoding => encoding.name],
    ...['pmu', 'type', 'config', 'config1', 'config2'].map(key =>
      [key, 'name', encoding => String(encoding[key])]),
  ], origin.encodings);

  return section('provenance', 'Provenance', document.querySelector('[name=generator]').content,
    definitions([
      ['Owner', origin.user ?? `uid ${origin.uid}`],
      ['Host', origin.host],
      ['Kernel', origin.kernel],
      ['CPU', origin.cpu_model],
      ['Claim', config.claim],
      ['Fit', config.fit],
      ['Read every', duration(config.interval_ms * 1e6)],
    ]),
    html('details', {}, html('summary', {}, 'Encodings'), encodings),
    html('details', {}, html('summary', {}, 'Config'), html('pre', {}, JSON.stringify(config, null, 2))));
}

function readRun() {
  const run = JSON.parse(document.getElementById('data').textContent,
    (_, value) => typeof value === 'string' ? printable(value) : value);

  run.labels = Object.fromEntries(
    Object.entries(run.labels).map(([key, value]) => [printable(key), value]));
  return run;
}

function main() {
  const run = readRun(), clock = new Clock(run.started_at);
  const allSeries = [...run.events, ...run.metrics].map((entry, index) => new Series(entry, index));
  const timeline = run.plots.spans.length > 0 && new Timeline(run, clock);
  const isPart = run.export.from_ns > 0 || run.export.to_ns < run.elapsed_ns;
  const stacks = readStacks(), flame = stacks && new FlameGraph(stacks);

  document.body.append(html('main', {},
    heading(run, clock),
    totals(run, allSeries, isPart),
    timeline ? overTime(run, allSeries, timeline) :
      section('plots', 'Over time', 'no stored interval lies in this range'),
    timeline && run.heat?.spans.length > 0 && byCpu(run, allSeries, timeline),
    flame && section('profile', 'Flame graph', 'click a frame to zoom, or use the arrow keys and Enter', flame.node),
    run.marks.length > 0 && phases(run, allSeries),
    run.gaps.length > 0 && gaps(run, clock),
    provenance(run),
    timeline && timeline.tooltip));

  if (timeline) {
    timeline.draw();
    new ResizeObserver(() => timeline.draw()).observe(timeline.lanes[0].area);
    darkMode.addEventListener('change', () => timeline.draw());
  }
}

main();
