// Samples, each {t, values} with t in milliseconds, and the figures that are read from them.
// A figure that cannot be known is null, never zero.

export const HISTORY_MS = 20 * 60000;
// Samples come each second. Nothing is drawn or computed across a longer silence than this.
export const GAP_MS = 2500;

export const sampleOf = (values, time = values.time) => ({t: Date.parse(time), values});
export const last = list => list[list.length - 1];

// Adds a sample unless it is there already, and forgets the old ones.
export function append(samples, sample, keepMs = HISTORY_MS) {
  if (Number.isNaN(sample.t) || (samples.length && last(samples).t === sample.t)) return;
  // The host's clock may have been set back.
  while (samples.length && last(samples).t >= sample.t) samples.pop();
  samples.push(sample);
  while (samples[0].t < sample.t - keepMs) samples.shift();
}

// These two make a function of (samples, index).
export const level = key => (samples, i) =>
  samples[i] && typeof samples[i].values[key] === 'number' ? samples[i].values[key] : null;

export const rate = (key, scale = 1) => (samples, i) => {
  const [before, after] = [i - 1, i].map(at => level(key)(samples, at));
  if (before === null || after === null || after < before) return null;
  const ms = samples[i].t - samples[i - 1].t;
  return ms > GAP_MS ? null : (after - before) * scale * 1000 / ms;
};

// The share of the time that a count of nanoseconds took, in percent.
export const share = key => rate(key, 1e-7);
