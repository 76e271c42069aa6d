// Puts the page together from the run in #data.

function targetText(target) {
  if (target.cpus)
    return target.cpus === 'all' ? 'all CPUs' : `CPU${/[,-]/.test(target.cpus) ? 's' : ''} ${target.cpus}`;
  if (target.cgroup)
    return `cgroup ${target.cgroup}`;
  return target.pid ? `process ${target.pid}` : target.tid ? `thread ${target.tid}` : 'its own threads';
}

function filters(run, clock) {
  const { range, event, samples, sum_cpus: sumCpus } = run.filters, { from_ns: from, to_ns: to, step_ns: step } = run.export;
  const facts = [
    range && ['Only from', [clock.stamp(from, 0), ` (${duration(from)} into the run)`]],
    range && ['Only to', [clock.stamp(to, 0), ` (${duration(to)})`]],
    (event || samples) && ['Only samples of', [event, samples].filter(part => part).join(', ')],
    step && ['Step', duration(Math.max(step, run.plots.step))],
    sumCpus && ['CPUs', 'summed'],
  ].filter(fact => fact);
  return facts.length > 0 && html('div', { id: 'filters' }, definitions(facts));
}

function heading(run, clock) {
  const { target } = run.config, { command, host } = run.provenance;
  const id = `session ${run.session}${run.run_count > 1 ? `.${run.run}` : ''}`;
  const facts = [
    ['Started', clock.stamp(0)],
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
    filters(run, clock),
    (run.export.notes ?? []).map(note => html('p', { class: 'note' }, sentence(note))));
}

function definitions(pairs) {
  return html('dl', {}, pairs.filter(([, value]) => value !== null).map(([term, value]) =>
    html('div', {}, html('dt', {}, term), html('dd', {}, value))));
}

function stepText(run, { step }) {
  return `${duration(Math.max(step, run.config.interval_ms * 1e6))} steps`;
}

function peakSwitch(timeline) {
  const input = html('input', { type: 'checkbox', name: 'peaks', checked: '' });
  input.onchange = () => {
    timeline.showsPeaks = input.checked;
    timeline.draw();
  };
  timeline.showsPeaks = true;
  return html('label', { title: 'Draw the highest stored interval of each step behind its mean' }, input, 'peaks');
}

function overTime(run, allSeries, timeline) {
  const spans = run.plots.spans;
  const plotted = allSeries.filter(series => spans.some(span => span.values[series.index] !== null));
  const hasFlaws = spans.some(span => plotted.some(series => span.flaws[series.index]));
  const aside = [
    hasFlaws && html('span', { class: 'key flaw' }, 'not exact'),
    run.gaps.length > 0 && html('span', { class: 'key gap' }, 'gap'),
    run.plots.step > run.config.interval_ms * 1e6 && peakSwitch(timeline),
    html('span', {}, `${stepText(run, run.plots)} · drag to zoom, or press + and −`),
    timeline.reset,
  ];
  return section('plots', 'Over time', aside, timeline.add(new AxisLane(timeline)),
    plotted.map(series => timeline.add(new PlotLane(timeline, series))));
}

function byCpu(run, allSeries, timeline, isPart) {
  if (!timeline || run.heat.spans.length === 0)
    return section('cpus', `By ${run.per}`, null, cpuTotals(run, allSeries, isPart));

  const hasHoles = allSeries.some(series => series.total !== null &&
    run.heat.spans.some(span => span.values[series.index].includes(null)));
  const aside = [
    hasHoles && html('span', { class: 'key unknown' }, 'unknown'),
    html('span', {}, stepText(run, run.heat)),
  ];
  return section('cpus', `By ${run.per}`, aside, timeline.add(new AxisLane(timeline)),
    timeline.add(new HeatLane(timeline, allSeries)), cpuTotals(run, allSeries, isPart));
}

// Those that are mostly in the view, or else the one at its middle.
function slicesIn(slices, { from, to }) {
  const inside = slices.filter(slice => (slice.from + slice.to) / 2 >= from && (slice.from + slice.to) / 2 < to);
  return inside.length > 0 ? inside : [slices.find(slice => slice.to > (from + to) / 2) ?? slices.at(-1)];
}

// Both sections follow the span that the plots show.
function profile(stacks, timeline, clock) {
  const flame = new FlameGraph(stacks), heading = flame.node.querySelector('.heading');
  const processes = html('div', {}, processTable(stacks.tree));
  const follows = timeline && stacks.slices;

  if (follows) {
    timeline.onzoom = view => {
      const slices = view !== timeline.whole && slicesIn(stacks.slices, view);
      const tree = slices ? stacks.tree.during(slices) : stacks.tree;

      flame.show(tree);
      processes.replaceChildren(processTable(tree));
      heading.replaceChildren(slices ?
        html('span', {}, `${samplesText(flame.arrangement.root.sums.samples)} in the `,
          `${duration(slices.at(-1).to - slices[0].from)} from `, clock.stamp(slices[0].from)) :
        stacks.heading);
    };
  }
  return [
    section('profile', 'Flame graph', 'click a frame to zoom, or use the arrow keys and Enter', flame.node),
    section('processes', 'Processes', follows ? 'of the span that the plots show' : 'of all the time', processes),
  ];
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
  for (const mark of run.marks)
    mark.label ??= '(after the last mark)';
  return run;
}

function main() {
  const run = readRun(), clock = new Clock(run.started_at);
  const allSeries = [...run.events, ...run.metrics].map((entry, index) => new Series(entry, index));
  const events = allSeries.filter(series => series.isEvent);
  const timeline = run.plots.spans.length > 0 && new Timeline(run, clock);
  const isPart = run.export.from_ns > 0 || run.export.to_ns < run.elapsed_ns;
  const stacks = readStacks();

  document.body.append(html('main', {},
    heading(run, clock),
    totals(run, allSeries, isPart),
    timeline ? overTime(run, allSeries, timeline) :
      section('plots', 'Over time', 'no stored interval lies in this range'),
    run.heat && byCpu(run, allSeries, timeline, isPart),
    stacks && profile(stacks, timeline, clock),
    threads(events, isPart),
    cgroups(run, allSeries, isPart),
    run.marks.length > 0 && phases(run, allSeries, events),
    run.regions.length > 0 && regions(run, isPart),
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
