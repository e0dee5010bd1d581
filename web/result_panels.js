// The panels that explain the result. Each gives nothing where it has nothing to say.
'use strict';

const MOST_FUNCTIONS = 10;

function claimsPanel({state: {status, has_proof: hasProof}}) {
  return (
    status.changes.length > 0 && [
      cardHead('Claims'),
      claimsTable(status.claims),
      !hasProof && caption('These are what was seen as each change was kept. The closing proof examines the whole.'),
    ]
  );
}

function profilePanel(campaign) {
  const {profiles, status} = campaign.state;
  if (!profiles.length) return null;
  const shares = profiles.map(
    ({bottlenecks}) => new Map([...bottlenecks].reverse().map(({name, share}) => [name, share])),
  );
  const largest = (name) => Math.max(...shares.map((share) => share.get(name) || 0));
  const names = [...new Set(profiles.flatMap(({bottlenecks}) => bottlenecks.map(({name}) => name)))]
    .sort((a, b) => largest(b) - largest(a))
    .slice(0, MOST_FUNCTIONS);
  const colourOf = ({node}) => (node === 0 ? 'before' : 'kept');
  const nameOf = ({node}) =>
    node === 0 ? 'Original' : node === status.best ? 'Best version' : `At #${node}, the last profiled`;
  const latest = profiles[profiles.length - 1];
  const bars = (name) =>
    profiles.map((profile, place) => {
      const share = shares[place].get(name) || 0;
      return [
        meter([share / largest(names[0]), colourOf(profile)]),
        el(
          `span.number.${profile === latest ? '' : 'muted'}`,
          el('span.unseen', `${nameOf(profile)}: `),
          share ? percent(share) : '–',
        ),
      ];
    });
  return [
    cardHead(
      profiles.length > 1 ? 'Profile before and after' : 'Profile',
      el('div.legend', legendItems(profiles.map((profile) => [nameOf(profile), swatch(colourOf(profile))]))),
    ),
    el(
      'div.profile',
      table(
        ['Function', 'Share of self time'],
        names.map((name) => [el('div.mono.cut', {title: name}, name), el('div.bars', bars(name))]),
      ),
    ),
    caption(
      `From ${latest.source}. `,
      profiles.length > 1 && 'Each share is of its own run, so it can grow as the rest gets faster. ',
      latest.diagnosis,
    ),
  ];
}

function metricsPanel({state: {status, objective, main_metrics: main}}) {
  const others = Object.fromEntries(Object.entries(status.after).filter(([name]) => !isNumber(main[name])));
  const of = (metrics) =>
    metricsTable(['Original', 'Best version'], status.before, metrics, objective.metric, status.units);
  return (
    Object.keys(main).length > 0 && [
      cardHead('Metrics'),
      scrolling(
        'Metrics',
        of(main),
        Object.keys(others).length > 0 &&
          el('details', el('summary.caption', countOf(Object.keys(others).length, 'other metric')), of(others)),
      ),
      caption('Medians of the closing proof’s runs.'),
    ]
  );
}
