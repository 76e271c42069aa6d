// The sections that are tables of counts.

const MAX_TABLE_ROWS = 200;
const MAX_OPEN_CPUS = 16;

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

function qualityCell({ entry }) {
  const coverage = entry.quality === 'scaled' && entry.coverage;
  const detail = entry.reason ?? (coverage && `counted ${significant(coverage * 100)}% of the time`);
  return [badge(entry.quality), detail && html('small', {}, ` ${detail}`)];
}

function totals(run, allSeries, isPart) {
  const sampled = key => ({ entry }) => key in entry && grouped(entry[key]);
  const events = allSeries.filter(series => series.isEvent);
  const metrics = allSeries.filter(series => !series.isEvent);
  const hasChildren = events.some(({ entry }) => entry.children > 0);

  return section('totals', 'Totals', isPart && 'of the whole run', html('div', { class: 'columns' },
    events.length > 0 && table([
      ['Event', 'name', series => series.name],
      ['Total', 'number strong', series => series.valueText(series.total)],
      // A count with a gap, divided by the whole time, would be too low a rate.
      ['Rate', 'number', series => series.entry.quality !== 'partial' &&
        series.levelText(series.level(series.total, run.elapsed_ns))],
      ['In children', 'number', series => hasChildren && series.valueText(series.entry.children ?? null)],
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

// A number, after a badge if it is not exact.
function flagged(text, quality) {
  return quality && quality !== 'exact' ? [badge(quality), ' ', text] : text;
}

// A column for each series that has a total.
function seriesColumns(allSeries, cell) {
  return allSeries.filter(series => series.total !== null)
    .map(series => [series.name, 'number', row => cell(series, row)]);
}

// One CPU's, thread's or region's part of a series, if it has one.
function partCell(series, part) {
  return part && flagged(series.valueText(series.isEvent ? part.count : part.value), part.quality);
}

function perUnitTable(keyColumns, events, rows, cell) {
  return rows.length > 0 && [html('h4', {}, 'Per unit'), table([...keyColumns, ...seriesColumns(events, cell)], rows)];
}

function cpuTotals(run, allSeries, isPart) {
  const parts = allSeries.map(({ entry }) => new Map(entry.cpus?.map(part => [part.cpu, part])));
  return html('details', run.cpus.length <= MAX_OPEN_CPUS ? { id: 'cpu-totals', open: '' } : { id: 'cpu-totals' },
    html('summary', {}, `Totals of each ${run.per}${isPart ? ', over the whole run' : ''}`),
    table([
      [run.per, 'text', cpu => run.groups[run.cpus.indexOf(cpu)] ?? String(cpu)],
      ...seriesColumns(allSeries, (series, cpu) => partCell(series, parts[series.index].get(cpu))),
    ], run.cpus));
}

// Every event that has threads has the same ones, in the same order.
function threads(events, isPart) {
  const listed = events.find(({ entry }) => entry.threads?.length > 0)?.entry.threads;
  if (!listed)
    return null;

  const mayHoldChildren = events.some(({ entry }) => entry.other_threads > 0 && !('children' in entry));
  const rest = [
    ['other_threads', mayHoldChildren ? '(other threads or children)' : '(other threads)'],
    ['children', '(child processes)'],
  ].filter(([key]) => events.some(({ entry }) => entry[key] > 0))
    .map(([key, name]) => ({ name, part: entry => ({ count: entry[key] ?? null, quality: entry.quality }) }));

  const reasons = events.map(({ name, entry }) => [name, entry.threads?.find(part => part.reason)?.reason])
    .filter(([, reason]) => reason)
    .map(([name, reason]) => html('p', { class: 'aside' }, `Where ${name} is not counted, ${reason}.`));

  return section('threads', 'Threads', isPart && 'of the whole run', table([
    ['TID', 'text', row => row.tid !== undefined && String(row.tid)],
    ['Thread', 'name', row => row.name],
    ...seriesColumns(events, (series, row) => partCell(series, row.part(series.entry))),
  ], [...listed.map(({ tid, name }, i) => ({ tid, name, part: entry => entry.threads?.[i] })), ...rest]), ...reasons);
}

function cgroups(run, allSeries, isPart) {
  if (!run.cgroups)
    return null;

  const first = row => Number(row.events[0]?.count);
  const leftOut = run.other_cgroups.left_out;
  const asides = [isPart && 'of the whole run', 'each includes those below it',
    leftOut > 0 && `at least ${grouped(leftOut)} had no row because of a limit`];

  return section('cgroups', 'Cgroups', asides.filter(Boolean).join('; '), table([
    ['Cgroup', 'name', row => row.cgroup ?? '(other)'],
    ...seriesColumns(allSeries, (series, row) => partCell(series, [...row.events, ...row.metrics][series.index])),
  ], [...[...run.cgroups].sort((a, b) => first(b) - first(a)), run.other_cgroups]));
}

function phases(run, allSeries, events) {
  const name = ['Mark', 'name', mark => mark.label];
  const lasted = mark => mark.to - mark.from;

  return section('marks', 'Phases', 'each ends at its mark',
    table([
      name,
      ['At', 'number', mark => duration(mark.to)],
      ['Lasted', 'number', mark => duration(lasted(mark))],
      ['Units', 'number', mark => mark.units && grouped(mark.units)],
      ...seriesColumns(allSeries, (series, mark) =>
        flagged(series.valueText(mark.values[series.index]), mark.flaws[series.index])),
    ], run.marks),
    perUnitTable([name, ['Time', 'number', mark => duration(lasted(mark) / mark.units)]],
      events, run.marks.filter(mark => mark.units), (series, mark) =>
        flagged(series.perUnitText(mark.values[series.index], mark.units), mark.flaws[series.index])));
}

// Under rotation an event saw only some of the calls and units, and is not extrapolated.
function regions(run, isPart) {
  // They may have been counted by a wrapped program, with events of its own.
  const events = run.regions[0].events.map((entry, index) => new Series({
    ...run.events[index], ...entry,
    count: run.regions.some(region => region.events[index]?.count !== null) ? 0 : null,
  }, index));
  const keys = [['Region', 'name', region => region.name], ['Thread', 'name', region => `${region.tid} ${region.thread}`]];
  const countCell = (series, region) => {
    const part = region.events[series.index];
    if (!part || part.count === null || Number(part.calls) >= Number(region.calls))
      return partCell(series, part);
    return [html('small', {}, `in ${significant(100 * part.calls / region.calls)}% of calls `), series.valueText(part.count)];
  };

  return section('regions', 'Regions', isPart && 'of the whole run',
    table([
      ...keys,
      ['Calls', 'number', region => grouped(region.calls)],
      ['Units', 'number', region => region.units && grouped(region.units)],
      ...seriesColumns(events, countCell),
    ], run.regions),
    perUnitTable(keys, events, run.regions.filter(region => region.units), (series, region) => {
      const part = region.events[series.index];
      return part && flagged(series.perUnitText(part.count, part.units), part.quality);
    }));
}

function gaps(run, clock) {
  return section('gaps', 'Gaps', 'not counted, and not extrapolated', table([
    ['Cause', 'text', gap => words(gap.cause)],
    ['CPUs', 'text', gap => gap.cpus ?? 'all'],
    ['From', 'number', gap => clock.stamp(gap.from_ns, 0)],
    ['Into the run', 'number', gap => duration(gap.from_ns)],
    ['Lasted', 'number', gap => duration(gap.to_ns - gap.from_ns)],
  ], run.gaps));
}

// A tree's processes are the callees of its root.
function processTable(tree) {
  const { samples, weight } = mapColumns(tree.columns, column => tree.totals(column));
  const nodes = [...tree.callerOf.keys()].filter(node => node > 0 && tree.callerOf[node] === 0 && samples[node] > 0);
  return table([
    ['Process', 'name', node => tree.functions[tree.functionOf[node]].name],
    ['Share', 'number', node => percent(weight[node], weight[0])],
    ['Samples', 'number', node => grouped(samples[node])],
  ], nodes.sort((a, b) => weight[b] - weight[a]));
}
