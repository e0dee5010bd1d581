// What each tab of a node's details holds. `node` is what `arbor show --json` prints, with a few more fields.
'use strict';

const MOST_DIFF_LINES = 4000;
const RIVALS = ['Best before it', 'Candidate'];

const titled = (title, ...content) => present(content).length > 0 && [el('h4', title), content];

function facts(pairs) {
  return el(
    'dl.facts',
    pairs.filter(([, value]) => value).map(([name, value]) => [el('dt', name), el('dd', value)]),
  );
}

function overviewTab(node, campaign) {
  const effect = effectOf(node);
  const {roofline} = node;
  const claims = node.claims.filter(({name}) => node.shown_claims.includes(name));
  const settings = node.settings.filter(({id}) => node.changed_settings.includes(id)).flatMap(({use}) => use);
  const change = [...Object.entries(node.changed_knobs).map(([name, value]) => `${name}=${value}`), ...settings];
  return [
    effect && figure(effect, toneOf(effect)),
    effect &&
      el(
        'p.muted',
        'Against ',
        nodeLink(node.incumbent),
        `, on ${countOf(effect.pairs, effect.method === 'lockstep' ? 'lockstep pair' : 'pair')}`,
        node.kernel && ` of the micro-benchmark of ${node.kernel}`,
        '.',
      ),
    titled('Verdict', el('p', prose(sentence(node.reason || 'It has none yet')))),
    titled('Claims', claims.length > 0 && claimsTable(claims)),
    titled('Diagnosis', node.diagnosis && el('p', prose(node.diagnosis))),
    titled(
      'Notes',
      node.notes.map((note) => el('p', prose(sentence(note)))),
    ),
    titled('Knobs and settings', change.length > 0 && el('pre.block', change.join('\n'))),
    titled('Its author’s account, which is no evidence', node.summary && el('p', node.summary)),
    titled(
      'Roofline',
      roofline && [
        el(
          'p',
          `${capitalised(roofline.bound)}-bound, at ${percent(roofline.share)} of the roofline (from ${roofline.source}).`,
        ),
        meter([roofline.share, 'focus']),
        roofline.details.length > 0 && el('pre.block', roofline.details.join('\n')),
      ],
    ),
    titled(
      'Lineage',
      facts([
        ['On top of', node.parent !== null && nodeLink(node.parent)],
        ['Compared with', node.incumbent !== node.parent && nodeLink(node.incumbent)],
        ['Made from', node.sources.length > 0 && nodeLinks(node.sources)],
        ...expansionFacts(node.expansion),
        ['Category', node.category],
        ['Aimed at', node.target && el('span.mono', node.target)],
        [
          'Took',
          node.outcome && `${countOf(node.runs, 'run')}${node.seconds > 0 ? ` in ${duration(node.seconds)}` : ''}`,
        ],
        [
          'Model cost',
          node.cost.input_tokens + node.cost.known_usd > 0 &&
            `${costText(node.cost)}, in ${countOf(node.cost.requests, 'request')}`,
        ],
        ['In a terminal', prose(campaign.command(`show ${node.id}`))],
      ]),
    ),
  ];
}

function expansionFacts(expansion) {
  if (!expansion) return [];
  const recalled = [...expansion.trajectory, ...expansion.siblings];
  return [
    [
      'Expansion',
      [`${expansion.number}, a ${expansion.move}`, isNumber(expansion.mate) && [' with ', nodeLink(expansion.mate)]],
    ],
    ['Memory', [spaced(expansion.memory), recalled.length > 0 && [': ', nodeLinks(recalled)]]],
    [
      'Parent chosen for',
      expansion.value > 0 && `value ${expansion.value.toFixed(3)}, bonus ${expansion.bonus.toFixed(3)}`,
    ],
  ];
}

