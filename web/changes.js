// The kept changes, each with its measurements and its diff or settings.
'use strict';

const MOST_CHANGES = 200;

function measureParts(change) {
  const measure = (label, ...content) => el('div.measure', el('div.muted.small', label), content);
  const gain = (label, effect) =>
    effect &&
    measure(
      `${label}, ${countOf(effect.pairs, 'pair')}`,
      el(`b.${toneOf(effect)}`, valueText(effect)),
      ' ',
      el('span.muted', intervalText(effect)),
    );
  return [
    gain('When kept', effectOf(change.when_kept)),
    gain('In the result', effectOf(change)) || (change.note && measure('In the result', capitalised(change.note))),
    isNumber(change.share) && measure('Share of the gain', el('div.bars', shareBar(change.share, 'kept', 0))),
  ];
}

function keptDiffParts({node, diff, lines_left_out: leftOut}, isOpen) {
  const lines = diffLines(diff);
  return el(
    'details',
    {open: isOpen && ''},
    el('summary', 'Diff ', !leftOut && diffSize(lines)),
    diff && scrolling(`The diff of #${node}`, diffBlock(lines)),
    leftOut > 0 && caption(el('a', {href: `#node=${node}&tab=diff`}, `${countOf(leftOut, 'more line')} in #${node}`)),
  );
}

// A live page is for watching the search, which open diffs would push far down.
function changesPanel({state: {status, kept, has_proof: hasProof}}, isLive) {
  if (!status.changes.length) return null;
  const changes = status.changes.slice(-MOST_CHANGES);
  const item = (change) => {
    const content = kept.find(({node}) => node === change.node);
    return el(
      'li',
      el('header', el('h3', nodeLink(change.node), ' ', (content || change).title), measureParts(change)),
      content && [
        content.settings.length > 0 && el('pre.block', content.settings.join('\n')),
        (content.diff || content.lines_left_out > 0) && keptDiffParts(content, !isLive),
      ],
    );
  };
  return [
    cardHead('What changed'),
    el('ul.changes', changes.map(item)),
    caption(
      '“When kept” is a change’s gain over the best version before it. ',
      hasProof
        ? '“In the result” compares the best version with and without that change, in the closing proof.'
        : 'The closing proof measures what each is worth in the result.',
      changes.length < status.changes.length &&
        ` These are the last ${MOST_CHANGES} of ${whole(status.changes.length)}.`,
    ),
  ];
}
