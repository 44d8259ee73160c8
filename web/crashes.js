// The stored reports, grouped by fingerprint.

import {h, joined, patch} from './dom.js';
import {live, loadCrashes} from './live.js';
import {crashLink, remember, setting} from './route.js';
import {last} from './series.js';
import {number, plural} from './units.js';
import {
  badge, empty, loading, matcher, notice, searchBox, sentence, table, when,
} from './widgets.js';
import {causeTitle, isSnapshot, runtimeName, serviceName, whereText} from './words.js';

const COLUMNS = [['Cause', 'lead'], ['Service', 'service medium'], ['Fingerprint', 'print wide'],
  ['Reports', 'figure'], ['First seen', 'figure wide'], ['Last seen', 'figure']];

// Lists of crashes. Both the lists and their members are newest first.
export function crashGroups() {
  const groups = new Map();
  for (const crash of live.crashes ? live.crashes.crashes : []) {
    const key = crash.fingerprint || crash.id;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(crash);
  }
  return [...groups.values()];
}

function row(group) {
  const [newest] = group, services = new Set(group.map(({process}) => serviceName(process)));
  return [
    [h('a.row-link.clip', {href: crashLink(newest.id)},
      h('i.swatch', {class: isSnapshot(newest) ? 'blue' : 'red'}), causeTitle(newest.cause)),
    h('small.clip.mono', whereText(newest))],
    [h('span.clip', serviceName(newest.process)),
      h('small.clip', services.size > 1 ? `and ${plural(services.size - 1, 'other')}`
        : runtimeName(newest.process))],
    h('span.mono.muted', newest.fingerprint),
    badge(number(group.length)),
    when(Date.parse(last(group).time), live.now),
    when(Date.parse(newest.time), live.now),
  ];
}

export const crashTable = groups => h('div.card.rows', table(COLUMNS, groups.map(row)));

function crashList(query) {
  if (!live.crashes) return !live.crashesError && loading('Reading the reports…');
  if (!live.crashes.crashes.length)
    return empty('check', 'No crashes', 'When a watched process dies, its report appears here, ',
      'together with any others of the same bug.');

  const matches = matcher(query);
  const found = crashGroups().filter(group => group.some(crash => matches([
    causeTitle(crash.cause), crash.cause.message, crash.where, serviceName(crash.process),
    crash.process.pid, crash.fingerprint, crash.id])));
  return found.length ? crashTable(found)
    : empty('search', 'No crash matches', 'Search by cause, function, service or fingerprint.');
}

function account() {
  const {total, crashes} = live.crashes;
  return joined('; ',
    `${plural(crashes.length, 'report')} in ${plural(crashGroups().length, 'group')}`,
    total > crashes.length && `these are the newest of ${number(total)}`);
}

export function crashesView() {
  const list = h('div.stack', {id: 'crashes'}), summary = h('p.muted');

  function update() {
    const {total = 0, unreadable = 0} = live.crashes || {};
    patch(summary, total > 0 && account());
    patch(list, crashList(setting('q')),
      live.status === 'live' && live.crashesError &&
        notice('bad', `The list cannot be read: ${sentence(live.crashesError)}`),
      unreadable > 0 && notice('warn', h('p', plural(unreadable, 'file'),
        ' in the store cannot be read; ', h('code', 'jitscope crashes'), ' tells why.')));
  }

  // Another watcher may share the store, and no event tells of its reports.
  if (live.crashes) loadCrashes();
  const search = searchBox('Search crashes', setting('q'), query => {
    remember('q', query);
    update();
  });
  return {
    element: h('div.stack', h('div.heading', h('div', h('h1', 'Crashes'), summary), search), list),
    title: () => 'Crashes',
    update,
  };
}
