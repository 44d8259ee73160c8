// One process: its heading and state, above one of three tabs. A tab is
// {element, update(process), close()}.

import {countersTab} from './counters.js';
import {fill, h, patch} from './dom.js';
import {dumpTab} from './dump.js';
import {findProcess, live} from './live.js';
import {processLine, stateBadge} from './processes.js';
import {crashLink, processLink} from './route.js';
import {clock} from './units.js';
import {vitalsTab} from './vitals.js';
import {empty, loading, notice, tab} from './widgets.js';
import {serviceName} from './words.js';

const TABS = [['', 'Charts', vitalsTab], ['counters', 'Counters', countersTab],
  ['threads', 'Thread dump', dumpTab]];

function stateNotice({state, crash, vitals = {}}) {
  const sampled = vitals.time && ` Its last sample is from ${clock(Date.parse(vitals.time))} UTC.`;

  if (crash)
    return notice('bad', h('p', h('strong', 'This process crashed.'), sampled),
      h('a.button', {href: crashLink(crash)}, 'Open the report'));
  if (state === 'ended')
    return notice(undefined, h('p', h('strong', 'This process has ended.'), sampled));
  return state === 'stalled' && notice('warn', h('p', h('strong', 'This process is stalled. '),
    'Its memory has not answered for 5 s or more.', sampled));
}

export function processView(pid, part) {
  const chosen = TABS.find(([name]) => name === part) || TABS[0];
  const head = h('div.stack'), body = h('div');
  let process, content;

  const close = () => content && content.close();

  function update() {
    const listed = findProcess(pid);

    if (!listed && !process) {
      patch(head, !live.processes ? loading('Waiting for jitscope…')
        : empty('search', `No process with pid ${pid}`, 'It is not watched, or it ended a while ',
          'ago. See the ', h('a', {href: '#/'}, 'processes'), ' or the ',
          h('a', {href: '#/crashes'}, 'crashes'), '.'));
      return;
    }
    if (listed && (!process || listed.key !== process.key)) {
      close();
      content = chosen[2](listed);
      fill(body, content.element);
    }
    // What is on the screen stays there when the server forgets the process.
    process = listed || {...process, state: 'ended'};
    patch(head,
      h('div.heading',
        h('div', h('div.title', h('h1.clip', serviceName(process)), stateBadge(process)),
          h('p.muted', processLine(process))),
        h('nav.tabs', {'aria-label': 'Views of the process'}, TABS.map(([name, title]) =>
          tab(title, processLink(pid, name), name === chosen[0])))),
      stateNotice(process));
    content.update(process);
  }

  return {
    element: h('div.stack', head, body),
    title: () => process ? serviceName(process) : `pid ${pid}`,
    update,
    close,
  };
}
