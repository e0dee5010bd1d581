// Ties the tree, the list and the details to one selection and one filter. The address holds the selection.
'use strict';

const LIST_ORDERS = {
  oldest: (nodes) => nodes,
  newest: (nodes) => nodes.reverse(),
  gain: (nodes) =>
    nodes.sort((a, b) => (a.effect && b.effect ? b.effect.value - a.effect.value : !a.effect - !b.effect)),
};

class Explorer {
  constructor(campaign, source) {
    this.campaign = campaign;
    this.kinds = new Set();
    this.tree = new TreeView(byId('tree'), (id) => this.select(id));
    this.list = new NodeListBox(byId('list'), (id) => this.select(id));
    this.details = new Details(campaign, source, (tab) => this.select(this.selected.id, tab));
    this.readAddress();
    this.followControls();
  }

  // Until the user chooses, it follows the best version.
  get selected() {
    return this.campaign.nodes[this.chosen] || this.campaign.best || this.campaign.nodes[0];
  }

  readAddress() {
    const address = new URLSearchParams(location.hash.slice(1));
    this.chosen = /^\d+$/.test(address.get('node')) ? Number(address.get('node')) : null;
    this.tab = address.get('tab') || this.tab;
  }

  select(id, tab = this.tab) {
    Object.assign(this, {chosen: id, tab});
    // Browsers limit how often the address may change.
    clearTimeout(this.addressTimer);
    this.addressTimer = setTimeout(
      () => history.replaceState(null, '', `#node=${id}${tab && tab !== 'overview' ? `&tab=${tab}` : ''}`),
      150,
    );
    this.showSelection();
    if (document.activeElement === byId('tree')) {
      byId('spoken').textContent = `Node ${id}, ${outcomeText(this.selected)}: ${this.selected.title}`;
    }
  }

  showSelection() {
    this.show();
    this.tree.reveal(this.selected.id);
    this.list.reveal();
  }

  // After a link to a node, from the page or from outside it.
  visit({takesFocus = true} = {}) {
    clearTimeout(this.addressTimer);
    this.readAddress();
    if (this.chosen === null || !this.campaign.nodes.length) return;
    this.showSelection();
    byId('details').scrollIntoView({block: 'nearest'});
    if (takesFocus) byId('tab').focus({preventScroll: true});
  }

  // Another campaign's ids mean other nodes.
  reset() {
    clearTimeout(this.addressTimer);
    history.replaceState(null, '', '#');
    this.chosen = null;
    this.kinds.clear();
    this.details.forget();
    this.tree.fits = true;
  }

  followControls() {
    const refilter = () => {
      this.show();
      this.list.reveal();
    };
    byId('search').addEventListener('input', refilter);
    byId('order').addEventListener('change', () => {
      this.show();
      byId('list').scrollTop = 0;
    });
    byId('kinds').addEventListener('click', ({target}) => {
      const chip = target.closest('button');
      if (!chip) return;
      if (!this.kinds.delete(chip.dataset.key)) this.kinds.add(chip.dataset.key);
      refilter();
    });
    const toFirstMatch = () => {
      if (this.list.nodes.length) this.select(this.list.nodes[0].id);
      byId('list').focus();
    };
    onKeys(byId('search'), {Enter: toFirstMatch, ArrowDown: toFirstMatch});
    onKeys(byId('list'), {Enter: () => byId('tab').focus()});
    document.addEventListener('keydown', (event) => {
      if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target === byId('search')) return;
      event.preventDefault();
      byId('search').focus();
    });
    byId('widen').addEventListener('click', () =>
      byId('widen').setAttribute('aria-pressed', byId('explorer').classList.toggle('widened')),
    );
    byId('zoom-in').addEventListener('click', () => this.tree.zoom(1.6));
    byId('zoom-out').addEventListener('click', () => this.tree.zoom(1 / 1.6));
    byId('zoom-fit').addEventListener('click', () => this.tree.fit());
    byId('go-best').addEventListener('click', () => this.select(this.campaign.state.status.best));
    window.addEventListener('hashchange', () => this.visit());
    // A link to the node that the address names already changes nothing, and so would do nothing.
    document.addEventListener('click', ({target}) => target.hash && target.hash === location.hash && this.visit());
  }

  // Null where nothing is filtered. Every word must match, and "#7" matches that node alone.
  matching() {
    const words = present(byId('search').value.toLowerCase().split(/\s+/));
    if (!words.length && !this.kinds.size) return null;
    return this.campaign.nodes.filter((node) => {
      if (this.kinds.size && !this.kinds.has(node.kind)) return false;
      node.words =
        node.words ||
        present([node.title, node.category, node.kernel, KINDS[node.kind].label, outcomeText(node), node.reason_code])
          .join(' ')
          .toLowerCase();
      return words.every(
        (word) => word.replace('#', '') === String(node.id) || (!/^#\d+$/.test(word) && node.words.includes(word)),
      );
    });
  }

  show() {
    const {campaign, selected} = this;
    byId('explorer').hidden = !selected;
    if (!selected) return;
    if (this.revision !== campaign.revision) this.layout = layOutTree(campaign.nodes);
    this.revision = campaign.revision;
    const counts = campaign.countsByKind();
    for (const kind of this.kinds) if (!counts.some(([own]) => own === kind)) this.kinds.delete(kind);
    fill(
      byId('kinds'),
      counts.map(([kind, count]) =>
        el(
          'button.chip',
          {type: 'button', 'data-key': kind, 'aria-pressed': String(this.kinds.has(kind))},
          markOf(KINDS[kind]),
          KINDS[kind].label,
          ' ',
          el('span.muted', whole(count)),
        ),
      ),
    );

    const matching = this.matching();
    const all = countOf(campaign.nodes.length, 'node');
    const isMissing = this.chosen !== null && this.chosen !== selected.id;
    fill(
      byId('matches'),
      matching ? `${whole(matching.length)} of ${all}` : all,
      isMissing && `; there is no #${this.chosen}`,
    );
    this.list.show(LIST_ORDERS[byId('order').value]([...(matching || campaign.nodes)]), selected.id);
    this.tree.show({
      nodes: [...campaign.nodes],
      layout: this.layout,
      matches: matching && new Set(matching.map(({id}) => id)),
      selected: selected.id,
      selectedPath: campaign.ancestry(selected.id),
      bestPath: campaign.ancestry(campaign.state.status.best),
    });
    this.details.show(selected, this.tab);
  }
}
