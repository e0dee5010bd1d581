// The tree's camera, and what the pointer and the keyboard do to it.
'use strict';

const TREE_MARGIN = {left: 28, right: 36, top: 36, bottom: 56};
const LAST_LABEL = 130; // pixels beside the last generation
const WIDEST_ROW = 36;
const WIDEST_COLUMN = 240;

class TreeView {
  constructor(canvas, onSelect) {
    this.canvas = canvas;
    this.onSelect = onSelect;
    this.painter = new TreePainter(canvas);
    this.scene = null;
    this.camera = {};
    this.fits = true; // until the user moves it, the view follows the tree as it grows
    new ResizeObserver(() => this.refresh()).observe(canvas);
    this.followPointer();
    this.followKeys();
  }

  // `scene` is what TreePainter draws.
  show(scene) {
    const old = this.scene;
    this.scene = scene;
    // A new node moves others, and the selected one stays where the user has it.
    if (old && !this.fits && old.layout !== scene.layout && scene.selected < old.layout.y.length) {
      this.camera.dy += (old.layout.y[scene.selected] - scene.layout.y[scene.selected]) * this.camera.ky;
    }
    this.refresh();
  }

  refresh() {
    const {clientWidth: width, clientHeight: height} = this.canvas;
    if (!this.scene || !width) return;
    const {top, bottom, right} = this.scene.layout;
    const room = {x: width - TREE_MARGIN.left - TREE_MARGIN.right, y: height - TREE_MARGIN.top - TREE_MARGIN.bottom};
    if (room.x - LAST_LABEL >= right * LABEL_COLUMN && room.y >= (bottom - top) * LABEL_ROW) room.x -= LAST_LABEL;
    this.whole = {
      kx: Math.min(room.x / (right || 1), WIDEST_COLUMN),
      ky: Math.min(room.y / (bottom - top || 1), WIDEST_ROW),
    };
    Object.assign(this.camera, {width, height});
    if (this.fits) {
      const dy = TREE_MARGIN.top + room.y / 2 - ((top + bottom) / 2) * this.whole.ky;
      Object.assign(this.camera, this.whole, {dx: TREE_MARGIN.left, dy});
    }
    this.repaint();
  }

  repaint() {
    if (this.frame) return;
    this.frame = requestAnimationFrame(() => {
      this.frame = 0;
      this.painter.paint(this.scene, this.camera);
      if (!performance.getEntriesByName('tree-drawn').length) performance.mark('tree-drawn');
    });
  }

  fit() {
    this.fits = true;
    this.refresh();
  }

  // Some of the tree always stays in sight.
  pan(across, down) {
    const {
      camera,
      scene: {layout},
    } = this;
    const within = (value, least, most) => Math.min(Math.max(value, least), most);
    camera.dx = within(camera.dx + across, 40 - layout.right * camera.kx, camera.width - 40);
    camera.dy = within(camera.dy + down, 40 - layout.bottom * camera.ky, camera.height - 40 - layout.top * camera.ky);
    this.fits = false;
    this.repaint();
  }

  // Each axis stops at the scale at which it is comfortable to read, so a long thin tree stretches only lengthwise.
  zoom(factor, at = this.anchor()) {
    const {camera, whole} = this;
    const widest = {kx: Math.max(1.5 * WIDEST_COLUMN, 20 / this.scene.layout.finestPitch), ky: WIDEST_ROW};
    const level = Math.max(camera.kx / whole.kx, camera.ky / whole.ky) * factor;
    if (level <= 1.001) return this.fit();
    for (const [scale, offset, point] of [
      ['kx', 'dx', at.x],
      ['ky', 'dy', at.y],
    ]) {
      const next = Math.min(whole[scale] * level, widest[scale]);
      camera[offset] = point - ((point - camera[offset]) * next) / camera[scale];
      camera[scale] = next;
    }
    return this.pan(0, 0);
  }

  place(id) {
    const {
      camera,
      scene: {layout},
    } = this;
    return {x: layout.x[id] * camera.kx + camera.dx, y: layout.y[id] * camera.ky + camera.dy};
  }

  isInSight({x, y}) {
    return x > 10 && x < this.camera.width - 10 && y > 10 && y < this.camera.height - 10;
  }

  middle() {
    return {x: this.camera.width / 2, y: this.camera.height / 2};
  }

