// Numbers and times as people read them. All clocks are in UTC, as in the text reports.

const LADDERS = {
  bytes: [1024, 'B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'],
  ns: [1000, 'ns', 'µs', 'ms', 's'],
  hertz: [1000, 'Hz', 'kHz', 'MHz', 'GHz'],
};
const IN_NS = {'100ns': 100, us: 1000};
const WHOLE = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});
const SHORT = new Intl.NumberFormat('en-US', {maximumSignificantDigits: 3});
const COMPACT = new Intl.NumberFormat('en-US', {notation: 'compact', maximumSignificantDigits: 4});

export const number = value => (Math.abs(value) < 100 ? SHORT : WHOLE).format(value);
export const plural = (count, one, many = `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;

// A value and its unit, with the runtimes' other units of time turned into nanoseconds.
export const normalised = (value, unit) =>
  IN_NS[unit] ? [value * IN_NS[unit], 'ns'] : [value, unit];

export function span(ms) {
  const s = Math.max(0, Math.floor(ms / 1000));
  const [days, hours, minutes] = [s / 86400, s / 3600 % 24, s / 60 % 60].map(Math.floor);
  if (days) return `${days}d ${hours}h`;
  if (hours) return `${hours}h ${minutes}m`;
  return minutes ? `${minutes}m ${s % 60}s` : `${s}s`;
}

export function amount(raw, rawUnit) {
  const [value, unit] = normalised(raw, rawUnit);
  if (unit === 'percent') return `${number(Math.round(value * 100) / 100)}%`;
  if (!LADDERS[unit]) return number(value);
  if (unit === 'ns' && value === 0) return '0 ms';
  if (unit === 'ns' && value >= 1e12) return span(value / 1e6);

  const [base, ...names] = LADDERS[unit];
  let step = 0;
  while (step < names.length - 1 && Math.abs(value) >= base ** (step + 1)) step++;
  return `${number(value / base ** step)} ${names[step]}`;
}

export const perSecond = (value, unit) => `${amount(value, unit)}/s`;

// For an axis, where room is short.
export const brief = (value, unit) =>
  Math.abs(value) >= 1e4 && !LADDERS[unit] && unit !== 'percent' ? COMPACT.format(value)
    : amount(value, unit);

// All digits, in the runtime's own unit. Past 2^53 a browser has rounded them.
export function exact(value, unit) {
  const digits = Number.isInteger(value) ? WHOLE.format(value) : String(value);
  const name = {bytes: ' bytes', hertz: ' Hz', ns: ' ns', us: ' µs', '100ns': ' × 100 ns'}[unit];
  return `${Math.abs(value) > Number.MAX_SAFE_INTEGER ? '≈ ' : ''}${digits}${name || ''}`;
}

export const clock = ms => new Date(ms).toISOString().slice(11, 19);
export const moment = ms => `${new Date(ms).toISOString().slice(0, 10)} ${clock(ms)} UTC`;
export const ago = (ms, now) =>
  now - ms < 60000 ? 'just now' : `${span(now - ms).split(' ')[0]} ago`;
