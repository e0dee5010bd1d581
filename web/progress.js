// Puts each candidate on one scale, against the original. Nothing here touches the page.
//
// A candidate is measured only against its incumbent. Its place on this scale is that effect on top of the steps before
// it, and so is provisional; its interval is that of its own step alone.
'use strict';

// Steps add up on this scale: as logs of ratios, or as differences where a score can be zero or less.
function scaleFor(isDifference, goal) {
  const direction = goal === 'max' ? 1 : -1;
  if (!isDifference) {
    return {
      step: Math.log1p,
      shown: Math.expm1,
      between: (from, to) => (from > 0 && to > 0 ? direction * Math.log(to / from) : NaN),
    };
  }
  return {
    // A campaign whose score crosses zero has effects of both sorts.
    step: (value, effect, from) => (effect.isDifference ? value : direction * from * ((1 + value) ** direction - 1)),
    shown: (level) => level,
    between: (from, to) => direction * (to - from),
  };
}

function progressOf(campaign) {
  const {objective, status, cost, has_proof: hasProof} = campaign.state;
  const isDifference =
    objective.is_difference || campaign.nodes.some((node) => node.effect && node.effect.isDifference);
  const scale = scaleFor(isDifference, objective.goal);
  const progress = {isDifference, steps: [], others: [], screens: [], proof: null, onKernels: 0};
  const levels = [];
  const ownSteps = [];
  const spent = {seconds: 0, runs: 0, usd: 0, tokens: 0};

  for (const node of campaign.nodes) {
    const bill = campaign.bills.get(node.id) || {usd: 0, tokens: 0};
    spent.seconds = Math.max(spent.seconds, node.ended_at || 0);
    spent.runs += node.runs || 0;
    spent.usd += bill.usd;
    spent.tokens += bill.tokens;

    const {effect} = node;
    const base = levels[node.incumbent] || 0;
    const step = (value) => scale.step(value, effect, node.incumbent_value);
    const point = (level) => ({node: node.id, y: scale.shown(level), ...spent});
    const measured = () => ({
      ...point(levels[node.id]),
      low: scale.shown(base + step(effect.low)),
      high: scale.shown(base + step(effect.high)),
    });
    ownSteps[node.id] = (effect && step(effect.value)) || 0;
    levels[node.id] = base + ownSteps[node.id] - (ownSteps[node.withdraws] || 0);

    if (node.kernel) progress.onKernels += 1;
    else if (node.outcome === 'kept') progress.steps.push(effect ? measured() : point(levels[node.id]));
    else if (effect) progress.others.push(measured());
    else if (node.kind === 'screened') progress.screens.push(point(scale.between(objective.original, node.value)));
  }
  progress.screens = progress.screens.filter(({y}) => Number.isFinite(y));
  progress.end = {
    seconds: Math.max(spent.seconds, status.seconds + campaign.state.tried_seconds),
    runs: Math.max(spent.runs, status.runs),
    usd: cost.known_usd,
    tokens: cost.input_tokens + cost.output_tokens,
  };
  const effect = hasProof && effectOf(status);
  if (effect) {
    const [y, low, high] = [effect.value, effect.low, effect.high].map((value) =>
      scale.shown(scale.step(value, effect, status.before[objective.metric])),
    );
    progress.proof = {y, low, high, effect, ...progress.end};
  }
  return progress;
}

// At most one point for each cell of a grid about as fine as the dots are large.
function thinned(points) {
  if (points.length <= 400) return points;
  const cells = (key, count) => {
    const least = points.reduce((sofar, point) => Math.min(sofar, point[key]), Infinity);
    const most = points.reduce((sofar, point) => Math.max(sofar, point[key]), -Infinity);
    return (point) => Math.round((count * (point[key] - least)) / (most - least || 1));
  };
  const [column, row] = [cells('x', 100), cells('y', 36)];
  return [...new Map(points.map((point) => [column(point) * 64 + row(point), point])).values()];
}
