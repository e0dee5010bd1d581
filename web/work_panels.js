// The panels on how the search is going. Each gives nothing where it has nothing to say.
'use strict';

const listRow = (lead, text, aside) => el('li', lead, el('span.grows', text), aside && el('span.muted', aside));

const group = (title, rows) => rows.length > 0 && [el('h3', title), el('ul.rows', rows)];

function budgetPanel(campaign) {
  if (!campaign.nodes.length) return null;
  const {status, budget, cost} = campaign.state;
  const stat = (label, value, note, bar) =>
    el('div.stat', el('h3', label), el('b', value), ' ', el('span.muted', note), bar);
  const limited = (label, used, limit, text, shown = text(used)) =>
    stat(label, shown, limit && `of ${text(limit)}`, limit && meter([used / limit, 'focus']));
  const candidates = campaign.nodes.length - 1;
  const budgeted = campaign.nodes.filter((node) => node.outcome && !node.unbudgeted).length;
  const tokens = cost.input_tokens + cost.output_tokens;
  const stats = [
    stat(
      'Candidates',
      whole(candidates),
      budget.candidates &&
        (budgeted === candidates
          ? `of ${whole(budget.candidates)}`
          : `${whole(budgeted)} of ${whole(budget.candidates)} budgeted`),
      meter(
        ...campaign
          .countsByKind()
          .map(([kind, count]) => [count / candidates, kind === 'reverted' ? 'before' : KINDS[kind].colour]),
      ),
    ),
    limited('Time', status.seconds, budget.seconds, duration),
    budget.runs
      ? limited('Benchmark runs', status.runs - status.tried_runs, budget.runs, whole)
      : stat('Benchmark runs', whole(status.runs)),
    !cost.requests
      ? stat('Changes kept', whole(status.changes.length))
      : status.recorded_replies && !tokens
        ? stat('Model replies', whole(cost.requests), 'recorded')
        : budget.cost
          ? limited('Model cost', cost.known_usd, budget.cost, dollars, costText(cost))
          : stat('Model cost', costText(cost), tokens > 0 && `${shortNumbers.format(tokens)} tokens`),
  ];
  return [cardHead('The search'), el('div.stats', stats)];
}

function queuePanel(campaign) {
  const {
    queue: {tasks, evaluations, requests, prospects},
    status,
  } = campaign.state;
  const isRunning = status.state === 'running';
  const parts = present([
    group(
      'Waiting in the inbox',
      requests.map(({title}) => listRow(null, title)),
    ),
    group(
      'Agents’ tasks',
      (status.state === 'finished' ? [] : tasks).map((task) =>
        listRow(
          isRunning && el(`span.badge.${task.stage === 'proposed' ? '' : 'live'}`, capitalised(spaced(task.stage))),
          task.title,
          present([task.role, task.worker]).join(', '),
        ),
      ),
    ),
    group(
      'On the cluster',
      evaluations.map(({title, attempt}) => listRow(null, title, attempt > 1 && `attempt ${attempt}`)),
    ),
    prospects.length > 0 && [
      el('h3', 'Passed over in the last choice'),
      table(
        ['Action', '>Hoped for', '>Cost', '>Score'],
        prospects.map(({title, category, score}) => [
          [title, ' ', el('span.muted', category)],
          gainText(score.g),
          duration(score.c),
          score.h.toFixed(3),
        ]),
      ),
    ],
  ]);
  return (
    parts.length > 0 && [
      cardHead('Queue'),
      parts,
      !isRunning && caption(prose(`Nothing is running. ${campaign.command('run')} takes these up.`)),
    ]
  );
}

function constraintsPanel({state: {constraints, findings, status}}) {
  const parts = present([
    group(
      'Constraints',
      constraints.map(({text, evidence, by}, place) =>
        listRow(
          el('span.muted', `${place + 1}.`),
          text,
          by === 'user' ? 'from you' : ['from ', nodeLinks(evidence.slice(0, 8)), evidence.length > 8 && ', …'],
        ),
      ),
    ),
    group(
      'Your hints',
      status.hints.map((hint) => listRow(null, hint)),
    ),
    findings.length > 0 && [
      el('h3', 'The agents’ latest findings'),
      scrolling(
        'Findings',
        el(
          'ul.rows',
          [...findings]
            .reverse()
            .map(({author, text, evidence}) =>
              listRow(null, [prose(text), ' ', nodeLinks(evidence.slice(0, 8))], author),
            ),
        ),
      ),
    ],
  ]);
  return (
    parts.length > 0 && [
      cardHead(constraints.length + status.hints.length ? 'Constraints and hints' : 'Findings'),
      parts,
    ]
  );
}

function modelsPanel({state: {status, cost}}) {
  if (!cost.requests || (status.recorded_replies && !cost.input_tokens)) return null;
  const row = (name, bill) => [
    name,
    whole(bill.requests),
    whole(bill.input_tokens),
    whole(bill.cached_tokens),
    whole(bill.output_tokens),
    costText(bill),
  ];
  const roles = Object.entries(status.cost).map(([role, bill]) => row(capitalised(role), bill));
  return [
    cardHead('Models and agents'),
    table(
      ['Role', '>Requests', '>Tokens in', '>Cached', '>Tokens out', '>Cost'],
      roles.length > 1 ? [...roles, row('All', cost).map((text) => el('b', text))] : roles,
    ),
    status.recorded_replies && caption('The model’s replies were recorded; the measurements were live.'),
  ];
}

function eventsPanel({state: {events, at}}) {
  const isOld = events.some((event) => at - event.at > 20 * 3600);
  return (
    events.length > 0 && [
      cardHead('Recent events'),
      scrolling(
        'Recent events',
        el(
          'ul.rows',
          [...events]
            .reverse()
            .map((event) =>
              listRow(el('time', timeText(event.at, isOld)), [
                event.kind !== 'note' && [
                  el(`span.badge.${event.kind === 'warning' ? 'warn' : 'bad'}`, capitalised(event.kind)),
                  ' ',
                ],
                prose(event.text),
              ]),
            ),
        ),
      ),
    ]
  );
}
