// The pane with the selected node's details: fetches them, and shows one tab at a time.
'use strict';

class Details {
  constructor(campaign, source, onTab) {
    this.campaign = campaign;
    this.source = source;
    this.tabs = [];
    this.turn = 0; // of the latest show(); an earlier one that is still waiting gives up
    this.forget();
    byId('tabs').addEventListener('click', ({target}) => target.dataset.key && onTab(target.dataset.key));
    const move = (step) => () => {
      const place = this.tabs.findIndex(({key}) => key === document.activeElement.dataset.key);
      const {key} = this.tabs[(place + step + this.tabs.length) % this.tabs.length];
      byId(`tab-${key}`).focus();
      onTab(key);
    };
    onKeys(byId('tabs'), {ArrowLeft: move(-1), ArrowRight: move(1)});
  }

  forget() {
    this.fetched = new Map();
    this.view = '';
  }

  // A node with a verdict never changes, so it is asked for once. One under way is asked for as it gains runs.
  async fetch(part, id, version) {
    const key = `${part} ${id} ${version}`;
    if (this.fetched.size > 200) this.fetched.clear();
    if (!this.fetched.has(key)) this.fetched.set(key, await this.source.get(part, id));
    return this.fetched.get(key);
  }

  async show(row, wantedTab) {
    const turn = (this.turn += 1);
    const {status} = this.campaign.state;
    fill(
      byId('node-head'),
      el(
        'div',
        el('b', `#${row.id}`),
        el('span.badge', markOf(KINDS[row.kind]), KINDS[row.kind].label),
        row.id === status.best && row.id > 0 && el('span.badge.good', 'Best version'),
      ),
      el('h3', row.title),
    );
    byId('tab').setAttribute('aria-busy', 'true');
    // A held arrow key asks only for the node that it ends on.
    await this.fetching;
    if (turn !== this.turn) return;
    const loading = this.load(row, wantedTab, row.outcome || status.runs);
    this.fetching = loading;
    const loaded = await loading;
    if (turn === this.turn) this.render(row, loaded);
  }

  async load(row, wantedTab, version) {
    const loaded = {tabs: []};
    try {
      loaded.subject = await this.fetch('nodes', row.id, version);
      loaded.tabs = NODE_TABS.filter((tab) => tab.has(loaded.subject));
      loaded.tab = loaded.tabs.find(({key}) => key === wantedTab) || loaded.tabs[0];
      if (loaded.tab.task) loaded.subject = await this.fetch('tasks', loaded.subject.task);
    } catch (problem) {
      loaded.problem = problem;
    }
    return loaded;
  }

  render(row, {tabs, tab, subject, problem}) {
    const pane = byId('tab');
    const view = `${row.id} ${tab && tab.key}`;
    pane.removeAttribute('aria-busy');
    if (view === this.view && !problem && subject === this.subject && theme.isDark === this.wasDark) return;
    if (view !== this.view) {
      pane.replaceChildren(); // so that no fold is carried over
      pane.scrollTop = 0;
    }
    Object.assign(this, {tabs, view, subject: !problem && subject, wasDark: theme.isDark});

    fill(
      byId('tabs'),
      tabs.map(({key, label}) =>
        el(
          'button',
          {
            id: `tab-${key}`,
            type: 'button',
            role: 'tab',
            'data-key': key,
            'aria-controls': 'tab',
            'aria-selected': String(key === tab.key),
            tabindex: key === tab.key ? 0 : -1,
          },
          label,
        ),
      ),
    );
    pane.setAttribute('aria-label', tab ? tab.label : 'Details');
    fill(pane, problem ? this.problemParts(row, problem) : tab.parts(subject, this.campaign));
    const canvas = pane.querySelector('canvas');
    if (canvas) tab.draw(canvas, subject, this.campaign);
    dropDetachedCharts();
  }

  problemParts(row, {code, message}) {
    const elsewhere = `${this.campaign.command('dashboard')} has it, as do ${this.campaign.command(`show ${row.id}`)} and ${this.campaign.command('tasks')}`;
    return [
      row.effect && figure(row.effect, toneOf(row.effect)),
      el('p.muted', outcomeText(row), row.parent !== null && [', against ', nodeLink(row.incumbent)], '.'),
      code === 'left_out'
        ? notice('', '', `${message} ${elsewhere}`)
        : notice('error', code === 'gone' ? 'The dashboard has stopped.' : '', message),
    ];
  }
}
