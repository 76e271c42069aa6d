// Elements, numbers and times. Text reaches the page only as text nodes and attribute values.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes))
    node.setAttribute(name, value);
  node.append(...children.flat().filter(child => child));
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/1999/xhtml', tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

const UNKNOWN = '–';
const darkMode = matchMedia('(prefers-color-scheme: dark)');

// Controls, and marks that reorder the text around them, are spelled out.
function printable(text) {
  return text.replace(/[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, character => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, '0')}`;
  });
}

function words(name) {
  return name.replaceAll('_', ' ');
}

function sentence(note) {
  return `${note[0].toUpperCase()}${note.slice(1)}.`;
}

// Takes the string that stands for an integer past 2^53.
function grouped(count) {
  return count === null ? UNKNOWN : BigInt(count).toLocaleString('en-US');
}

function significant(value, digits = 3) {
  return value.toLocaleString('en-US', { maximumSignificantDigits: digits });
}

// Only nothing is 0%, and only all is 100%.
function percent(part, whole) {
  const share = 100 * part / (whole || 1);
  if (share > 0 && share < 0.01)
    return '<0.01%';
  return `${(part < whole ? Math.min(share, 99.99) : share).toFixed(2)}%`;
}

function short(value) {
  const rounded = Number(value.toPrecision(3));
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(rounded), 1)) / 3), 6);
  return significant(rounded / 1000 ** power) + ['', 'k', 'M', 'G', 'T', 'P', 'E'][power];
}

function withUnit(number, unit) {
  return unit === '' || unit === '%' ? number + unit : `${number} ${unit}`;
}

function duration(ns) {
  const seconds = Math.round(ns / 1e9);
  const parts = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']];
  const first = parts.findIndex(([size]) => seconds >= size);
  if (seconds >= 60) {
    const [[large, largeName], [small, smallName]] = parts.slice(first);
    const rest = Math.floor(seconds % large / small);
    return `${Math.floor(seconds / large)} ${largeName}${rest ? ` ${rest} ${smallName}` : ''}`;
  }
  const power = Math.min(Math.floor(Math.log10(Math.max(ns, 1)) / 3), 3);
  return `${significant(ns / 1000 ** power, 4)} ${['ns', 'µs', 'ms', 's'][ns ? power : 3]}`;
}

// Turns nanoseconds since the run began into the time on the reader's clock, or in UTC.
class Clock {
  constructor(startedAt) {
    const fraction = /\.\d+/.exec(startedAt)?.[0] ?? '';
    this.startMs = Date.parse(startedAt.replace(fraction, '')) + Number(`0${fraction}`) * 1000;
    this.utc = false;
  }

  // An element with the date and time, which follows a switch of the zone.
  stamp(ns, apartNs) {
    const node = html('time');
    node.update = () => node.textContent = `${this.date(ns)} ${this.time(ns, apartNs)} ${this.zone(ns)}`;
    node.update();
    return node;
  }

  switchZone() {
    this.utc = !this.utc;
    for (const node of document.querySelectorAll('time'))
      node.update();
  }

  offsetMs(ns) {
    return this.utc ? 0 : -60000 * new Date(this.startMs + ns / 1e6).getTimezoneOffset();
  }

  localMs(ns) {
    return this.startMs + ns / 1e6 + this.offsetMs(ns);
  }

  iso(ns) {
    return new Date(Math.round(this.localMs(ns))).toISOString();
  }

  date(ns) {
    return this.iso(ns).slice(0, 10);
  }

  // As precise as is needed to tell times that far apart.
  time(ns, apartNs = 1e9) {
    return this.iso(ns).slice(11, apartNs >= 60e9 ? 16 : apartNs >= 0.95e9 ? 19 : 23);
  }

  zone(ns) {
    const minutes = this.offsetMs(ns) / 60000;
    const digits = new Date(Math.abs(minutes) * 60000).toISOString().slice(11, 16);
    return minutes ? `UTC${minutes < 0 ? '−' : '+'}${digits}` : 'UTC';
  }
}

// An event or a metric. Events are plotted as rates, so that intervals of any length compare.
class Series {
  constructor(entry, index) {
    this.entry = entry;
    this.index = index;
    this.name = entry.name;
    this.isEvent = 'count' in entry;
    this.isClock = this.isEvent && entry.unit === 'ns';
    this.unit = this.isClock ? 'CPUs' : `${entry.unit ?? ''}${this.isEvent ? '/s' : ''}`;
    this.total = this.isEvent ? entry.count : entry.value;
  }

  level(value, spanNs) {
    if (value === null || !this.isEvent)
      return value;
    return spanNs > 0 ? value * this.entry.scale / spanNs * (this.isClock ? 1 : 1e9) : null;
  }

  // The daemon gives an event's peak as a count per second.
  peakLevel(peak) {
    return peak ? this.level(peak[0], 1e9) : null;
  }

  levelText(level) {
    if (level === null)
      return UNKNOWN;
    return this.unit === '/s' ? `${short(level)}/s` : withUnit(short(level), this.unit);
  }

  perUnitText(count, units) {
    if (count === null || !units)
      return UNKNOWN;
    const value = count * this.entry.scale / units;
    return this.isClock ? duration(value) : withUnit(significant(value, 4), this.entry.unit ?? '');
  }

  valueText(value) {
    if (value === null || !this.isEvent)
      return this.levelText(value);
    if (this.isClock)
      return duration(value * this.entry.scale);
    const { scale, unit } = this.entry;
    return withUnit(scale === 1 ? grouped(value) : significant(value * scale, 6), unit ?? '');
  }
}
