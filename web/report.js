// A stored report: what happened and where, beside the facts and the other reports of that bug.

import {get, url} from './api.js';
import {newBoard} from './chart.js';
import {fill, h, joined, known, patch} from './dom.js';
import {captureSummary, findings, lockSummary} from './findings.js';
import {live} from './live.js';
import {appendix, figures, lastMinute, whereabouts} from './remains.js';
import {crashLink, processLink} from './route.js';
import {threadDetails, threadList} from './threads.js';
import {amount, moment, plural, span} from './units.js';
import {badge, button, empty, external, facts, loading, sentence} from './widgets.js';
import {causeTitle, isSnapshot, runtimeName, senderName, serviceName, whereText} from './words.js';

const MESSAGE_LINES = 200;

const panel = (title, ...content) => h('section.card.panel', h('h2', title), content);
const listed = () => live.crashes ? live.crashes.crashes : [];

// The crashed thread, or the main one after a kill.
const leadThread = report => isSnapshot(report) ? undefined
  : report.threads.find(({crashed}) => crashed) || report.threads.find(({main}) => main);

function messages({exception_type: type, message, inner = []}) {
  const block = (title, text = '') => {
    const lines = text.split(/\r?\n/);
    return h('div', title && h('b', title), lines.slice(0, MESSAGE_LINES).map(line => h('p', line)),
      lines.length > MESSAGE_LINES && h('p.muted', 'The JSON has the rest.'));
  };
  return (Boolean(message) || inner.length > 0) && h('div.card.message.mono', {tabindex: 0},
    block(type, message),
    inner.map(one => block(`Caused by ${one.exception_type || 'an exception'}`, one.message)));
}

function about(report) {
  const {process, cause} = report, ms = Date.parse(report.time) - Date.parse(process.start_time);
  const mono = text => text && h('span.mono', text);
  return facts([
    ['When', report.time && moment(Date.parse(report.time))],
    ['Ran for', ms >= 0 && (ms < 60000 ? amount(ms * 1e6, 'ns') : span(ms))],
    ['Runtime', runtimeName(process)],
    ['Program', process.exe],
    ['Pid', joined(' ', process.pid,
      known(process.ns_pid) && `(${process.ns_pid} in its container)`)],
    ['Container', mono(process.container_id && process.container_id.slice(0, 12))],
    ['Pod', process.pod && joined('/', process.namespace, process.pod)],
    ['Image', process.image],
    ['Unit', !process.container_id && process.unit],
    ['Host', report.host],
    ['Signal', joined(', ', cause.signal, cause.code)],
    ['Sent by', cause.sender && senderName(cause.sender)],
    ['Exit status', process.exit_status],
    ['Crash handler', cause.handler && 'did not end in time'],
    ['Locks', lockSummary(report)],
    ['Report', mono(report.id)],
    ['Fingerprint', mono(report.fingerprint)],
  ]);
}

function heading(report) {
  const route = `crashes/${report.id}`, {pid, start_time: start} = report.process;
  const where = whereText(listed().find(({id}) => id === report.id) || report);
  // The two start times may be rounded differently.
  const watched = (live.processes || []).some(process => process.crash === report.id ||
    (process.pid === pid && Math.abs(Date.parse(process.start_time) - Date.parse(start)) < 50));

  return [
    h('div.grow',
      h('p.muted.clip', h('a', {href: '#/crashes'}, 'Crashes'), ' / ', serviceName(report.process)),
      h('div.title', h('h1', causeTitle(report.cause)),
        report.complete === false && badge('incomplete', 'warn')),
      where && h('p.mono', where)),
    h('div.buttons', watched && h('a.button', {href: processLink(pid)}, 'Charts'),
      external('Text', url(route, 'format=text')), external('JSON', url(route))),
  ];
}

function occurrences({id, fingerprint}) {
  const same = listed().filter(crash => fingerprint && crash.fingerprint === fingerprint);
  const partial = same.length > 0 && live.crashes.total > listed().length;
  return same.length > 0 && panel(
    same.length > 1 || partial ? `Seen ${partial ? 'at least ' : ''}${plural(same.length, 'time')}`
      : 'Seen once',
    h('nav.occurrences', {'aria-label': 'Reports with this fingerprint'}, same.map(crash =>
      h('a', {href: crashLink(crash.id), 'aria-current': crash.id === id && 'page'},
        moment(Date.parse(crash.time)), h('span.muted', `pid ${crash.process.pid}`)))));
}

export function reportView(id) {
  const element = h('div.stack', {id: 'report'}), head = h('div.heading'), others = h('div');
  const board = newBoard(), requests = new AbortController();
  let report, history;

  function update() {
    if (!report) return;
    patch(head, heading(report));
    patch(others, occurrences(report));
    if (history) board.show(...history);
  }

  function show() {
    const lead = leadThread(report), kept = figures(report);
    history = lastMinute(report);
    fill(element, head, h('div.report',
      h('div.stack', messages(report.cause), findings(report),
        lead && h('section.card.lead-thread',
          h('h2.clip', {title: lead.name}, lead.crashed ? 'Crashed thread ' : 'Main thread ',
            h('span.thread-name', lead.name)),
          threadDetails(report, [lead])),
        board.element, threadList(report, lead), appendix(report, lead)),
      h('aside.stack',
        report.oom && panel('Where the memory went', whereabouts(report.oom)),
        panel('Details', about(report), h('p.account', captureSummary(report))), others,
        kept.children.length > 0 &&
          panel(isSnapshot(report) ? 'At the time' : 'At the end', kept))));
    update();
  }

  function load() {
    fill(element, loading('Reading the report…'));
    get(`crashes/${encodeURIComponent(id)}`, requests.signal).then(loaded => {
      report = {id, ...loaded};
      show();
    }).catch(error => fill(element, empty('alert', 'This report cannot be shown',
      sentence(error.message), h('br'), button('Try again', load))));
  }

  load();
  return {
    element,
    title: () => report ? `${serviceName(report.process)}: ${causeTitle(report.cause)}` : 'Report',
    update,
    close() {
      requests.abort();
      board.close();
    },
  };
}
