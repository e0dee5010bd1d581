// Gain over time and over cost.
'use strict';

const MOST_INTERVALS = 120; // of candidates that were not kept; more would hide one another

function timeAxis(seconds) {
  const [size, unit] = seconds > 10800 ? [3600, 'h'] : seconds > 180 ? [60, 'min'] : [1, 's'];
  return {x: (point) => point.seconds / size, text: (value) => `${significant(value)} ${unit}`};
}

// Dollars where every price is known, else tokens; runs where no candidate has cost either.
function costAxis({state: {cost}, bills}) {
  const isCharged = [...bills.values()].some(({usd, tokens}) => usd + tokens > 0);
  const count = (value) => shortNumbers.format(value);
  if (isCharged && cost.cost_usd > 0) {
    return {x: (point) => point.usd, text: (value) => `$${significant(value)}`, note: 'Dollars for models and agents'};
  }
  if (isCharged && cost.input_tokens + cost.output_tokens > 0) {
    return {
      x: (point) => point.tokens,
      text: count,
      note: `Tokens in and out, as ${cost.cost_usd === 0 ? 'they were free' : 'a price is unknown'}`,
    };
  }
  return {x: (point) => point.runs, text: count, note: 'Runs of the benchmark', isRuns: true};
}

function tipOfPoint(point, campaign, isDifference) {
  if (point.effect) return ['The closing proof', `${effectText(point.effect)} against the original`];
  const node = campaign.nodes[point.node];
  return [
    `#${node.id} ${node.title.length > 50 ? `${node.title.slice(0, 50)}…` : node.title}`,
    node.effect ? `${outcomeText(node)}: ${effectText(node.effect)} against #${node.incumbent}` : outcomeText(node),
    node.id > 0 && `Provisionally ${gainText(point.y, isDifference)} against the original`,
  ];
}

// It holds every point, and the whole intervals of the `chief` ones.
function rangeOf(datasets, chief) {
  const values = [
    ...datasets.flatMap(({data}) => data.map(({y}) => y)),
    ...chief.flatMap(({low, high}) => [low, high]),
  ].filter(Number.isFinite);
  const least = values.reduce((a, b) => Math.min(a, b), 0);
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  const margin = 0.06 * (most - least) || 0.01;
  return {min: least - margin, max: most + margin};
}

function drawGain(card, campaign, progress, {x, text}) {
  const {isDifference, steps, proof, end} = progress;
  const placed = (points) =>
    points.map((point) => ({...point, x: x(point), tip: () => tipOfPoint(point, campaign, isDifference)}));
  const [kept, grey, violet, ink] = ['kept', 'before', 'screened', 'text'].map((name) => theme.value(name));
  const last = steps[steps.length - 1];
  const datasets = [
    dots(placed(proof ? [proof] : []), ink, {
      pointStyle: 'rectRot',
      pointRadius: 6,
      pointHoverRadius: 7,
      intervalColour: ink,
    }),
    dots(thinned(placed(steps)), kept, {pointRadius: steps.length > 60 ? 2 : 4, intervalColour: kept}),
    dots([...placed(steps), {x: x(end), y: last.y}], kept, {
      showLine: true,
      stepped: true,
      pointRadius: 0,
      pointHitRadius: 0,
      pointHoverRadius: 0,
      borderWidth: 1.75,
      borderDash: [5, 3],
      fill: 'origin',
      backgroundColor: `${kept}14`,
    }),
    dots(thinned(placed(progress.others)), grey, {
      pointRadius: progress.others.length > 400 ? 2 : 3,
      backgroundColor: theme.value('card'),
      intervalColour: progress.others.length <= MOST_INTERVALS && `${grey}90`,
    }),
    dots(thinned(placed(progress.screens)), `${violet}80`, {pointRadius: 1.75, borderWidth: 0}),
  ];

  const canvas = card.querySelector('canvas');
  drawChart(
    canvas,
    datasets,
    {text, min: 0, max: x(end) * 1.03 || 1, ticks: {includeBounds: false}},
    {
      text: (value) => (value === 0 ? '0' : isDifference ? gainText(value, true) : `${gainText(100 * value, true)}%`),
      ...rangeOf(datasets, present([steps, proof])),
      ticks: {includeBounds: false},
    },
  );
  canvas.setAttribute(
    'aria-label',
    `${countOf(steps.length - 1, 'kept step')}, provisionally ${gainText(last.y, isDifference)} ` +
      `by ${text(x(last))}.${proof ? ` The closing proof: ${effectText(proof.effect)}.` : ''} The list of nodes has each figure.`,
  );
  fill(
    card.querySelector('.legend'),
    legendItems([
      ['Kept (provisional)', KINDS.kept],
      progress.others.length > 0 && ['Not kept', KINDS.reverted],
      progress.screens.length > 0 && ['Screened', KINDS.screened],
      proof && ['Closing proof', {...KINDS.rejected, colour: 'text'}],
    ]),
  );
}

function showGainCharts(campaign, progress) {
  byId('progress').hidden = progress.steps.length + progress.others.length + progress.screens.length < 2;
  if (byId('progress').hidden) return;
  const cost = costAxis(campaign);
  drawGain(byId('by-time'), campaign, progress, timeAxis(progress.end.seconds));
  drawGain(byId('by-cost'), campaign, progress, cost);
  fill(
    byId('by-time').querySelector('.caption'),
    `The line ${progress.isDifference ? `adds up the kept steps, in ${campaign.state.objective.metric}` : 'multiplies the kept steps'}, and is provisional. `,
    'A bar is one step’s 95% interval against the version before it. Only the closing proof is against the original.',
  );
  fill(
    byId('by-cost').querySelector('.caption'),
    `${cost.note}, summed over the candidates so far; the end includes ${cost.isRuns ? 'profiles and the closing proof' : 'what led to no candidate'}.`,
    progress.screens.length > 0 && ' A screened candidate had one quick look, and has no interval.',
    Math.max(progress.others.length, progress.screens.length) > 400 && ' Points that overlap are drawn once.',
    progress.onKernels > 0 &&
      ` ${countOf(progress.onKernels, 'node')} on a kernel’s micro-benchmark ${progress.onKernels === 1 ? 'is' : 'are'} not shown.`,
  );
}
