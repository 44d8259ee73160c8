// The small parts that views share.

import {h, known, visible} from './dom.js';
import {ago, moment} from './units.js';

const ICONS = {
  alert: 'M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1',
  check: 'M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M8 12.5l3 3 5-6',
  dark: 'M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5',
  light: 'M16 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0M12 3v1M12 20v1M3 12h1M20 12h1M5.6 5.6l.7.7' +
    'M17.7 17.7l.7.7M5.6 18.4l.7-.7M17.7 6.3l.7-.7',
  pulse: 'M3 13h4l3-8 4 14 3-6h4',
  search: 'M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5 20 20',
};

export const icon = name =>
  h('svg.glyph', {viewBox: '0 0 24 24', 'aria-hidden': 'true'}, h('path', {d: ICONS[name]}));

// A tone is good, warn, bad or undefined.
export const badge = (text, tone) => h('span.badge', {class: tone}, text);
export const notice = (tone, ...content) =>
  h('div.notice', {class: tone}, icon('alert'), h('div', content));
export const button = (text, onclick, attributes) =>
  h('button', {type: 'button', onclick, ...attributes}, text);
export const external = (text, href, title) => h('a.button', {href, title, target: '_blank'}, text);

export const empty = (glyph, title, ...advice) =>
  h('div.card.empty', icon(glyph), h('h2', title), h('p', advice));
export const loading = text => h('div.card.empty', h('div.spinner'), h('p', text));

// The server's reasons are clauses.
export const sentence = text => `${text.replace(/\.$/, '')}.`;

export const tab = (text, href, current, count) =>
  h('a', {href, 'aria-current': current && 'page'}, text, known(count) && h('span.count', count));

export const when = (ms, now) => Number.isNaN(ms) ? 'time unknown'
  : h('time', {title: moment(ms)}, known(now) ? ago(ms, now) : moment(ms));

export function searchBox(label, value, onChange) {
  const input = h('input', {
    type: 'search', placeholder: label, 'aria-label': label, spellcheck: 'false', value,
    oninput: () => onChange(input.value),
  });
  return h('label.search', icon('search'), input);
}

// A test of whether each word of the query is in one of some texts, as they are shown.
export function matcher(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return texts => {
    const all = words.length ? texts.filter(known).map(visible).join('\n').toLowerCase() : '';
    return words.every(word => all.includes(word));
  };
}

// A column is [title, class, hint]; a row is a list of cells.
export const table = (columns, rows) => h('table',
  h('thead', h('tr', columns.map(([title, style, hint]) =>
    h('th', {scope: 'col', class: style, title: hint}, title)))),
  h('tbody', rows.map(cells =>
    h('tr', cells.map((cell, i) => h('td', {class: columns[i][1]}, cell))))));

// Pairs of [name, value], without those whose value is unknown.
export const facts = pairs => h('dl.facts', pairs.filter(pair => known(pair[1]) && pair[1] !== '')
  .map(([name, value]) => [h('dt', name), h('dd', value)]));

// A <details> whose content is made when it first opens.
export function fold(summary, makeContent, open) {
  const element = h('details', {open: open && ''}, h('summary', summary));
  const make = () => element.open && element.children.length === 1 && element.append(makeContent());
  element.ontoggle = make;
  make();
  return element;
}

// The first `count` items, and a button for more.
export function paged(items, render, count, step = count) {
  const more = button('', () => show(step), {class: 'more'});
  const element = h('div', more);
  let shown = 0;

  function show(added) {
    more.before(...items.slice(shown, shown + added).map((item, i) => render(item, shown + i)));
    shown += added;
    more.textContent = `Show more (${(items.length - shown).toLocaleString('en-US')} left)`;
    if (shown >= items.length) more.remove();
  }
  show(count);
  return element;
}
