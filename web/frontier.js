// A server's throughput against its interactivity, before and after.
'use strict';

const FRONTIER_X = 'interactivity';
const FRONTIER_Y = 'output_throughput_per_gpu';

const frontierLegend = (names) =>
  el(
    'div.legend',
    legendItems([
      [names[0], swatch('before')],
      [names[1], KINDS.kept],
    ]),
  );

function frontierParts(frontier) {
  const both = (point, name) =>
    isNumber(point.before[name]) &&
    isNumber(point.after[name]) && [
      el('span.muted', `${significant(point.before[name], 3)} → `),
      significant(point.after[name], 3),
    ];
  return [
    chartBox('Throughput against interactivity at each concurrency. The table below has the figures.'),
    table(
      ['Concurrency', '>Tokens/s per GPU', '>Tokens/s per user', '>Gain'],
      frontier.map((point) => [
        [point.concurrency, point.loss && el('div.bad', point.loss)],
        both(point, FRONTIER_Y),
        both(point, FRONTIER_X),
        effectCell(effectOf(point)),
      ]),
    ),
  ];
}

// Into the canvas that frontierParts() made.
function drawFrontier(canvas, frontier, names) {
  const line = (side, name, colour, more) =>
    dots(
      frontier
        .filter((point) => isNumber(point[side][FRONTIER_X]) && isNumber(point[side][FRONTIER_Y]))
        .map((point) => {
          const [x, y] = [point[side][FRONTIER_X], point[side][FRONTIER_Y]];
          return {
            x,
            y,
            label: String(point.concurrency),
            tip: () => [
              `${name}, at a concurrency of ${point.concurrency}`,
              `${significant(y)} tokens/s per GPU`,
              `${significant(x)} tokens/s per user`,
            ],
          };
        }),
      theme.value(colour),
      {showLine: true, borderWidth: 2, pointRadius: 4, ...more},
    );
  const text = (value) => shortNumbers.format(value);
  drawChart(
    canvas,
    [line('after', names[1], 'kept'), line('before', names[0], 'before', {pointStyle: 'rect'})],
    {title: 'Tokens/s per user', text, min: 0, grace: '5%'},
    {title: 'Tokens/s per GPU', text, min: 0, grace: '10%'},
  );
}

function showFrontier(card, {frontier}) {
  const names = ['Original', 'Best version'];
  fill(
    card,
    frontier.length > 0 && [
      cardHead('Serving frontier', frontierLegend(names)),
      frontierParts(frontier),
      caption('From the closing proof. Each point is one concurrency; up and to the right is better.'),
    ],
  );
  if (frontier.length) drawFrontier(card.querySelector('canvas'), frontier, names);
}
