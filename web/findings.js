// What a report says beyond its stacks: deadlocks, warnings, and what it lacks.

import {h, joined, known} from './dom.js';
import {deadlocks} from './groups.js';
import {number, plural} from './units.js';
import {notice, paged} from './widgets.js';
import {noteText} from './words.js';

const who = ({name, tid}) =>
  name ? joined(' ', `“${name}”`, known(tid) && `(tid ${tid})`)
    : known(tid) ? `tid ${tid}` : 'another thread';

export const waitText = lock => joined(' ', 'waits for', lock.kind, lock.address,
  lock.class && `(${lock.class})`) +
  (lock.owner ? `, held by ${who(lock.owner)}` : ', with no known owner');

// A gap after an exception's own trace stands for frames that no longer existed.
export const isCutShort = ({incomplete, frames = []}) => Boolean(incomplete) ||
  frames.some(({kind}, i) => kind === 'gap' && !(i && frames[i - 1].from_exception));

export function captureSummary({capture = {}, threads, complete}) {
  const {threads_captured: captured = threads.length, threads_expected: expected} = capture;
  const losses = [
    [expected - captured, 'thread', 'missing'], [capture.lost_records, 'record', 'lost'],
    [threads.filter(isCutShort).length, 'stack', 'incomplete'],
  ].filter(([count]) => count > 0).map(([count, noun, fate]) => `${plural(count, noun)} ${fate}`);

  return joined('; ',
    known(expected) ? `Captured ${number(captured)} of ${plural(expected, 'thread')}`
      : `Captured ${plural(captured, 'thread')}`,
    ...losses,
    !losses.length && complete !== undefined && (complete ? 'nothing lost' : 'not complete'),
    capture.skipped_snapshots &&
      `${plural(capture.skipped_snapshots, 'other signal')} came too soon`,
  ) + '.';
}

export function lockSummary(report) {
  const {locks, threads} = report;
  if (!locks) return undefined;
  if (!locks.analysed) return joined(': ', 'not analysed', locks.reason);

  const cycles = deadlocks(report).length, waiters = threads.filter(one => one.waits_for).length;
  return joined('; ', cycles ? plural(cycles, 'deadlock') : 'no deadlock',
    `${waiters ? plural(waiters, 'thread waits', 'threads wait') : 'no thread waits'} for a lock`,
    locks.omits_virtual_threads && 'unmounted virtual threads not analysed');
}

function deadlock(report, tids) {
  const link = tid => {
    const thread = report.threads.find(one => one.tid === tid);
    if (!thread) return h('p', `tid ${tid}, which was not captured`);
    return h('p', h('b', who(thread)), ' ', thread.waits_for && waitText(thread.waits_for));
  };
  return notice('bad', h('div', h('strong', `Deadlock of ${plural(tids.length, 'thread')}`,
    report.locks.unconfirmed && ', unconfirmed: the process ended before a second look'),
  paged(tids, link, 8, 100)));
}

export function findings(report) {
  const list = (items, render) =>
    items.length > 0 && Object.assign(paged(items, render, 3, 50), {className: 'stack'});
  return [
    list(deadlocks(report), tids => deadlock(report, tids)),
    list(report.warnings || [], warning =>
      notice('warn', h('p', h('strong', 'Warning: '), noteText(warning)))),
    report.private && notice(undefined,
      'This report is private: it has no names, paths, lines or messages.'),
  ];
}
