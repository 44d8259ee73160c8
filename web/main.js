// Shows the view that the URL names. A view is {element, title(), update(), close()}, and is
// updated whenever the server has said something; `close` is optional.

import {showConnection} from './connection.js';
import {crashesView} from './crashes.js';
import {fill, h, joined, patch, visible} from './dom.js';
import {live, startLive} from './live.js';
import {processView} from './process.js';
import {processesView} from './processes.js';
import {reportView} from './report.js';
import {path} from './route.js';
import {startTheme} from './theme.js';
import {number} from './units.js';
import {tab} from './widgets.js';

const main = document.querySelector('main');
let view;

function update() {
  const inCrashes = path()[0] === 'crashes';
  const running = live.processes && live.processes.filter(({state}) => state !== 'ended');

  patch(document.getElementById('sections'),
    tab('Processes', '#/', !inCrashes, running && number(running.length)),
    tab('Crashes', '#/crashes', inCrashes, live.crashes && number(live.crashes.total)));
  patch(document.getElementById('host'),
    h('span', {title: live.version && `jitscope ${live.version}`}, live.host));
  showConnection();
  view.update();
  document.title = visible(joined(' · ', live.status === 'disconnected' && 'Disconnected',
    view.title(), live.host, 'jitscope'));
}

function openView() {
  const [section, id, part] = path();

  if (view && view.close) view.close();
  if (section === 'crashes') view = id ? reportView(id) : crashesView();
  else view = section === 'processes' && id ? processView(Number(id), part) : processesView();
  fill(main, view.element);
}

addEventListener('hashchange', () => {
  openView();
  update();
  scrollTo(0, 0);
  if (document.activeElement === document.body)
    (main.querySelector('.tabs [aria-current]') || main).focus({preventScroll: true});
});

addEventListener('keydown', event => {
  const search = main.querySelector('input[type=search]');
  if (event.key !== '/' || !search || event.target.matches('input')) return;
  event.preventDefault();
  search.focus();
});

openView();
startTheme(document.getElementById('theme'), update);
startLive(update);
