// The nodes as a list box. Only the rows in sight exist, and the focus stays on the box, so updates never take it.
'use strict';

const LIST_ROW = 32; // pixels, as in explorer.css

class NodeListBox {
  constructor(box, onSelect) {
    this.box = box;
    this.nodes = [];
    this.selected = null;
    box.addEventListener('scroll', () => this.render());
    new ResizeObserver(() => this.render()).observe(box);
    box.addEventListener('click', ({target}) => {
      const row = target.closest('.row');
      if (row) onSelect(Number(row.dataset.node));
    });
    const goTo = (place) => () => {
      const node = this.nodes[Math.min(Math.max(place(), 0), this.nodes.length - 1)];
      if (node) onSelect(node.id);
    };
    const page = () => Math.floor(box.clientHeight / LIST_ROW);
    onKeys(box, {
      ArrowDown: goTo(() => this.place + 1),
      ArrowUp: goTo(() => this.place - 1),
      PageDown: goTo(() => this.place + page()),
      PageUp: goTo(() => this.place - page()),
      Home: goTo(() => 0),
      End: goTo(() => Infinity),
    });
  }

  show(nodes, selected) {
    // A reader who has scrolled keeps their rows when new ones arrive above.
    const top = this.box.scrollTop > 0 && this.nodes[Math.floor(this.box.scrollTop / LIST_ROW)];
    const shift = top ? nodes.indexOf(top) - this.nodes.indexOf(top) : 0;
    Object.assign(this, {nodes, selected, place: nodes.findIndex((node) => node.id === selected)});
    this.box.firstElementChild.style.height = `${nodes.length * LIST_ROW}px`;
    if (shift && nodes.includes(top)) this.box.scrollTop += shift * LIST_ROW;
    this.render();
  }

  // Scrolls to the selected row, or to the start if it is not listed.
  reveal() {
    const top = Math.max(this.place, 0) * LIST_ROW;
    this.box.scrollTop = Math.max(Math.min(this.box.scrollTop, top), top + LIST_ROW - this.box.clientHeight);
    this.render();
  }

  render() {
    const first = Math.max(Math.floor(this.box.scrollTop / LIST_ROW) - 8, 0);
    const shown = this.nodes.slice(first, first + Math.ceil(this.box.clientHeight / LIST_ROW) + 16);
    const rows = shown.map((node, index) => this.row(node, first + index));
    if (this.place >= 0 && !shown.includes(this.nodes[this.place]))
      rows.push(this.row(this.nodes[this.place], this.place));
    fill(this.box.firstElementChild, rows);
    if (this.place >= 0) this.box.setAttribute('aria-activedescendant', `row-${this.selected}`);
    else this.box.removeAttribute('aria-activedescendant');
  }

  row(node, place) {
    const {effect} = node;
    return el(
      'div.row',
      {
        id: `row-${node.id}`,
        role: 'option',
        'data-node': node.id,
        'aria-selected': String(node.id === this.selected),
        'aria-posinset': place + 1,
        'aria-setsize': this.nodes.length,
        style: {top: `${place * LIST_ROW}px`},
      },
      markOf(KINDS[node.kind]),
      el('span.muted', `#${node.id}`),
      el('span.cut.title', node.title),
      el('span.muted.cut', outcomeText(node)),
      el(`span.number.${effect ? toneOf(effect) : ''}`, effect && valueText(effect)),
      el('span.muted.cut', effect && intervalText(effect)),
    );
  }
}
