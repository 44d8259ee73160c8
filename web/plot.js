// Draws series with dygraphs. That writes its labels as markup, so it is given only numbers.

import {brief, clock} from './units.js';

const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600];
const TICK_PIXELS = 60;

// Its legend sets a style attribute, which the content security policy forbids.
Dygraph.PLUGINS = [Dygraph.Plugins.Axes, Dygraph.Plugins.Grid];

function timeTicks(from, to, pixels) {
  const wanted = (to - from) * TICK_PIXELS / pixels, margin = wanted / 3;
  const step = 1000 * (TIME_STEPS_S.find(s => s * 1000 >= wanted) || 600), ticks = [];
  for (let t = Math.ceil(from / step) * step; t < to - margin; t += step)
    ticks.push({v: t, label: clock(t).slice(0, step < 60000 ? 8 : 5)});
  return ticks;
}

// Round values from zero, or below, to above the highest.
function valueTicks(values, unit) {
  const low = Math.min(0, ...values), high = Math.max(0, ...values);
  const rough = (high - low) * 1.05 / 4 || (unit === 'ns' ? 1e6 : 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const round = unit === 'bytes' ? 2 ** Math.ceil(Math.log2(rough))
    : power * [1, 2, 5, 10].find(factor => factor * power >= rough);
  const step = values.every(Number.isInteger) ? Math.max(1, round) : round, ticks = [];
  for (let i = Math.floor(low / step); i <= Math.floor(high / step) + 1; i++)
    ticks.push({v: i * step || 0, label: brief(i * step || 0, unit)});
  return ticks;
}

function drawBars({drawingContext: context, points, dygraph, color}) {
  const floor = dygraph.toDomYCoord(0);
  const width = Math.max(1, 0.7 * (dygraph.toDomXCoord(1000) - dygraph.toDomXCoord(0)));
  context.fillStyle = color;
  for (const {canvasx, canvasy, yval} of points)
    // A zero is a thin line, to tell it from a gap.
    if (yval !== null)
      context.fillRect(canvasx - width, floor, width, Math.min(-1, canvasy - floor));
}

function seriesOptions({draw, colour}, css, dense) {
  return {
    color: css(colour),
    fillGraph: draw === 'area',
    strokePattern: draw === 'dashes' ? [4, 3] : null,
    strokeWidth: draw === 'dots' ? 0 : dense ? 1 : 1.5,
    drawPoints: draw === 'dots',
    pointSize: draw === 'dots' ? 2.5 : 1.5,
    ...draw === 'bars' && {plotter: drawBars},
  };
}

export function newPlot(element) {
  let graph, drawn;
  const observer = new ResizeObserver(() => graph && graph.resize());
  observer.observe(element);

  // Each row is a time and a value or null for each series.
  function draw(rows, series, unit, [from, to]) {
    const style = getComputedStyle(element);
    const css = name => style.getPropertyValue(`--${name}`).trim();
    const ticks = valueTicks(rows.flatMap(row => row.slice(1)).filter(v => v !== null), unit);
    const labels = series.map((_, i) => `series ${i}`);
    const file = rows.length ? rows : [[to, ...series.map(() => null)]];
    const options = {
      labels: ['time', ...labels],
      series: Object.fromEntries(series.map((one, i) =>
        [labels[i], seriesOptions(one, css, rows.length > element.clientWidth)])),
      dateWindow: [from, to],
      valueRange: [ticks[0].v, ticks[ticks.length - 1].v],
      axes: {
        x: {ticker: timeTicks, drawGrid: false, axisLabelWidth: 60, axisLineColor: css('line')},
        y: {ticker: () => ticks, axisLabelWidth: 56, axisLineColor: 'transparent'},
      },
      axisLabelFontSize: 11,
      gridLineColor: css('line'),
      gridLineWidth: 1,
      fillAlpha: 0.14,
      rightGap: 2,
      xAxisHeight: 20,
      yRangePad: 6,
      interactionModel: {},
    };

    // dygraphs does not follow a change in the kinds of its series.
    const kinds = series.map(one => one.draw).join();
    if (graph && kinds === drawn) {
      graph.updateOptions({...options, file});
    } else {
      if (graph) graph.destroy();
      graph = new Dygraph(element, file, options);
    }
    drawn = kinds;
  }

  return {
    draw,
    timeAt: x => graph.toDataXCoord(x),
    placeOf: t => graph.toDomXCoord(t),
    close() {
      observer.disconnect();
      if (graph) graph.destroy();
      graph = undefined;
    },
  };
}
