// The campaign as the page knows it: the latest state, and the nodes gathered from all the states so far.
'use strict';

class Campaign {
  constructor() {
    this.state = null;
    this.nodes = [];
    this.bills = new Map();
    this.revision = 0; // rises when the nodes change
  }

  // What the server need not send again. Only the last node can still lack its verdict.
  get seen() {
    if (!this.state) return {};
    const last = this.nodes[this.nodes.length - 1];
    const from = this.nodes.length - (last && !last.outcome ? 1 : 0);
    return {campaign: this.state.campaign, from, requests: this.state.cost.requests};
  }

  get best() {
    return this.nodes[this.state.status.best];
  }

  // Returns whether it is of another campaign than the last one was.
  take(state) {
    const isAnother = this.state !== null && this.state.campaign !== state.campaign;
    const outline = (nodes) => nodes.map((node) => `${node.outcome} ${node.title}`).join();
    if (isAnother || outline(this.nodes.slice(state.from)) !== outline(state.nodes)) {
      this.nodes.length = state.from;
      for (const node of state.nodes) this.add(node);
      this.revision += 1;
    }
    if (state.bills || isAnother) {
      this.bills = new Map((state.bills || []).map(([node, usd, tokens]) => [node, {usd, tokens}]));
    }
    this.state = state;
    return isAnother;
  }

  add(node) {
    node.kind = kindOf(node);
    node.effect = effectOf(node);
    if (!isNumber(node.incumbent)) node.incumbent = node.parent;
    this.nodes.push(node);
  }

  // From the node up to the root.
  ancestry(id) {
    const ids = [];
    for (let node = this.nodes[id]; node; node = this.nodes[node.parent]) ids.push(node.id);
    return ids;
  }

  countsByKind() {
    const counts = new Map(Object.keys(KINDS).map((kind) => [kind, 0]));
    for (const {kind} of this.nodes) counts.set(kind, counts.get(kind) + 1);
    return [...counts].filter(([kind, count]) => count > 0 && kind !== 'baseline');
  }

  // "`arbor show 7`", for this campaign.
  command(words) {
    return `\`arbor ${words}${this.state.config}\``;
  }
}
