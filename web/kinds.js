// How a node ended, as a reader tells outcomes apart. Each has a shape as well as a colour.
'use strict';

const circlePath = (r) => `M${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0z`;

// Paths are about the origin, within a radius of 6.
const KINDS = {
  baseline: {label: 'Original', colour: 'text', path: 'M-4.5-4.5h9v9h-9z', solid: true},
  kept: {label: 'Kept', colour: 'kept', path: circlePath(5.5), solid: true},
  leads: {label: 'Led a kernel', colour: 'leads', path: 'M0-5.5 6 5H-6z', solid: true},
  reverted: {label: 'Reverted', colour: 'reverted', path: circlePath(4.2)},
  rejected: {label: 'Rejected', colour: 'rejected', path: 'M0-5.8 5.8 0 0 5.8-5.8 0z', solid: true},
  crashed: {label: 'Crashed', colour: 'crashed', path: 'M-4-4 4 4M4-4-4 4', width: 2.2},
  screened: {label: 'Screened', colour: 'screened', path: circlePath(2.8), solid: true},
  cut: {label: 'Cut off', colour: 'reverted', path: 'M-2.5-4v8M2.5-4v8', width: 2},
  open: {label: 'Under way', colour: 'leads', path: 'M-3.5-4.5 4.5 0-3.5 4.5z'},
};

// To scripts all of these are "reverted". The rejected broke a rule, where the others were only no better.
const KIND_OF_REASON = new Map([
  ['baseline', 'baseline'],
  ['micro_win', 'leads'],
  ['screened', 'screened'],
  ['out_of_budget', 'cut'],
  ['voided', 'cut'],
  ...['limit_broken', 'check_failed', 'wrong_output', 'frozen_file', 'implausible', 'workload_changed', 'vetoed'].map(
    (reason) => [reason, 'rejected'],
  ),
]);

const kindOf = (node) => KIND_OF_REASON.get(node.reason_code) || node.outcome || 'open';

function markOf(shape) {
  const paint = `var(--${shape.colour})`;
  const style = shape.solid ? {fill: paint} : {fill: 'none', stroke: paint, strokeWidth: shape.width || 1.6};
  return el('svg.mark', {viewBox: '-6 -6 12 12', 'aria-hidden': 'true'}, el('path', {d: shape.path, style}));
}

// "Kept", "No gain", "Build failed".
function outcomeText(node) {
  const isPlain = ['kept', 'baseline', 'leads', 'open'].includes(node.kind) && node.reason_code !== 'withdrawn';
  return isPlain ? KINDS[node.kind].label : capitalised(spaced(node.reason_code));
}
