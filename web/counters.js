// Every counter of a process, by search, with charts of the chosen ones.

import {get, url} from './api.js';
import {newBoard, wholeRange} from './chart.js';
import {h, joined, patch} from './dom.js';
import {followCounters, live} from './live.js';
import {remember, setting, settings} from './route.js';
import {append, GAP_MS, last, level, rate, sampleOf} from './series.js';
import {amount, brief, clock, exact, normalised, number, perSecond, plural} from './units.js';
import {button, empty, external, loading, matcher, searchBox, sentence, table} from './widgets.js';

const COLOURS = ['blue', 'teal', 'violet', 'orange'];
const COLUMNS = [['Counter', 'lead'], ['Value', 'value'], ['Exactly', 'value muted wide'],
  ['Rate', 'figure medium'], ['', 'action']];

export function countersTab(first) {
  const board = newBoard(), summary = h('span.muted.grow'), list = h('div', {id: 'counters'});
  const requests = new AbortController(), samples = [];
  let process = first, latest, failure, connection;

  const charted = () => [...new Set(settings().getAll('chart'))];
  const metaOf = name => (latest.meta || {})[name] || {};

  function toggle(name) {
    const names = charted(), adding = !names.includes(name);
    remember('chart', ...names.filter(one => one !== name), adding && name);
    draw();
    if (adding) board.element.lastChild.scrollIntoView({block: 'nearest'});
  }

  function chartOf(name, index) {
    const {unit: own, variance} = metaOf(name), [scale, unit] = normalised(1, own);
    const total = {key: name, read: level(name), unit: own, label: 'in all'};
    const plotted = {key: name, unit, label: '', draw: 'area', colour: COLOURS[index % 4]};
    const scaled = (all, i) => total.read(all, i) === null ? null : total.read(all, i) * scale;
    return {
      title: name,
      hint: variance === 'monotonic' && 'per second',
      action: button('×', () => toggle(name), {class: 'icon', 'aria-label': 'Remove this chart'}),
      figures: variance === 'monotonic'
        ? [{...plotted, read: rate(name, scale), format: perSecond}, total]
        : [{...plotted, read: scaled}],
    };
  }

  function row(name) {
    const value = latest.counters[name], {unit, variance, section} = metaOf(name);
    const title = [h('span.mono', name), h('small', joined(' · ', section, variance))];
    const speed = variance === 'monotonic' ? rate(name)(samples, samples.length - 1) : null;

    if (value === undefined)
      return [title, h('span.muted', `Not available: ${latest.unavailable[name]}`), '', '', ''];
    if (typeof value !== 'number')
      return [title, h('span.text', value === '' ? h('i.muted', 'empty') : value), '', '', ''];
    const [short, long] = [amount(value, unit), exact(value, unit)];
    return [title, h('span', {title: long},
      long.startsWith('≈') ? `≈ ${brief(value, unit)}` : short),
      long !== short && long, speed !== null && perSecond(speed, unit),
      button('Chart', () => toggle(name), {
        'aria-pressed': String(charted().includes(name)), 'aria-label': `Chart ${name}`,
      })];
  }

  function withoutCounters() {
    if (process.state === 'ended')
      return empty('pulse', 'No counters', 'They can be read only while the process runs.');
    return failure ? empty('alert', 'The counters cannot be read', sentence(failure))
      : loading('Reading the counters…');
  }

  function draw() {
    if (!latest) return patch(list, withoutCounters());

    const {counters, unavailable = {}} = latest, matches = matcher(setting('q'));
    const all = [...new Set([...Object.keys(counters), ...Object.keys(unavailable)])];
    const found = all.filter(name => matches([name, metaOf(name).section]));
    const newest = last(samples).t, stale = process.state === 'ended' || live.now - newest > GAP_MS;

    patch(summary, found.length < all.length && `${number(found.length)} of `,
      plural(all.length, 'counter'), stale && `, as of ${clock(newest)} UTC`);
    patch(list, found.length ? h('div.card.perishable', table(COLUMNS, found.map(row)))
      : all.length ? empty('search', 'No counter matches', 'Search by name or section.')
        : empty('pulse', 'No counters', 'jitscope finds none in this process.'));
    board.show(charted().map(chartOf), {
      samples, unavailable, waiting: 'This process has no such number',
      range: wholeRange(samples, process.state === 'ended' ? newest : Math.max(newest, live.now)),
    });
  }

  function take(sample) {
    latest = sample;
    append(samples, sampleOf(sample.counters, sample.time));
    draw();
  }

  function update(current) {
    process = current;
    if (connection !== live.connections && process.state !== 'ended') {
      connection = live.connections;
      followCounters(process.pid, take);
      // The stream is silent about a failure, and this request tells why.
      get(`processes/${process.pid}/counters`, requests.signal).catch(error => {
        failure = error.message;
        if (!requests.signal.aborted) draw();
      });
    }
    draw();
  }

  const search = searchBox('Search counters', setting('q'), query => {
    remember('q', query);
    draw();
  });
  board.element.classList.add('perishable');
  return {
    element: h('div.stack', board.element, h('div.heading', search, summary,
      external('JSON', url(`processes/${first.pid}/counters`))), list),
    update,
    close() {
      requests.abort();
      followCounters();
      board.close();
    },
  };
}
