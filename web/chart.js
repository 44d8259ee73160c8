// Cards with figures above a plot. The cards of one board share their samples, their span of time
// and a cursor, which the pointer or the arrow keys move.
//
// A chart is {title, hint, figures, action}. A figure is {key, read, unit, label}, and may have
//   draw    area, line, dashes, bars or dots, with a `colour` of theme.css; else it is only text
//   format  in place of amount()
//   peak    a label; away from the cursor, the highest value in view is shown under it

import {h, known, patch} from './dom.js';
import {newPlot} from './plot.js';
import {GAP_MS} from './series.js';
import {amount, clock} from './units.js';
import {sentence} from './widgets.js';

function rowsOf({samples, range, gapMs = GAP_MS}, series) {
  const rows = [];
  samples.forEach(({t}, i) => {
    if (t < range[0] || t > range[1]) return;
    if (i && t - samples[i - 1].t > gapMs) rows.push([t - 1, ...series.map(() => null)]);
    rows.push([t, ...series.map(figure => figure.read(samples, i))]);
  });
  return rows;
}

function readout(figure, data, cursor) {
  const {samples, range, gapMs = GAP_MS} = data;
  const newest = samples.length - 1;
  let {label} = figure, value = null;

  if (known(cursor)) {
    value = figure.read(samples, samples.findIndex(({t}) => t === cursor));
  } else if (figure.peak) {
    const values = rowsOf(data, [figure]).map(row => row[1]).filter(known);
    [label, value] = [figure.peak, values.length ? Math.max(...values) : null];
  } else if (newest >= 0 && range[1] - samples[newest].t <= 2 * gapMs) {
    value = figure.read(samples, newest);
  }
  return h('span.readout', figure.draw && h('i.swatch', {class: figure.colour}),
    h('b', value === null ? '–' : (figure.format || amount)(value, figure.unit)), ' ', label);
}

function newCard(chart, moveCursor) {
  const head = h('div.chart-head'), readouts = h('div.readouts'), foot = h('div.chart-foot');
  const canvas = h('div.canvas'), line = h('div.cursor');
  const frame = h('div.plot', {tabindex: 0, role: 'img', 'aria-label': `Chart: ${chart.title}`},
    canvas, line);
  const element = h('section.card.chart', {'data-chart': chart.title}, head, readouts, frame, foot);
  const plot = newPlot(canvas);
  let figures = [];

  frame.onpointermove = event =>
    moveCursor({to: plot.timeAt(event.clientX - frame.getBoundingClientRect().left)});
  frame.onpointerleave = frame.onblur = () => moveCursor({});
  frame.onkeydown = ({key, shiftKey}) => {
    const by = {ArrowLeft: -1, ArrowRight: 1}[key];
    if (by || key === 'Escape') moveCursor({by: by && by * (shiftKey ? 10 : 1)});
  };

  function draw(data) {
    const {samples, unavailable = {}, waiting = 'No samples yet'} = data;
    figures = chart.figures.filter(({key}) => samples.some(({values}) => known(values[key])));
    const series = figures.filter(figure => figure.draw);
    const lacking = chart.figures.filter(figure => figure.draw && unavailable[figure.key]);
    const reasons = [...new Set(lacking.map(({key}) => sentence(unavailable[key])))];

    frame.hidden = !series.length;
    element.classList.toggle('missing', !series.length && reasons.length > 0);
    patch(foot, series.length ? reasons.map(reason => h('p', reason))
      : [h('strong', reasons.length ? 'Not available' : waiting), h('p', reasons[0])]);
    if (series.length) plot.draw(rowsOf(data, series), series, series[0].unit, data.range);
  }

  function point(data, cursor) {
    line.hidden = frame.hidden || !known(cursor);
    if (!line.hidden) line.style.left = `${plot.placeOf(cursor)}px`;
    patch(head, h('h2.clip', {title: chart.title}, chart.title),
      h('span.muted.clip', line.hidden ? chart.hint : `${clock(cursor)} UTC`), chart.action);
    patch(readouts, figures.map(figure => readout(figure, data, cursor)));
  }

  return {element, draw, point, close: plot.close};
}

export function newBoard() {
  const element = h('div.board'), cards = new Map();
  let data, cursor;

  function moveCursor({to, by}) {
    const times = data.samples.map(({t}) => t).filter(t => t >= data.range[0]);
    const at = times.includes(cursor) ? times.indexOf(cursor) : times.length;

    if (by) cursor = times[Math.max(0, Math.min(times.length - 1, at + by))];
    else cursor = known(to) ? times.sort((a, b) => Math.abs(a - to) - Math.abs(b - to))[0] : to;
    cards.forEach(card => card.point(data, cursor));
  }

  // `shown` is {samples, range: [from, to]}, and perhaps {unavailable, waiting, gapMs}.
  function show(charts, shown) {
    data = shown;
    if (cursor < data.range[0]) cursor = undefined;
    for (const [title, card] of cards) {
      if (charts.some(chart => chart.title === title)) continue;
      card.close();
      card.element.remove();
      cards.delete(title);
    }
    for (const chart of charts.filter(({title}) => !cards.has(title))) {
      cards.set(chart.title, newCard(chart, moveCursor));
      element.append(cards.get(chart.title).element);
    }
    cards.forEach(card => {
      card.draw(data);
      card.point(data, cursor);
    });
  }

  return {element, show, close: () => cards.forEach(card => card.close())};
}

// From the first sample to `end`, but at least a minute.
export const wholeRange = (samples, end) =>
  [Math.min(end - 60000, samples.length ? samples[0].t : end), end];
