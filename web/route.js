// The place within the page: #/PATH?SETTINGS.

const parts = () => location.hash.replace(/^#\/?/, '').split('?');

export const path = () => parts()[0].split('/').filter(Boolean);
export const settings = () => new URLSearchParams(parts()[1]);
export const setting = name => settings().get(name) || '';

// Keeps a view's state in the URL, with no new entry in the browser's history.
export function remember(name, ...values) {
  const all = settings();
  all.delete(name);
  values.filter(Boolean).forEach(value => all.append(name, value));
  history.replaceState(null, '', `#/${parts()[0]}${String(all) && `?${all}`}`);
}

export const processLink = (pid, tab) => `#/processes/${pid}${tab ? `/${tab}` : ''}`;
export const crashLink = id => `#/crashes/${encodeURIComponent(id)}`;
