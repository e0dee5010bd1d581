// Small pieces that several panels share.
'use strict';

const nodeLink = (id) => el('a', {href: `#node=${id}`}, `#${id}`);

const nodeLinks = (ids) => ids.map((id, place) => [place > 0 && ', ', nodeLink(id)]);

const cardHead = (title, ...more) => el('header', el('h2', title), more);

const caption = (...text) => el('p.caption', text);

const scrolling = (label, ...children) =>
  el('div.scrolls', {tabindex: 0, role: 'group', 'aria-label': label}, children);

// `parts` are [share, colour].
function meter(...parts) {
  return el(
    'div.meter',
    {'aria-hidden': 'true'},
    parts
      .filter(([share]) => share > 0)
      .map(([share, colour]) => el('i', {style: {width: percent(Math.min(share, 1)), background: `var(--${colour})`}})),
  );
}

const shareBar = (share, colour, digits) => [meter([share, colour]), el('span.number', percent(share, digits))];

// `items` are [label, shape].
const legendItems = (items) => present(items.map((item) => item && el('span', markOf(item[1]), item[0])));

const swatch = (colour) => ({colour, path: 'M-5-5h10v10h-10z', solid: true});

// A heading that starts with ">" is of a column of numbers.
function table(headings, rows) {
  const cell = (tag, column) => tag + (headings[column].startsWith('>') ? '.number' : '');
  return el(
    'div.wide',
    el(
      'table',
      el(
        'thead',
        el(
          'tr',
          headings.map((heading, column) => el(cell('th', column), {scope: 'col'}, heading.replace('>', ''))),
        ),
      ),
      el(
        'tbody',
        rows.map((row) =>
          el(
            'tr',
            row.map((content, column) => el(cell('td', column), content)),
          ),
        ),
      ),
    ),
  );
}

function effectCell(effect) {
  return effect ? [el(`b.${toneOf(effect)}`, valueText(effect)), el('div.muted.small', intervalText(effect))] : '–';
}

function figure(effect, tone) {
  const interval =
    effect.method === 'exact'
      ? 'exactly: no run varied'
      : `95% interval ${gainText(effect.low, effect.isDifference)} to ${gainText(effect.high, effect.isDifference)}`;
  return el('div.figure', el(`strong.${tone}`, valueText(effect)), el('span.muted', interval));
}

// The objective's metric comes first.
function metricsTable(headings, before, after, metric, units) {
  const names = Object.keys(after).sort((a, b) => (b === metric) - (a === metric));
  const change = (name) =>
    before[name] > 0 &&
    after[name] >= 0 &&
    (before[name] === after[name] ? 'same' : gainText(after[name] / before[name] - 1));
  return table(
    ['Metric', `>${headings[0]}`, `>${headings[1]}`, '>Change'],
    names.map((name) => [
      el(name === metric ? 'b.name' : 'span.name', name),
      metricText(name, before[name], units),
      metricText(name, after[name], units),
      el('span.muted', change(name)),
    ]),
  );
}

const standingOf = ({holds}) =>
  (holds === null ? ['warn', 'not checked'] : holds ? ['good', 'holds'] : ['bad', 'fails']);

function claimsTable(claims) {
  return table(
    ['Claim', 'Standing', 'Evidence'],
    claims.map((claim) => {
      const [tone, standing] = standingOf(claim);
      return [el('span.mono.name', claim.name), el(`span.badge.${tone}`, standing), prose(sentence(claim.evidence))];
    }),
  );
}

// Each line's `text` and `style`.
function diffLines(diff) {
  const lines = diff
    .replace(/\n$/, '')
    .split('\n')
    .filter((line) => !/^index [0-9a-f]+\.\./.test(line));
  // A removed line can start with "--" too, so a file's heading is known by its pair.
  const startsFile = (place) => /^--- /.test(lines[place]) && /^\+\+\+ /.test(lines[place + 1]);
  const styleOf = (line, place) => {
    if (line.startsWith('diff ') || startsFile(place) || startsFile(place - 1)) return 'file';
    return {'@': 'hunk', '+': 'added', '-': 'removed'}[line[0]] || '';
  };
  return lines.map((text, place) => ({text, style: styleOf(text, place)}));
}

function diffSize(lines) {
  const count = (wanted) => whole(lines.filter(({style}) => style === wanted).length);
  return [el('b.good', `+${count('added')}`), ' ', el('b.bad', `−${count('removed')}`), el('span.muted', ' lines')];
}

function diffBlock(lines) {
  return el(
    'pre.block.diff',
    lines.map(({text, style}) => el(`span.${style}`, text)),
  );
}

function notice(tone, label, text) {
  return el(`div.notice.${tone}`, label && el('strong', label), prose(sentence(text)));
}
