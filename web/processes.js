// The first page: the watched processes, and the latest crashes.

import {crashGroups, crashTable} from './crashes.js';
import {h, joined, known, patch} from './dom.js';
import {live, RECENT_MS} from './live.js';
import {crashLink, processLink, remember, setting} from './route.js';
import {GAP_MS, level, rate, share} from './series.js';
import {amount, perSecond, span} from './units.js';
import {badge, empty, loading, matcher, searchBox, table} from './widgets.js';
import {runtimeName, serviceName} from './words.js';

const CRASH_GROUPS = 5;
const STATES = {running: ['Running', 'good'], stalled: ['Stalled', 'warn'], ended: ['Ended']};
const COLUMNS = [
  ['Process', 'lead'], ['State', 'state'], ['Heap', 'figure'],
  ['CPU', 'figure', 'Percent of one core'], ['Last minute', 'trend wide', 'CPU'],
  ['Resident', 'figure medium'], ['Paused', 'figure wide', 'Time with all threads stopped'],
  ['Threads', 'figure medium'], ['Exceptions', 'figure wide'],
];

export const stateBadge = ({state, crash}) =>
  crash ? badge('Crashed', 'bad') : badge(...STATES[state] || [state]);

export const processLine = process => joined(' · ', `pid ${process.pid}`,
  process.replica > 0 && `replica ${process.replica}`, runtimeName(process),
  process.state !== 'ended' && process.start_time &&
    `up ${span(live.now - Date.parse(process.start_time))}`);

function sparkline(samples, read) {
  const values = samples.map((_, i) => read(samples, i));
  const top = Math.max(10, ...values);
  const steps = samples.map(({t}, i) => {
    if (values[i] === null) return '';
    const pen = i && values[i - 1] !== null && t - samples[i - 1].t <= GAP_MS ? 'L' : 'M';
    return `${pen}${(100 - (live.now - t) * 100 / RECENT_MS).toFixed(1)} ` +
      (23 - values[i] * 22 / top).toFixed(1);
  });
  return h('svg.spark', {viewBox: '0 0 100 24', 'aria-hidden': 'true'},
    h('path', {d: steps.join('')}));
}

function row(process) {
  const {recent, state, vitals = {}, unavailable = {}} = process;
  const heap = known(vitals.heap_used_bytes) ? 'used' : 'committed';

  function figure(key, reader, unit, note) {
    const value = state === 'running' ? reader(key)(recent, recent.length - 1) : null;
    if (value !== null)
      return [(reader === rate ? perSecond : amount)(value, unit), note && h('small', note)];
    const why = state === 'running' ? unavailable[key] : `the process has ${state}`;
    return h('span.muted', {title: why || 'not sampled yet'}, '–');
  }

  return [
    [h('a.row-link.clip', {href: processLink(process.pid)}, serviceName(process)),
      h('small.clip', processLine(process))],
    process.crash ? h('a.above', {href: crashLink(process.crash), title: 'Open the report'},
      stateBadge(process)) : stateBadge(process),
    figure(`heap_${heap}_bytes`, level, 'bytes', heap),
    figure('cpu_ns', share, 'percent'),
    state !== 'ended' && sparkline(recent, share('cpu_ns')),
    figure('resident_bytes', level, 'bytes'),
    figure('pause_time_ns', share, 'percent'),
    figure('threads', level, 'count'),
    figure('exceptions', rate, 'count'),
  ];
}

function processList(query) {
  if (!live.processes) return loading('Waiting for jitscope…');
  if (!live.processes.length)
    return empty('pulse', 'No processes', 'Nothing in this watcher’s scope is running. ',
      'A process appears here as soon as jitscope watches it.');

  const matches = matcher(query);
  const found = live.processes
    .filter(process => matches([serviceName(process), process.pid, runtimeName(process)]))
    .sort((a, b) => (a.state === 'ended') - (b.state === 'ended') ||
      serviceName(a).localeCompare(serviceName(b)) || a.pid - b.pid);
  return found.length ? h('div.card.rows.perishable', table(COLUMNS, found.map(row)))
    : empty('search', 'No process matches', 'Search by service, pid or runtime.');
}

export function processesView() {
  const list = h('div', {id: 'processes'}), latest = h('section');

  function update() {
    const groups = crashGroups().slice(0, CRASH_GROUPS);
    patch(list, processList(setting('q')));
    patch(latest, groups.length > 0 && [
      h('div.heading', h('h2', 'Latest crashes'), h('a', {href: '#/crashes'}, 'All crashes')),
      crashTable(groups),
    ]);
  }

  const search = searchBox('Filter processes', setting('q'), query => {
    remember('q', query);
    update();
  });
  return {
    element: h('div.stack', h('div.heading', h('h1', 'Processes'), search), list, latest),
    title: () => 'Processes',
    update,
  };
}
