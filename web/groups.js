// Groups the threads of a report, by the rules and in the order of the text form.

import {known} from './dom.js';
import {isSnapshot} from './words.js';

const BUSY_SHARE = 0.1;

export const deadlocks = ({locks = {}}) => locks.deadlocks || [];
const ownerOf = ({waits_for: lock = {}}) => (lock.owner || {}).tid;

export function motion({samples}, {unmoved, cpu_delta_ns: cpu}) {
  if (unmoved === undefined) return undefined;
  if (!unmoved) return 'moved';
  if (!samples || !known(cpu)) return 'did not move';
  if (!cpu) return 'stuck or idle';
  return cpu >= BUSY_SHARE * (samples.count - 1) * samples.interval_ns ? 'busy in one place'
    : 'woke in one place';
}

// Frames on one source line read the same, whatever their addresses and however compiled.
function frameKey(frame) {
  const {name, line, address, native_method: isNative, bytecode_index: bytecode, repeat} = frame;
  if (!name) return [address, bytecode, repeat];
  return [name, known(line) || isNative ? line : known(bytecode) ? bytecode : address, repeat];
}

// Gives {threads, deadlocked, owner} for each group.
export function groupThreads(report, threads) {
  const owners = new Set(report.threads.map(ownerOf)), stuck = new Set(deadlocks(report).flat());
  const groups = new Map();

  for (const thread of threads) {
    const {tid, frames = [], incomplete = {}} = thread;
    const key = JSON.stringify([frames.map(frameKey), incomplete.code, thread.waits_for,
      (thread.virtual_thread || owners.has(tid)) && tid,
      isSnapshot(report) && [thread.state, thread.runtime_state, thread.syscall,
        motion(report, thread)]]);
    if (!groups.has(key))
      groups.set(key, {threads: [], rank: 0, deadlocked: stuck.has(tid), owner: owners.has(tid)});

    const group = groups.get(key);
    group.threads.push(thread);
    group.rank = Math.max(group.rank, 1 + [
      frames.some(({kind}) => kind === 'managed'),
      ['moved', 'busy in one place'].includes(motion(report, thread)),
      Boolean(thread.main), owners.has(tid), stuck.has(tid),
    ].lastIndexOf(true));
  }
  return [...groups.values()]
    .sort((a, b) => b.rank - a.rank || b.threads.length - a.threads.length);
}

// The distinct names, with those that differ only in their numbers as one: worker-*.
export function nameFamilies(threads) {
  const families = new Map();
  for (const {name, tid} of threads) {
    const own = name || (threads.length > 1 ? '(no name)' : `tid ${tid}`);
    const pattern = own.replace(/\d+/g, '*');
    families.set(pattern, families.has(pattern) && families.get(pattern) !== own ? pattern : own);
  }
  return [...families.values()];
}
