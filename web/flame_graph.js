// The call trees of the original and the best version, as flame graphs that grow downwards.
'use strict';

const FLAME_ROW = 19; // pixels

// Gives each call its left edge and its path.
function placedCalls(calls) {
  const open = [{next: 0, path: ''}];
  return calls.map((call) => {
    const parent = open[call.depth];
    const placed = {...call, left: parent.next, next: parent.next, path: `${parent.path}\n${call.name}`};
    parent.next += call.share;
    open[call.depth + 1] = placed;
    return placed;
  });
}

// `lookOf` gives a call's colour, and what its tip says beyond its share.
function flameGraph(label, calls, lookOf) {
  const rows = Math.max(...calls.map(({depth}) => depth)) + 1;
  const box = (call) => {
    const [background, remark] = lookOf(call);
    const style = {left: `${100 * call.left}%`, width: `${100 * call.share}%`, top: `${FLAME_ROW * call.depth}px`, background};
    return el('div', {style, title: `${call.name}\n${percent(call.share)} of the run${remark}`}, call.share > 0.03 && call.name);
  };
  return [
    el('h3', label),
    scrolling(label, el('div.flame.mono', {style: {height: `${FLAME_ROW * rows}px`}}, calls.map(box))),
  ];
}

const washOf = (colour, strength) => `color-mix(in srgb, var(--${colour}) ${Math.round(strength)}%, var(--inset))`;

function flamePanel({state: {profiles, status}}) {
  const drawn = profiles.filter(({calls}) => calls.length > 0);
  if (!drawn.length) return null;
  const [first, latest] = [drawn[0], drawn[drawn.length - 1]];
  const isCompared = first !== latest && first.seconds > 0 && latest.seconds > 0;
  const after = new Map(placedCalls(latest.calls).map(({path, share}) => [path, share * latest.seconds]));
  const byChange = ({path, share}) => {
    const change = (after.get(path) || 0) / (share * first.seconds) - 1;
    return [
      washOf(change < 0 ? 'kept' : 'crashed', 55 * Math.min(Math.abs(change), 1)),
      change === -1 ? '; now gone, or too small to draw' : `; now ${percent(Math.abs(change))} ${change < 0 ? 'less' : 'more'} time`,
    ];
  };
  const name = latest.node === 0 ? 'The original' : latest.node === status.best ? 'The best version' : `At #${latest.node}`;
  return [
    cardHead('Flame graph'),
    isCompared && flameGraph('The original, coloured by what became of its time', placedCalls(first.calls), byChange),
    flameGraph(name, placedCalls(latest.calls), ({depth}) => [washOf('leads', 12 + 7 * (depth % 3)), '']),
    caption(
      'Each function lies below its caller, and is as wide as its share of the run. ',
      isCompared &&
        'Green calls take less time now, and red ones more. Both profiles are samples, so small changes are noise.',
    ),
  ];
}
