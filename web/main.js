// Starts the page, and redraws it with each state.
'use strict';

const PANELS = {
  claims: claimsPanel,
  metrics: metricsPanel,
  profile: profilePanel,
  flame: flamePanel,
  budget: budgetPanel,
  queue: queuePanel,
  constraints: constraintsPanel,
  models: modelsPanel,
  events: eventsPanel,
};

const TROUBLES = {
  no_campaign: 'No campaign yet',
  gone: 'The dashboard has stopped',
  wrong_token: 'The dashboard has a new address',
};

class App {
  constructor() {
    this.source = byId('state-data') ? new FileSource() : new ServerSource();
    this.campaign = new Campaign();
    this.explorer = new Explorer(this.campaign, this.source);
    byId('theme').addEventListener('click', () => theme.toggle());
    theme.onChange = () => {
      byId('theme').setAttribute('aria-pressed', theme.isDark);
      if (this.campaign.state) this.show();
    };
    theme.onChange();
    this.showBlank('Reading the campaign…');
    this.source.follow(
      this.campaign,
      (state) => this.take(state),
      (problem) => this.showTrouble(problem),
    );
  }

  take(state) {
    const isFirst = !this.campaign.state;
    const digest = JSON.stringify({...state, at: 0, nodes: 0, bills: 0, from: 0});
    const {revision} = this.campaign;
    if (this.campaign.take(state)) {
      this.explorer.reset();
      this.replacedAt = state.at;
    }
    if (this.problem || digest !== this.digest || revision !== this.campaign.revision) {
      Object.assign(this, {problem: null, digest});
      this.show();
    }
    if (!isFirst || !this.campaign.nodes.length) return;
    this.explorer.list.reveal();
    this.explorer.visit({takesFocus: false});
  }

  show() {
    const {campaign} = this;
    const {repository, status, at, base, version} = campaign.state;
    const isMeasured = campaign.nodes.length > 0;
    document.title = `${repository} · Arbor`;
    fill(byId('repository'), repository, el('span.muted', ` · ${status.branch}`));
    fill(byId('state'), stateParts(campaign));
    fill(byId('freshness'), this.source.isLive ? 'Live' : `Report of ${timeText(at, true)}`);
    fill(byId('trouble'));
    if (!isMeasured) this.showUnmeasured();
    fill(
      byId('notices'),
      noticeParts(campaign),
      this.replacedAt &&
        notice(
          '',
          'A new campaign.',
          `It replaced the earlier one at ${timeText(this.replacedAt)}. \`--fresh\` keeps that one’s database under \`.arbor/campaigns\``,
        ),
    );

    const progress = progressOf(campaign);
    fill(byId('headline'), isMeasured && headlineParts(campaign, progress));
    for (const [id, panel] of Object.entries(PANELS)) fill(byId(id), panel(campaign));
    // Diffs are long, and seldom change.
    const listed = JSON.stringify([status.changes, campaign.state.kept]);
    if (listed !== this.listed) fill(byId('changes'), changesPanel(campaign, this.source.isLive));
    this.listed = listed;
    fill(
      byId('footer'),
      isMeasured &&
        `Arbor ${version} · from commit ${base} · a gain is the speed-up less one, so twice as fast is +100%`,
    );
    this.explorer.show();
    // The charts are the dearest part, and most updates bring only a few more runs.
    const charted = JSON.stringify([
      campaign.revision,
      theme.isDark,
      status.state,
      status.pairs,
      status.gain,
      status.frontier,
    ]);
    if (charted !== this.charted) {
      showGainCharts(campaign, progress);
      showFrontier(byId('frontier'), status);
      dropDetachedCharts();
    }
    this.charted = charted;
    if (this.problem) this.showTrouble(this.problem);
  }

  showBlank(title, ...lines) {
    fill(
      byId('trouble'),
      el(
        'div.card.blank',
        el('h2', title),
        present(lines).map((line) => el('p', prose(sentence(line)))),
      ),
    );
  }

  showUnmeasured() {
    const {status} = this.campaign.state;
    const run = this.campaign.command('run');
    if (status.state === 'running') {
      this.showBlank(
        'Measuring the original',
        'The tree starts once the baseline is built and measured',
        !this.source.isLive && `Run ${this.campaign.command('report')} again then`,
      );
    } else {
      this.showBlank(
        'The baseline has not been measured',
        status.stop_code === 'error' && status.stop,
        status.stop_code === 'error'
          ? `Once that is put right, ${run} starts again`
          : `${run} measures it and starts the search`,
      );
    }
  }

  // What was last seen stays on the page, and is marked as old.
  showTrouble(problem) {
    this.problem = problem;
    const {state} = this.campaign;
    const title =
      problem.code === 'no_campaign' && state
        ? 'The campaign was removed'
        : TROUBLES[problem.code] || 'The campaign cannot be read';
    // Each start of the server has its own token.
    const follows = ['gone', 'wrong_token'].includes(problem.code) ? '' : 'This page then updates by itself. ';
    fill(byId('freshness'), state && 'Not live');
    fill(byId('state'), state && el('span.badge', 'Unknown'));
    if (!this.campaign.nodes.length) this.showBlank(title, problem.message, follows.trim());
    else
      fill(
        byId('trouble'),
        notice(
          'error',
          `${title}.`,
          `${sentence(problem.message)} ${follows}Below is how it stood at ${timeText(state.at)}`,
        ),
      );
  }
}

window.app = new App();
