// Requests to the server; docs/api.md has the routes.

const TOKEN = document.querySelector('meta[name=token]').content; // percent-encoded
const SILENCE_MS = 10000;

export const url = (route, query, token = TOKEN) =>
  `api/v1/${route}?token=${token}${query ? `&${query}` : ''}`;

// Throws an error whose message is for people, with the `status` if there was an answer.
async function request(address, signal) {
  const response = await fetch(address, {cache: 'no-store', signal}).catch(() => {
    throw new Error('jitscope does not answer');
  });
  if (response.ok) return response;

  const {error} = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error || `status ${response.status}`), {status: response.status});
}

export const get = async (route, signal, query) =>
  (await request(url(route, query), signal)).json();
export const tryToken = token => request(url('processes', '', token));

// Calls onEvent(name, data) for each server-sent event, and throws when the stream ends or falls
// silent. EventSource would not tell a refused token from a lost connection.
export async function stream(query, controller, onEvent) {
  const giveUp = () => setTimeout(() => controller.abort(), SILENCE_MS);
  const decoder = new TextDecoder();
  let timer = giveUp(), rest = '', name = '', data = '';

  try {
    const reader = (await request(url('events', query), controller.signal)).body.getReader();
    for (;;) {
      const {value} = await reader.read().catch(() => ({}));
      if (!value)
        throw new Error(controller.signal.aborted ? 'jitscope does not answer'
          : 'the connection was closed');
      clearTimeout(timer);
      timer = giveUp();

      const lines = (rest + decoder.decode(value, {stream: true})).split(/\r?\n/);
      rest = lines.pop();
      for (const line of lines) {
        if (line.startsWith('event:')) name = line.slice(6).trim();
        if (line.startsWith('data:')) data += line.slice(5);
        if (line) continue;
        if (data) onEvent(name, JSON.parse(data));
        name = data = '';
      }
    }
  } finally {
    clearTimeout(timer);
    controller.abort();
  }
}
