// The top of the page: the state, what needs attention, the result, and how to use the result.
'use strict';

function stateParts({state: {status}}) {
  const badge = (tone, label, text) => [
    el(`span.badge.${tone}`, label),
    text && el('span.muted.cut', {title: text}, prose(text)),
  ];
  if (status.paused) return badge('warn', 'Paused');
  if (status.state === 'running') return badge('live', 'Running', status.activity);
  if (status.state === 'finished') return badge('', 'Finished', status.stop);
  return status.stop_code === 'error' ? badge('bad', 'Failed') : badge('warn', 'Interrupted');
}

function omissions({details, transcripts}) {
  return present([
    details > 0 && `the details of ${countOf(details, 'node')}`,
    transcripts > 0 && countOf(transcripts, details ? 'further transcript' : 'transcript'),
  ]).join(' and ');
}

function noticeParts(campaign) {
  const {status, left_out: leftOut} = campaign.state;
  const goOn = `${campaign.command('run')} goes on from here`;
  const [first, ...rest] = [...status.warnings].reverse();
  return [
    status.paused && notice('warning', 'Paused.', `${campaign.command('resume')} goes on`),
    status.state === 'interrupted' &&
      campaign.nodes.length > 0 &&
      (status.stop_code === 'error'
        ? notice('error', 'Stopped by an error.', `${sentence(status.stop)} Once that is put right, ${goOn}`)
        : notice('warning', 'Interrupted.', goOn)),
    status.escalations.map((text) => notice('error', 'This needs you.', text)),
    status.outdated.map((text) => notice('warning', 'Out of date.', text)),
    first && !rest.length && notice('warning', 'Warning.', first),
    rest.length > 0 &&
      el(
        'details.notice.warning',
        el('summary', el('strong', `${countOf(rest.length + 1, 'warning')}.`), prose(sentence(first))),
        rest.map((text) => el('p', prose(sentence(text)))),
      ),
    leftOut &&
      leftOut.details + leftOut.transcripts > 0 &&
      notice(
        '',
        'Shortened.',
        `To bound its size, this report leaves out ${omissions(leftOut)}: those that came least near to being ` +
          `kept. Every node is in the tree, and ${campaign.command('dashboard')} has it all`,
      ),
  ];
}

// The claims that do not hold, which always stand beside the word "proven".
function reservations(claims) {
  return [
    [false, 'bad', 'Fails'],
    [null, 'warn', 'Not checked'],
  ].map(([standing, tone, label]) => {
    const names = claims.filter(({holds}) => holds === standing).map(({name}) => name);
    return names.length > 0 && el(`span.badge.reservation.${tone}`, `${label}: ${names.join(', ')}`);
  });
}

// Only the closing proof is a result. All else is called provisional.
function resultParts(campaign, progress) {
  const {status, objective, has_proof: hasProof} = campaign.state;
  const effect = effectOf(status);
  const badge = (tone, label) => el(`span.badge.${tone}`, label);
  const words = (text) => el('div.figure', el('strong.words', text));
  const line = (text) => text && el('p.muted', prose(sentence(text)));
  const aim = `${objective.goal === 'min' ? 'Lower' : 'Higher'} ${objective.metric} is better`;
  const target = isNumber(objective.target) && `the target is ${gainText(objective.target, false, 0)}`;
  const metric = (value) => metricText(objective.metric, value, status.units);

  if (!status.changes.length) {
    const isOver = status.state === 'finished';
    return [
      badge('', isOver ? 'No gain' : 'Searching'),
      words(isOver ? 'No change was kept' : 'Nothing kept yet'),
      line(`The best version is the original, at ${metric(objective.original)}. ${aim}`),
      line(target),
      line(objective.broken_limits.length > 0 && `It still breaks a limit: ${objective.broken_limits.join('; ')}`),
    ];
  }
  if (!hasProof) {
    const estimate = progress.steps[progress.steps.length - 1].y;
    return [
      badge('warn', 'Not proven yet'),
      el(
        'div.figure',
        el('strong', `≈ ${gainText(estimate, progress.isDifference, 0)}`),
        el('span.muted', 'provisional'),
      ),
      line(
        `The kept steps taken together, which tends to flatter them. The result is the closing proof, with which ${campaign.command('run')} ends`,
      ),
      line(target),
    ];
  }
  if (!effect) return [badge('warn', 'Not proven'), words('No closing proof'), line(status.note)];
  return [
    badge(status.proven ? 'good' : 'warn', status.proven ? '✓ Proven' : 'Not proven'),
    reservations(status.claims),
    figure(effect, status.proven ? 'good' : ''),
    el(
      'p',
      el('b', `${metric(status.before[objective.metric])} → ${metric(status.after[objective.metric])}`),
      ` in ${objective.metric}`,
      !effect.isDifference && effect.value >= 0.5 && `, a factor of ${significant(1 + effect.value, 3)}`,
    ),
    line(
      `The best version against the original, on ${countOf(effect.pairs, 'fresh pair')} of runs${target ? `; ${target}` : ''}`,
    ),
    line(status.note),
  ];
}

function usageParts(campaign) {
  // The clipboard is not open to every page, and the text is then left selected for the user's own Ctrl-C.
  const copy = async ({currentTarget: button}) => {
    const commands = button.closest('.usage').querySelector('pre');
    getSelection().selectAllChildren(commands);
    try {
      await navigator.clipboard.writeText(commands.textContent);
      button.textContent = 'Copied';
    } catch (denied) {
      button.textContent = 'Press Ctrl-C';
    }
    setTimeout(() => (button.textContent = 'Copy'), 2000);
  };
  return [
    el('header', el('h3', 'How to use it'), el('button.tool', {type: 'button', onclick: copy}, 'Copy')),
    el('pre.block.scrolls', {tabindex: 0}, campaign.state.usage.join('\n')),
    caption(prose(`Or ${campaign.command('export DIR')}, for sources and scripts.`)),
  ];
}

function headlineParts(campaign, progress) {
  return [
    el('div.result', resultParts(campaign, progress)),
    campaign.state.usage.length > 0 && el('div.usage', usageParts(campaign)),
  ];
}
