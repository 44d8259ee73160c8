// Says whether the page is live, and if not, why and since when.

import {h, known, patch} from './dom.js';
import {connect, live} from './live.js';
import {clock} from './units.js';
import {badge, button, notice, sentence} from './widgets.js';

const BADGES = {
  connecting: ['Connecting'],
  live: ['Live', 'good'],
  disconnected: ['Disconnected', 'bad'],
  unauthorized: ['Token refused', 'bad'],
};

function useToken(event) {
  event.preventDefault();
  location.search = `token=${encodeURIComponent(event.target.elements.token.value.trim())}`;
}

function banner() {
  const stale = known(live.now) && ` What you see is from ${clock(live.now)} UTC.`;

  if (live.status === 'disconnected')
    return notice('bad',
      h('p', h('strong', 'Disconnected: '), sentence(live.error), stale, ' Trying again…'),
      button('Retry now', connect));
  return live.status === 'unauthorized' && notice('bad',
    h('p', h('strong', 'The token was refused. '), 'jitscope may have restarted with a new one.',
      stale),
    h('form', {onsubmit: useToken},
      h('input', {name: 'token', type: 'password', placeholder: 'Token', 'aria-label': 'Token',
        required: ''}),
      h('button', 'Connect')));
}

export function showConnection() {
  document.body.dataset.status = live.status;
  patch(document.getElementById('status'), badge(...BADGES[live.status]));
  patch(document.getElementById('connection'), banner());
}
