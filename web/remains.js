// The figures that a report keeps of its process: memory, counters, events, registers and modules.

import {fill, h, joined, known} from './dom.js';
import {level, sampleOf} from './series.js';
import {amount, exact, number, plural} from './units.js';
import {facts, fold, matcher, searchBox, table} from './widgets.js';

const optional = (value, unit) => known(value) && amount(value, unit);
const tally = (count, ns) =>
  known(count) && joined(' in ', number(count), ns > 0 && amount(ns, 'ns'));

export function figures({memory = {}, vitals = {}, counters_missing: missing}) {
  const {gc = {}} = memory, size = (...values) => optional(values.find(known), 'bytes');
  return facts([
    ['Heap used', size(vitals.heap_used_bytes)],
    ['Heap committed', size(vitals.heap_committed_bytes, gc.heap_bytes)],
    ['Heap limit', size(vitals.heap_limit_bytes)],
    ['Resident', size(memory.resident_bytes, vitals.resident_bytes)],
    ['Anonymous', size(memory.anonymous_bytes)],
    ['Swapped', memory.swap_bytes > 0 && size(memory.swap_bytes)],
    ['Virtual', size(memory.virtual_bytes)],
    ['Collections', tally(vitals.gc_count, vitals.gc_time_ns)],
    ['Minor GCs', tally(gc.minor_count, gc.minor_time_ns)],
    ['Major GCs', tally(gc.major_count, gc.major_time_ns)],
    ['Pauses seen', tally(vitals.pause_count, vitals.pause_time_ns)],
    ['Compilations', tally(vitals.compilations, vitals.compile_time_ns)],
    ['Exceptions', optional(vitals.exceptions)],
    ['Classes', optional(vitals.classes)],
    ['CPU time', optional(vitals.cpu_ns, 'ns')],
    ['Counters', missing && `missing: ${missing}`],
  ]);
}

export function whereabouts({limit, limit_bytes: bytes, cgroup = {}, runtime = {}, ...rest}) {
  const size = value => optional(value, 'bytes');
  return facts([
    ['Limit hit', joined(' of ', size(bytes), {cgroup: 'the cgroup', host: 'the host'}[limit])],
    ['Cgroup', cgroup.path],
    ['Its anonymous', size(cgroup.anonymous_bytes)],
    ['Its files', size(cgroup.file_bytes)],
    ['Its shared', size(cgroup.shared_bytes)],
    ['Heap', size(runtime.heap_bytes)],
    ['Metadata', size(runtime.metadata_bytes)],
    ['Code', size(runtime.code_bytes)],
    ['Unexplained', rest.unexplained_bytes > 0 && `at least ${size(rest.unexplained_bytes)}`],
  ]);
}

// The arguments of a board's show(), if the report has a history; an OOM kill has hours of it.
export function lastMinute({vitals_history: history = [], oom: {trend} = {}, time}) {
  const samples = (trend || history).map(vitals => sampleOf(vitals))
    .filter(({t}) => !Number.isNaN(t));
  const dots = (key, label, colour) =>
    ({key, read: level(key), unit: 'bytes', label, draw: 'dots', colour});
  if (!samples.length) return undefined;

  const end = Math.max(Date.parse(time), ...samples.map(({t}) => t));
  const length = Math.max(5000, end - samples[0].t);
  return [[{
    title: 'Before the end',
    hint: trend ? plural(samples.length, 'sample')
      : `at the end of ${plural(samples.length, 'collection')}`,
    figures: [dots('heap_used_bytes', 'heap used', 'blue'),
      dots('heap_committed_bytes', 'heap committed', 'teal'),
      dots('resident_bytes', 'resident', 'violet')],
  }], {
    samples, range: [end - length * 1.02, end + length * 0.01], gapMs: Infinity,
    waiting: 'No sizes were kept',
  }];
}

function counterTable(counters) {
  const list = h('div');
  const show = query => {
    const matches = matcher(query);
    fill(list, table([['Counter', 'lead mono'], ['Value, in the runtime’s own unit', 'value']],
      Object.entries(counters).filter(([name]) => matches([name]))
        .map(([name, value]) => [name, exact(value)])));
  };
  show('');
  return h('div', h('div.inset', searchBox('Search counters', '', show)), list);
}

const moduleTable = modules => table(
  [['Module', 'lead mono'], ['Build id or MVID', 'id mono'], ['Base', 'print mono medium']],
  modules.map(module => [
    [module.path || module.name, module.unavailable && h('small', module.unavailable)],
    module.build_id || module.mvid, module.base]));

const eventTable = events => table(
  [['Event', 'lead'], ['Thread', 'id mono'], ['Time, UTC', 'print mono']],
  events.map(({time, name, tid, thread, ...rest}) => [
    [name, h('small', Object.entries(rest).filter(([key]) => key !== 'id')
      .map(([key, value]) => `${key} ${value}`).join(', '))],
    joined(' ', tid, thread), String(time).slice(11, 23)]));

export function appendix({counters = {}, events = [], modules = []}, {registers = {}} = {}) {
  const part = (title, items, make) =>
    items.length > 0 && fold([h('b', title), h('span.count', number(items.length))], make);
  const parts = [
    part('Last events', events, () => eventTable(events)),
    part('Counters', Object.keys(counters), () => counterTable(counters)),
    part('Registers', Object.keys(registers), () => h('div.registers.inset.mono',
      Object.entries(registers).map(([name, value]) => h('div', h('span.muted', name), value)))),
    part('Modules', modules, () => moduleTable(modules)),
  ];
  return parts.some(Boolean) && h('div.card.folds', parts);
}
