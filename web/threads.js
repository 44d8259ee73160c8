// The threads of a report, in groups with equal stacks.

import {fill, h, joined, known} from './dom.js';
import {isCutShort, waitText} from './findings.js';
import {groupThreads, motion, nameFamilies} from './groups.js';
import {frameName, stack} from './stack.js';
import {amount, number, plural} from './units.js';
import {badge, button, empty, fold, matcher, paged, searchBox} from './widgets.js';

const [GROUPS_SHOWN, GROUPS_OPEN, MEMBERS_SHOWN, FAMILIES_SHOWN] = [50, 3, 12, 4];
// Most threads wait in the same few methods of these, so their callers say more.
const LIBRARY = /^(java|javax|jdk|sun|System)\./;
const NAME_SOURCES = {cache: 'an earlier name', kernel: 'the kernel’s name for it'};

const member = thread => h('span.member', h('span.thread-name', thread.name), ' ',
  h('span.muted', joined(', ', `tid ${thread.tid}`, NAME_SOURCES[thread.name_source])));

function status(report, threads) {
  const [first] = threads, mounted = first.virtual_thread;
  const shared = key => threads.every(thread => thread[key] === first[key]) && first[key];
  const cpu = threads.every(thread => known(thread.cpu_ns)) &&
    amount(threads.reduce((sum, thread) => sum + thread.cpu_ns, 0), 'ns');

  return joined(' · ', threads.length === 1 && `tid ${first.tid}`,
    threads.length === 1 && NAME_SOURCES[first.name_source], shared('runtime_state'),
    shared('state'), shared('syscall') && `in ${first.syscall}`,
    cpu && `${cpu} of CPU${threads.length > 1 ? ' together' : ''}`, motion(report, first),
    mounted && joined(' ', 'carries virtual thread', known(mounted.id) && `#${mounted.id}`,
      mounted.name && `“${mounted.name}”`));
}

// What threads with one stack are doing, and that stack.
export function threadDetails(report, threads) {
  const [first] = threads;
  return h('div.thread',
    h('p.muted', status(report, threads)),
    first.waits_for && h('p.waits', waitText(first.waits_for)),
    threads.length > 1 &&
      Object.assign(paged(threads, member, MEMBERS_SHOWN, 500), {className: 'members'}),
    stack(report, first));
}

function groupRow(report, {threads, deadlocked, owner}, open) {
  const [first] = threads, {frames = []} = first, names = nameFamilies(threads);
  const methods = frames.filter(one => one.kind === 'managed' && !one.wrapper && !one.hidden);
  const top = methods.find(({name}) => !LIBRARY.test(name)) || methods[0] ||
    frames.find(({kind}) => kind !== 'gap');

  return fold([
    h('span.count', {title: plural(threads.length, 'thread')}, number(threads.length)),
    h('span.thread-name.clip', names.slice(0, FAMILIES_SHOWN).join(', '),
      names.length > FAMILIES_SHOWN && ', …'),
    deadlocked ? badge('deadlocked', 'bad') : owner && badge('holds a lock', 'warn'),
    threads.some(thread => thread.main) && badge('main'),
    isCutShort(first) && badge('incomplete', 'warn'),
    h('span.top-frame.clip.mono.muted', top && frameName(report, top)),
  ], () => threadDetails(report, threads), open);
}

// All threads but `lead`, with a filter.
export function threadList(report, lead) {
  const others = report.threads.filter(thread => thread !== lead);
  const groups = groupThreads(report, others), list = h('div'), title = h('h2.grow');
  let query = '';

  function show(opened = lead && !query ? 0 : GROUPS_OPEN) {
    const found = groups.map(group => {
      const [{frames = [], runtime_state: state}] = group.threads;
      const texts = query ? frames.flatMap(frame => [frameName(report, frame), frame.file]) : [];
      // Words that the stack has need not be looked for in each thread.
      const rest = query.split(/\s+/).filter(word => !matcher(word)([state, ...texts]));
      const named = matcher(rest.join(' '));
      return {...group, threads: group.threads.filter(({name, tid}) => named([name, tid]))};
    }).filter(group => group.threads.length);
    const count = found.reduce((sum, group) => sum + group.threads.length, 0);

    fill(title, count < others.length && `${number(count)} of `,
      plural(others.length, lead ? 'other thread' : 'thread'),
      count > 0 && h('span.muted', ` in ${plural(found.length, 'group')} by stack`));
    fill(list, found.length
      ? h('div.card.folds',
        paged(found, (group, i) => groupRow(report, group, i < opened), GROUPS_SHOWN))
      : empty('search', 'No thread matches', 'Search by name, tid, state, function or file.'));
  }

  if (!others.length) return undefined;
  show();
  return h('section.threads', h('div.heading', title,
    h('div.buttons', button('Expand all', () => show(Infinity)), button('Collapse', () => show(0))),
    searchBox('Filter threads', '', text => {
      query = text.trim();
      show();
    })), list);
}
