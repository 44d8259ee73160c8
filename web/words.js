// The words for processes and causes of death, as in the text reports.

import {joined, known} from './dom.js';

const RUNTIMES = {hotspot: 'HotSpot', mono: 'Mono', coreclr: '.NET', native: 'Native',
  unknown: 'Unknown'};
const KINDS = {
  abort: 'Abort',
  assertion: 'Assertion failed',
  'stack-overflow': 'Stack overflow',
  'out-of-memory': 'Out of memory',
  'oom-kill': 'Killed by the kernel for lack of memory',
};
// For signals whose address is an instruction's or absent, the code says more.
const CODES = {
  FPE_INTDIV: 'integer division by zero',
  ILL_ILLOPN: 'illegal instruction',
  ILL_ILLOPC: 'illegal instruction',
};
const ACCESSES = {read: 'read of', write: 'write to', execute: 'jump to'};

export const serviceName = ({service, name, pid}) => service || name || `pid ${pid}`;
export const runtimeName = ({runtime}) =>
  runtime && joined(' ', RUNTIMES[runtime.name] || runtime.name, runtime.version);
export const isSnapshot = report => report.cause.kind === 'snapshot';

// Of a warning or an incomplete stack. A private report has only the code.
export const noteText = note => note.message || note.code;

export function senderName({name, pid}) {
  if (!known(pid)) return name || 'another process';
  return name ? `${name} (pid ${pid})` : `pid ${pid}`;
}

export function causeTitle({kind, signal, code, address, access, exception_type: type}) {
  switch (kind) {
  case 'fault':
    return joined(', ', signal || 'Fault',
      CODES[code] || (address && `${ACCESSES[access] || 'at'} ${address}`));
  case 'unhandled-exception':
    return `Unhandled ${type || 'exception'}`;
  case 'killed':
    return `Killed by ${signal || 'a signal'}`;
  case 'snapshot':
    return joined(' at ', 'Snapshot', signal);
  default:
    return KINDS[kind] || kind;
  }
}

// A kill's or snapshot's `where` is its sender; any other is a function.
export const whereText = ({cause, where}) =>
  where && (['killed', 'oom-kill', 'snapshot'].includes(cause.kind) ? where : `in ${where}`);
