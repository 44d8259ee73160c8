// Says whether the page is live, and if not, why and since when.

import {tryToken} from './api.js';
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

let tokenError;

// The server answers a wrong token with no page at all, so it is tried before this one is left.
async function useToken(event) {
  const form = event.target, token = encodeURIComponent(form.elements.token.value.trim());

  event.preventDefault();
  try {
    await tryToken(token);
    location.search = `token=${token}`;
  } catch (error) {
    tokenError = error.status === 401 ? 'That is not the token either.' : sentence(error.message);
    form.reset();
    showConnection();
  }
}

function banner() {
  const stale = known(live.now) && ` What you see is from ${clock(live.now)} UTC.`;

  if (live.status === 'disconnected')
    return notice('bad',
      h('p', h('strong', 'Disconnected: '), sentence(live.error), stale, ' Trying again…'),
      button('Retry now', connect));
  return live.status === 'unauthorized' && notice('bad',
    h('p', h('strong', 'The token was refused. '), 'jitscope may have restarted with a new one.',
      stale, tokenError && [' ', h('strong', tokenError)]),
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
