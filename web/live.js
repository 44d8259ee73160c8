// What the server last said, kept up to date through the page's one event stream.

import {get, stream} from './api.js';
import {append, sampleOf} from './series.js';

export const RECENT_MS = 60000;
const FILLED_MAX = 50;
const RETRY_MS = [500, 1000, 2000, 4000];

export const live = {
  status: 'connecting', // or live, disconnected, unauthorized
  error: undefined,
  connections: 0,       // grows whenever events may have been missed
  now: undefined,       // the server's clock, which the browser's need not match
  host: undefined,
  version: undefined,
  processes: undefined, // each with a `key` and its `recent` samples
  crashes: undefined,
  crashesError: undefined,
};

let onChange, controller, retryTimer, counters;
let failures = 0, crashRequests = 0, interrupted = true;

// A pid can be listed twice, if it was used again.
export const findProcess = pid => (live.processes || []).filter(process => process.pid === pid)
  .sort((a, b) => (a.state === 'ended') - (b.state === 'ended') ||
    Date.parse(b.start_time) - Date.parse(a.start_time))[0];

export async function loadCrashes() {
  const request = ++crashRequests;
  const change = await get('crashes').then(crashes => ({crashes, crashesError: undefined}),
    error => ({crashesError: error.message}));
  if (request !== crashRequests) return;
  Object.assign(live, change);
  onChange();
}

// Adds the minute before the stream began, one process at a time, so as to need one connection.
async function fillRecent(connection) {
  const living = live.processes.filter(({state}) => state !== 'ended');
  for (const {pid, recent} of living.slice(0, FILLED_MAX)) {
    const {samples} = await get(`processes/${pid}/history`, null, `seconds=${RECENT_MS / 1000}`);
    if (connection !== live.connections) return;
    for (const sample of [...samples.map(vitals => sampleOf(vitals)), ...recent.splice(0)])
      append(recent, sample, RECENT_MS);
  }
  onChange();
}

function takeProcesses({time, host, version, processes}) {
  const recent = new Map((live.processes || []).map(process => [process.key, process.recent]));
  for (const process of processes) {
    process.key = `${process.pid} ${process.start_time}`;
    process.recent = recent.get(process.key) || [];
    if (process.vitals) append(process.recent, sampleOf(process.vitals), RECENT_MS);
  }
  failures = 0;
  Object.assign(live, {status: 'live', now: Date.parse(time), host, version, processes});
  // Without that minute, the lines only start shorter.
  if (interrupted) fillRecent(++live.connections).catch(() => {});
  interrupted = false;
  onChange();
}

function disconnect() {
  clearTimeout(retryTimer);
  if (controller) controller.abort();
  controller = undefined;
}

export function connect() {
  disconnect();
  const own = controller = new AbortController(), wanted = counters;
  let first = true;

  stream(wanted && `pid=${wanted.pid}`, own, (name, data) => {
    if (own !== controller) return;
    if (first || name === 'crashes') loadCrashes();
    first = false;
    if (name === 'processes') takeProcesses(data);
    if (name === 'counters' && wanted) wanted.onSample(data);
    // A browser has six connections to a host, so a hidden tab gives up its own. Counters have no
    // history to catch up from, and keep it.
    if (document.hidden && !counters) {
      interrupted = true;
      disconnect();
    }
  }).catch(error => {
    if (own !== controller) return;
    if (wanted && [404, 409].includes(error.status)) return followCounters();
    interrupted = true;
    Object.assign(live, {
      status: error.status === 401 ? 'unauthorized' : 'disconnected', error: error.message,
    });
    if (error.status !== 401)
      retryTimer = setTimeout(connect, RETRY_MS[Math.min(failures++, RETRY_MS.length - 1)]);
    onChange();
  });
}

// Passes each sample of one process's counters to onSample. With no arguments, stops that.
export function followCounters(pid, onSample) {
  if (!counters && !onSample) return;
  counters = onSample && {pid, onSample};
  connect();
}

export function startLive(listener) {
  onChange = listener;
  document.addEventListener('visibilitychange', () => document.hidden || controller || connect());
  connect();
}