function diffTab(node, campaign) {
  const lines = diffLines(node.diff);
  const isCut = lines.length > MOST_DIFF_LINES || /^\[\.\.\. \d+ bytes left out/m.test(node.diff);
  return [
    isCut ? notice('', 'Shortened.', `${campaign.command(`show ${node.id}`)} prints all of it`) : el('p', diffSize(lines)),
    diffBlock(lines.slice(0, MOST_DIFF_LINES)),
  ];
}

function samplesTab(node) {
  const {units} = node;
  const value = (metrics) => metricText(node.metric, metrics[node.metric], units);
  const hasLockstep = node.evidence.some((pair) => pair.lockstep);
  return [
    node.evidence.length > 0 && [
      el(
        'div.legend',
        legendItems([
          [RIVALS[0], {...KINDS.kept, colour: 'before'}],
          [RIVALS[1], {...KINDS.kept, colour: 'focus'}],
          hasLockstep && ['In lockstep', {path: KINDS.leads.path, colour: 'muted'}],
        ]),
      ),
      chartBox(`${node.metric} in each pair of runs. The table below has the figures.`),
      hasLockstep && caption('In lockstep the two take turns in short slices, so that both meet the same noise.'),
    ],
    titled(
      'Medians of the plain runs',
      Object.keys(node.metrics).length > 0 &&
        metricsTable(RIVALS, node.incumbent_metrics, node.metrics, node.metric, units),
    ),
    titled(
      `${countOf(node.pairs_taken, 'pair')}, in ${node.metric}${node.pairs_taken > node.evidence.length ? `; the first ${node.evidence.length}` : ''}`,
      node.evidence.length > 0 &&
        table(
          ['Seed', 'Method', `>${RIVALS[0]}`, `>${RIVALS[1]}`],
          node.evidence.map((pair) => [
            el('span.mono', String(pair.seed)),
            pair.lockstep ? 'lockstep' : 'plain',
            value(pair.incumbent),
            value(pair.candidate),
          ]),
        ),
    ),
  ];
}

function drawSamples(canvas, node) {
  const text = (value) => metricText(node.metric, value, node.units);
  const side = (name, colour) =>
    dots(
      node.evidence.map((pair, place) => {
        const both = [pair.incumbent[node.metric], pair.candidate[node.metric]];
        return {
          x: place + 1,
          y: pair[name][node.metric],
          tip: () => both.map((value, index) => `${RIVALS[index]}: ${text(value)}`),
        };
      }),
      theme.value(colour),
      {pointStyle: node.evidence.map((pair) => (pair.lockstep ? 'triangle' : 'circle')), pointRadius: 4},
    );
  drawChart(
    canvas,
    [side('candidate', 'focus'), side('incumbent', 'before')],
    {
      title: 'Pair',
      text: whole,
      min: 0.5,
      max: node.evidence.length + 0.5,
      ticks: {precision: 0, includeBounds: false},
    },
    {text, grace: '10%'},
  );
}

function scoreTab({score}) {
  const terms = [
    ['g', 'The gain that was hoped for', percent(score.g)],
    ['c', 'The time that it was expected to take', duration(score.c)],
    ['g / c', 'As a share of the best on offer', score.yield.toFixed(2)],
    ['r_acc', 'The risk of wrong answers', percent(score.r_acc, 0)],
    ['r_crash', 'The risk of a crash', percent(score.r_crash, 0)],
    ['m_gap', 'Urgency: how far off the target was', score.m_gap.toFixed(2)],
    ['bonus', 'For a category that was seldom tried', score.bonus.toFixed(3)],
    ['h', el('b', 'Its score'), el('b', score.h.toFixed(3))],
  ];
  return [
    el('p.muted', 'Why it was chosen. These were expectations, not measurements.'),
    el('pre.block', 'h = g/c · (1 − r_acc) · (1 − r_crash) · m_gap + bonus'),
    table(
      ['Term', 'Meaning', '>Value'],
      terms.map(([term, ...rest]) => [el('span.mono', term), ...rest]),
    ),
  ];
}

// A call's arguments are JSON, in which code is hard to read.
function argumentsText(text) {
  try {
    return Object.entries(JSON.parse(text))
      .map(([name, value]) =>
        typeof value === 'string'
          ? `${name}:${value.includes('\n') ? '\n' : ' '}${value}`
          : `${name}: ${JSON.stringify(value)}`,
      )
      .join('\n');
  } catch (malformed) {
    return text;
  }
}

function transcriptTab(task) {
  const speakers = {system: 'System', arbor: 'Arbor', model: capitalised(task.role)};
  const message = ({from, text, calls, results}) =>
    el(
      'details.message',
      {open: from === 'model' && ''},
      el(
        'summary',
        el('b', speakers[from]),
        el(
          'span.muted',
          calls.length
            ? calls.map(({name}) => name).join(', ')
            : (text || results.map((result) => result.text).join(' ')).slice(0, 120),
        ),
      ),
      text && el('pre', text),
      calls.map((call) => el('pre', el('b', `→ ${call.name}\n`), argumentsText(call.arguments))),
      results.map((result) => el(`pre.${result.is_error ? 'bad' : ''}`, `← ${result.text}`)),
    );
  return [
    facts([
      ['Task', `${task.id}: ${task.title}`],
      ['Worker', task.worker],
      ['Outcome', task.outcome],
    ]),
    task.messages.length ? task.messages.map(message) : el('p.muted', 'No message of this task was stored.'),
  ];
}

// A tab with `task` is made from the node's task, which is fetched only when it is opened.
const NODE_TABS = [
  {key: 'overview', label: 'Overview', has: () => true, parts: overviewTab},
  {key: 'diff', label: 'Diff', has: (node) => node.diff, parts: diffTab},
  {
    key: 'samples',
    label: 'Samples',
    has: (node) => node.evidence.length || Object.keys(node.metrics).length,
    parts: samplesTab,
    draw: drawSamples,
  },
  {
    key: 'frontier',
    label: 'Frontier',
    has: (node) => node.frontier.length,
    parts: (node) => [frontierLegend(RIVALS), frontierParts(node.frontier)],
    draw: (canvas, node) => drawFrontier(canvas, node.frontier, RIVALS),
  },
  {key: 'score', label: 'Score', has: (node) => node.score, parts: scoreTab},
  {
    key: 'log',
    label: 'Log',
    has: (node) => node.log,
    parts: (node) => titled('The end of its output', el('pre.block', node.log)),
  },
  {key: 'transcript', label: 'Transcript', has: (node) => node.task, parts: transcriptTab, task: true},
];
