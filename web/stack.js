// The frames of one thread. docs/reports.md explains the words.

import {fill, h, joined, known} from './dom.js';
import {amount, number, plural} from './units.js';
import {button} from './widgets.js';
import {noteText} from './words.js';

const [INNER, OUTER, WHOLE, STEP] = [30, 8, 48, 1000];
const LANGUAGES = {hotspot: 'java', mono: 'mono', coreclr: 'dotnet'};

// A private report names no module, but its base follows from the frame.
function buildId({modules = []}, {address, module_offset: offset}) {
  const module = modules.find(({base}) => Number(base) === Number(address) - Number(offset));
  return module && module.build_id && module.build_id.slice(0, 12);
}

export function frameName(report, frame) {
  if (frame.name) return frame.name;
  if (frame.token) return `method ${frame.token}`;
  if (frame.wrapper) return '(wrapper)';
  if (frame.signal_frame) return '(signal handler called)';
  const home = frame.module_offset && (frame.module || buildId(report, frame));
  return home ? `${home}+${frame.module_offset}` : frame.address || '(unknown)';
}

function position({file, line, il_offset: il, bytecode_index: bytecode}) {
  if (file) return joined(':', file.split(/[/\\]/).pop(), line);
  if (il) return `IL_${il.slice(2).padStart(4, '0')}`;
  return known(bytecode) && `bytecode ${bytecode}`;
}

function framePlace(frame) {
  if (frame.wrapper) return '';
  if (frame.native_method) return 'native method';
  if (frame.imprecise || frame.inlined)
    return joined(', ', position(frame), frame.imprecise ? 'or an inlined call' : 'inlined');

  const home = frame.assembly || (frame.mvid && `MVID ${frame.mvid.slice(0, 8)}`) ||
    (frame.name && frame.module);
  return joined(' ', position(frame),
    home && !(frame.kind === 'managed' && frame.file) && `(${home})`);
}

function frameRow(report, frame, index, inCycle) {
  const {kind, repeat, offset} = frame, {runtime = {}} = report.process;
  const exactly = frame.name && offset && kind === 'native' && !frame.inlined &&
    (frame.interrupted || !known(frame.line));
  const style = frame.wrapper || frame.hidden || kind === 'stub' ? 'faint' : kind;

  return [
    repeat && h('div.remark.cycle', repeat.frames > 1
      ? `Frames #${index} to #${index + repeat.frames - 1} occur` : `Frame #${index} occurs`,
    ` ${number(repeat.count)} times in a row:`),
    h('div.frame', {class: joined(' ', style, inCycle && 'cycle')},
      h('span.index', `#${index}`),
      h('span.kind', (kind === 'managed' && LANGUAGES[runtime.name]) || kind),
      h('span.name', {title: joined(' · ', frame.address, frame.compiled, frame.signature) || null},
        kind === 'gap' ? joined(': ', known(frame.bytes) && amount(frame.bytes, 'bytes'),
          frame.message || 'not captured') : frameName(report, frame), exactly && `+${offset}`),
      h('span.place', {title: frame.file}, framePlace(frame))),
  ];
}

// A long stack shows both ends, and its middle on request.
export function stack(report, {frames = [], incomplete}) {
  const element = h('div.frames'), inCycle = new Set();
  element.style.setProperty('--index', `${Math.max(3, `#${frames.length}`.length)}ch`);
  frames.forEach(({repeat}, i) => {
    for (let n = 0; repeat && n < repeat.frames; n++) inCycle.add(i + n);
  });
  const rows = (from, to) => frames.slice(from, to)
    .map((frame, i) => frameRow(report, frame, from + i, inCycle.has(from + i)));

  function show(inner) {
    const skipped = frames.length - OUTER - inner;
    fill(element, skipped <= 0 ? rows(0) : [
      rows(0, inner),
      button(`Show more (${plural(skipped, 'frame')} left)`, () => show(inner + STEP),
        {class: 'more'}),
      rows(frames.length - OUTER),
    ], (incomplete || !frames.length) && h('div.remark',
      joined(': ', frames.length ? 'The rest is missing' : 'No frames',
        incomplete && noteText(incomplete))));
  }
  show(frames.length > WHOLE ? INNER : WHOLE);
  return element;
}
