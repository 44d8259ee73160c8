// The charts of a process: the server's history, continued by the event stream.

import {get} from './api.js';
import {newBoard, wholeRange} from './chart.js';
import {h, patch} from './dom.js';
import {live} from './live.js';
import {remember, setting} from './route.js';
import {append, HISTORY_MS, last, level, rate, sampleOf, share} from './series.js';
import {clock, perSecond} from './units.js';
import {button, notice, sentence} from './widgets.js';

const RANGES = [['1', '1 min'], ['5', '5 min'], ['15', '15 min'], ['', 'All']];
const SKIPPED_MS = 1600;
const REFETCH_MS = 10000;

const now = (key, unit, label, draw, colour) =>
  ({key, read: level(key), unit, label, draw, colour});
const flow = (key, label, draw, colour) =>
  ({key, read: rate(key), unit: 'count', format: perSecond, label, draw, colour});
const part = (key, label, draw, colour) =>
  ({key, read: share(key), unit: 'percent', label, draw, colour});

const CHARTS = [
  {title: 'Heap', hint: 'managed memory', figures: [
    now('heap_used_bytes', 'bytes', 'used', 'area', 'blue'),
    now('heap_committed_bytes', 'bytes', 'committed', 'line', 'teal'),
    now('heap_limit_bytes', 'bytes', 'limit')]},
  {title: 'GC pauses', hint: 'the longest in each second', figures: [
    {...now('pause_max_ns', 'ns', 'longest', 'bars', 'orange'), peak: 'longest in view'},
    part('pause_time_ns', 'of the time')]},
  {title: 'Collections', hint: 'per second', figures: [
    flow('gc_count', '', 'area', 'orange'),
    now('gc_count', 'count', 'in all'), now('gc_time_ns', 'ns', 'spent')]},
  {title: 'JIT', hint: 'compilations per second', figures: [
    flow('compilations', '', 'area', 'violet'),
    now('compilations', 'count', 'in all'), now('compile_time_ns', 'ns', 'spent')]},
  {title: 'Threads', hint: 'as the kernel counts them', figures: [
    now('threads', 'count', 'alive', 'area', 'teal'), flow('thread_starts', 'started')]},
  {title: 'Exceptions', hint: 'thrown per second', figures: [
    flow('exceptions', '', 'area', 'red'), now('exceptions', 'count', 'in all')]},
  {title: 'CPU', hint: 'percent of one core', figures: [
    part('cpu_ns', '', 'area', 'blue'), now('cpu_ns', 'ns', 'in all')]},
  {title: 'Memory', hint: 'the whole process', figures: [
    now('resident_bytes', 'bytes', 'resident', 'area', 'teal')]},
  {title: 'Classes', figures: [now('classes', 'count', 'loaded', 'area', 'violet')]},
];

export function vitalsTab(first) {
  const board = newBoard(), tools = h('div.stack'), requests = new AbortController();
  let process = first, samples = [...first.recent];
  let connection, fetchedAt, failure, holes = false;

  async function loadHistory() {
    [connection, fetchedAt, holes] = [live.connections, performance.now(), false];
    try {
      const history = await get(`processes/${process.pid}/history`, requests.signal);
      const merged = [];
      history.samples.forEach(vitals => append(merged, sampleOf(vitals)));
      samples.filter(({t}) => !merged.length || t > last(merged).t)
        .forEach(sample => append(merged, sample));
      [samples, failure] = [merged, undefined];
    } catch (error) {
      [failure, holes] = [error.message, error.status !== 404];
    }
    if (!requests.signal.aborted) draw();
  }

  function draw() {
    const newest = samples.length ? last(samples).t : live.now;
    const end = process.state === 'ended' ? newest : Math.max(newest, live.now);
    const ms = Math.min(Number(setting('minutes')) * 60000, HISTORY_MS);
    const range = ms > 0 ? [end - ms, end] : wholeRange(samples, end);
    const choose = minutes => () => {
      remember('minutes', minutes);
      draw();
    };

    patch(tools,
      h('div.heading',
        h('div.segments', {role: 'group', 'aria-label': 'Span of time'},
          RANGES.map(([value, text]) => button(text, choose(value),
            {'aria-pressed': String(value === setting('minutes'))}))),
        h('span.muted', `${clock(range[0])} to ${clock(end)} UTC`)),
      failure && notice('warn', `The history is missing: ${sentence(failure)}`));
    board.show(CHARTS, {
      samples, range, unavailable: process.unavailable,
      waiting: process.state === 'ended' ? 'It ended before this was sampled' : undefined,
    });
  }

  function update(latest) {
    process = latest;
    if (process.vitals) {
      const sample = sampleOf(process.vitals);
      // The stream skips what a slow page did not read in time, and the history has it.
      if (samples.length && sample.t - last(samples).t > SKIPPED_MS) holes = true;
      if (!samples.length || sample.t > last(samples).t || sample.t < last(samples).t - REFETCH_MS)
        append(samples, sample);
    }
    if (live.status === 'live' && (connection !== live.connections ||
        (holes && performance.now() - fetchedAt > REFETCH_MS)))
      loadHistory();
    draw();
  }

  board.element.classList.add('perishable');
  return {
    element: h('div.stack', tools, board.element),
    update,
    close() {
      requests.abort();
      board.close();
    },
  };
}