  // Buttons and keys zoom about the selected node.
  anchor() {
    const place = this.place(this.scene.selected);
    return this.isInSight(place) ? place : this.middle();
  }

  reveal(id) {
    const place = this.place(id);
    if (!this.fits && !this.isInSight(place)) this.pan(this.middle().x - place.x, this.middle().y - place.y);
  }

  nodeAt({x, y}) {
    let nearest = {distance: 14};
    for (const node of this.scene.nodes) {
      const place = this.place(node.id);
      const distance = Math.abs(place.x - x) + Math.abs(place.y - y) - (node.outcome === 'kept' ? 3 : 0);
      if (distance < nearest.distance) nearest = {node, distance};
    }
    return nearest.node;
  }

  showTip(node, at) {
    const tip = byId('tip');
    fill(
      tip,
      node && [
        el('b', `#${node.id} `),
        node.title,
        el('div', outcomeText(node), node.effect && `: ${effectText(node.effect)}`),
      ],
    );
    this.canvas.style.cursor = node ? 'pointer' : '';
    if (!node) return;
    tip.style.left = `${Math.max(Math.min(at.x + 12, this.camera.width - tip.offsetWidth - 4), 4)}px`;
    tip.style.top = `${at.y > this.camera.height / 2 ? at.y - tip.offsetHeight - 12 : at.y + 16}px`;
  }

  followPointer() {
    const {canvas} = this;
    const pointOf = (event) => ({x: event.offsetX, y: event.offsetY});
    const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    const held = new Map();
    let travel = 0;
    canvas.addEventListener('pointerdown', (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      held.set(event.pointerId, pointOf(event));
      travel = 0;
    });
    canvas.addEventListener('pointermove', (event) => {
      const [from, to] = [held.get(event.pointerId), pointOf(event)];
      this.showTip(!from && this.nodeAt(to), to);
      if (!from) return;
      const other = [...held.values()].find((point) => point !== from);
      held.set(event.pointerId, to);
      travel += apart(from, to);
      if (other) this.zoom(apart(to, other) / (apart(from, other) || 1), other);
      else if (travel > 4) this.pan(to.x - from.x, to.y - from.y);
    });
    canvas.addEventListener('pointerup', (event) => {
      const node = held.delete(event.pointerId) && travel <= 4 && this.nodeAt(pointOf(event));
      if (node) this.onSelect(node.id);
    });
    canvas.addEventListener('pointercancel', (event) => held.delete(event.pointerId));
    canvas.addEventListener('pointerleave', () => this.showTip(null));
    canvas.addEventListener('dblclick', (event) => this.zoom(2.5, pointOf(event)));
    // A plain wheel scrolls the page. A touchpad's pinch comes as Ctrl and the wheel.
    canvas.addEventListener(
      'wheel',
      (event) => {
        if (!event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        const pixels = event.deltaY * (event.deltaMode ? 20 : 1);
        this.zoom(Math.exp((-Math.sign(pixels) * Math.min(Math.abs(pixels), 35)) / 100), pointOf(event));
      },
      {passive: false},
    );
  }

  followKeys() {
    const node = () => this.scene.nodes[this.scene.selected];
    const childrenOf = (id) => this.scene.layout.children[id] || [];
    const sibling = (step) => childrenOf(node().parent)[childrenOf(node().parent).indexOf(node().id) + step];
    const child = () =>
      this.scene.bestPath.find((id) => this.scene.nodes[id].parent === node().id) || childrenOf(node().id)[0];
    const arrow = (across, down, next) => (event) => {
      if (event.shiftKey) this.pan(-80 * across, -80 * down);
      else if (isNumber(next())) this.onSelect(next());
    };
    onKeys(this.canvas, {
      ArrowLeft: arrow(-1, 0, () => node().parent),
      ArrowRight: arrow(1, 0, child),
      ArrowUp: arrow(0, -1, () => sibling(-1)),
      ArrowDown: arrow(0, 1, () => sibling(1)),
      Home: () => this.onSelect(0),
      b: () => this.onSelect(this.scene.bestPath[0]),
      '+': () => this.zoom(1.6),
      '=': () => this.zoom(1.6),
      '-': () => this.zoom(1 / 1.6),
      0: () => this.fit(),
    });
  }
}
