// A thread dump of a running process, taken when the tab opens and on a click.

import {get, url} from './api.js';
import {fill, h, joined, patch} from './dom.js';
import {captureSummary, findings, lockSummary} from './findings.js';
import {threadList} from './threads.js';
import {moment} from './units.js';
import {button, empty, external, loading, notice, sentence} from './widgets.js';

function save(report) {
  const href = URL.createObjectURL(new Blob([JSON.stringify(report)], {type: 'application/json'}));
  h('a', {href, download: `threads-${report.process.pid}.json`}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export function dumpTab(first) {
  const tools = h('div.stack'), body = h('div.stack', {id: 'dump'});
  const route = `processes/${first.pid}/threads`, requests = new AbortController();
  let ended = first.state === 'ended', busy = false, report, failure;

  function draw() {
    patch(tools, report && [
      h('div.heading',
        h('div.grow', h('h2', `Taken ${moment(Date.parse(report.time))}`),
          h('p.muted', joined(' ', captureSummary(report),
            report.locks && `Locks: ${sentence(lockSummary(report))}`))),
        h('div.buttons',
          button(busy ? 'Reading…' : 'Take another', take,
            {class: 'primary', disabled: ended && ''}),
          !ended && external('Text', url(route, 'format=text'), 'A new dump, as plain text'),
          button('Save JSON', () => save(report)))),
      failure && notice('bad', `The new dump failed: ${sentence(failure)}`),
    ]);
    if (report) return;
    patch(body, busy ? loading('Reading the threads; the process keeps running…')
      : ended ? empty('pulse', 'No threads', 'A dump can be taken only while the process runs.')
        : empty('alert', 'The thread dump failed', sentence(failure), h('br'),
          button('Try again', take)));
  }

  async function take() {
    if (busy) return;
    [busy, failure] = [true, undefined];
    draw();
    try {
      report = await get(route, requests.signal);
      fill(body, findings(report), threadList(report));
    } catch (error) {
      failure = error.message;
    }
    busy = false;
    draw();
  }

  if (!ended) take();
  return {
    element: h('div.stack', tools, body),
    update(process) {
      ended = process.state === 'ended';
      draw();
    },
    close: () => requests.abort(),
  };
}
