// Draws a laid-out tree on a canvas. The work is bounded by what can be seen: marks that would cover one another are
// drawn once, and labels only where they fit.
'use strict';

const LABEL_ROW = 15; // pixels that a row needs for a label
const LABEL_COLUMN = 52;
const FLAG_WIDTH = 36;

class TreePainter {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext('2d', {alpha: false});
    this.sprites = new Map();
    this.labels = new Map();
  }

  // `camera` maps the layout to pixels: x * kx + dx, and y * ky + dy.
  paint(scene, camera) {
    const {canvas, pen} = this;
    const ratio = window.devicePixelRatio;
    const [width, height] = [camera.width, camera.height].map((size) => Math.round(size * ratio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, {width, height});
    Object.assign(this, {scene, camera, ratio});
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    pen.fillStyle = theme.value('inset');
    pen.fillRect(0, 0, camera.width, camera.height);
    this.paintEdges();
    this.paintBlocks();
    this.paintPath(scene.selectedPath, 'focus', 1.5);
    this.paintPath(scene.bestPath, 'kept', 2.5);
    const shown = scene.nodes.filter(({id}) => this.isInSight(id));
    const hasLabels = camera.ky >= LABEL_ROW && camera.kx >= LABEL_COLUMN;
    if (hasLabels) this.paintLabels(shown);
    const [faint, ordinary, kept] = this.layersOf(shown);
    this.paintMarks(faint, 0.2);
    this.paintMarks(ordinary, 1);
    if (Math.min(camera.kx, camera.ky) < 5) this.paintPath(scene.bestPath, 'kept', 2.5); // the marks have buried it
    this.paintMarks(kept, 1);
    this.paintRing(scene.selected, 'focus');
    const [best] = scene.bestPath;
    if (best) this.paintFlag(this.x(best) + (hasLabels ? FLAG_WIDTH / 2 + 12 : 0), this.y(best) - (hasLabels ? 0 : 20));
  }

  x(id) {
    return this.scene.layout.x[id] * this.camera.kx + this.camera.dx;
  }

  y(id) {
    return this.scene.layout.y[id] * this.camera.ky + this.camera.dy;
  }

  isInSight(id) {
    const [x, y] = [this.x(id), this.y(id)];
    return x > -300 && x < this.camera.width + 10 && y > -10 && y < this.camera.height + 10;
  }

  // The x at which a parent's edges turn.
  trunk(parent) {
    const share = this.scene.layout.blocks.length ? (1 - WIDEST_BLOCK) / 2 : 0.5;
    return this.x(parent) + this.camera.kx - Math.min(share * this.camera.kx, 16);
  }

  // Edges run along the axes, so each is a thin rectangle, which costs far less than a stroke.
  paintEdges() {
    const {
      pen,
      scene: {layout},
      camera,
    } = this;
    const drawn = new Set();
    const bar = (x1, y1, x2, y2) => {
      const [left, top] = [Math.max(Math.round(x1), -1), Math.max(Math.round(y1), -1)];
      const [right, bottom] = [Math.min(Math.round(x2), camera.width), Math.min(Math.round(y2), camera.height)];
      if (left > right || top > bottom) return;
      const key = ((left * 4096 + top) * 8192 + right) * 4096 + bottom;
      if (!drawn.has(key)) pen.fillRect(left - 0.5, top - 0.5, right - left + 1, bottom - top + 1);
      drawn.add(key);
    };
    pen.save();
    pen.translate(0.5, 0.5);
    pen.fillStyle = theme.value('edge');
    const blockOf = new Map(layout.blocks.map((block) => [block.parent, block]));
    layout.children.forEach((children, parent) => {
      const x = this.x(parent);
      if (!children.length || x > camera.width || x + camera.kx < 0) return;
      const trunk = this.trunk(parent);
      let top = this.y(parent);
      let bottom = top;
      bar(x, top, trunk, top);
      const twig = (y) => {
        bar(trunk, y, x + camera.kx, y);
        top = Math.min(top, y);
        bottom = Math.max(bottom, y);
      };
      for (const child of children) if (!layout.pitch[child]) twig(this.y(child));
      if (blockOf.has(parent)) twig(blockOf.get(parent).middle * camera.ky + camera.dy);
      bar(trunk, top, trunk, bottom);
    });
    pen.restore();
  }

  paintBlocks() {
    const {
      pen,
      camera: {kx, ky, dx, dy},
    } = this;
    pen.fillStyle = theme.value('card');
    pen.strokeStyle = theme.value('edge');
    pen.lineWidth = 1;
    for (const {left, top, width, height} of this.scene.layout.blocks) {
      const box = [
        Math.round(left * kx + dx) - 1.5,
        Math.round(top * ky + dy) - 1.5,
        Math.round(width * kx) + 3,
        Math.round(height * ky) + 3,
      ];
      pen.fillRect(...box);
      pen.strokeRect(...box);
    }
  }

  // `ids` run from a node up to the root.
  paintPath(ids, colour, width) {
    const {
      pen,
      camera,
      scene: {layout},
    } = this;
    const way = ids.filter(
      (id) => !layout.pitch[id] && this.x(id) > -2 * camera.kx && this.x(id) < camera.width + 2 * camera.kx,
    );
    const stride = Math.ceil(2 / camera.kx); // where generations are narrower than the line
    pen.beginPath();
    way.forEach((id, place) => {
      if (stride === 1 && place > 0) {
        pen.lineTo(this.trunk(id), this.y(way[place - 1]));
        pen.lineTo(this.trunk(id), this.y(id));
      }
      if (place % stride === 0 || place === way.length - 1) pen.lineTo(this.x(id), this.y(id));
    });
    Object.assign(pen, {strokeStyle: theme.value(colour), lineWidth: width, lineJoin: 'round'}).stroke();
  }

  radius(node) {
    const {kx, ky} = this.camera;
    const pitch = this.scene.layout.pitch[node.id];
    const room = pitch ? Math.min(pitch * kx, BLOCK_ROW * ky) : Math.min(kx, ky);
    const standsOut = node.outcome === 'kept' || (this.scene.matches && this.scene.matches.has(node.id));
    return Math.max(Math.min(Math.round(room * 0.9) / 2, 6), standsOut ? 3.5 : pitch ? 1 : 2);
  }

  // What the filter leaves out, the keeps and the rest, each with one node to a spot.
  layersOf(nodes) {
    const {matches} = this.scene;
    const layers = [new Map(), new Map(), new Map()];
    for (const node of nodes) {
      const layer = matches && !matches.has(node.id) ? 0 : node.outcome === 'kept' ? 2 : 1;
      const cell = 1.5 * this.radius(node);
      layers[layer].set(Math.round(this.x(node.id) / cell) * 8192 + Math.round(this.y(node.id) / cell), node);
    }
    return layers.map((layer) => layer.values());
  }

  paintMarks(nodes, opacity) {
    const {pen, ratio} = this;
    pen.save();
    pen.resetTransform();
    pen.globalAlpha = opacity;
    let colour = '';
    for (const node of nodes) {
      const [x, y, radius] = [this.x(node.id) * ratio, this.y(node.id) * ratio, this.radius(node)];
      if (radius < 2.5) {
        const own = node.kind === 'reverted' ? 'before' : KINDS[node.kind].colour;
        if (own !== colour) pen.fillStyle = theme.value(own);
        colour = own;
        const size = Math.round(1.5 * radius * ratio);
        pen.fillRect(Math.round(x - size / 2), Math.round(y - size / 2), size, size);
      } else {
        const sprite = this.sprite(node.kind, radius * ratio);
        pen.drawImage(sprite, Math.round(x - sprite.width / 2), Math.round(y - sprite.width / 2));
      }
    }
    pen.restore();
  }

  sprite(kind, radius) {
    const key = `${kind} ${radius} ${theme.isDark}`;
    if (!this.sprites.has(key)) {
      const shape = KINDS[kind];
      const size = 2 * Math.ceil(radius) + 3;
      const pen = Object.assign(el('canvas'), {width: size, height: size}).getContext('2d');
      const path = new Path2D(shape.path);
      pen.setTransform(radius / 6, 0, 0, radius / 6, size / 2, size / 2);
      pen.fillStyle = theme.value(shape.solid ? shape.colour : 'inset');
      pen.fill(path);
      if (!shape.solid)
        Object.assign(pen, {strokeStyle: theme.value(shape.colour), lineWidth: shape.width || 1.6}).stroke(path);
      this.sprites.set(key, pen.canvas);
    }
    return this.sprites.get(key);
  }

  // A parent's label stands on its edge where the rows leave room, and otherwise interrupts it.
  paintLabels(nodes) {
    const {
      pen,
      camera,
      scene: {layout, matches},
    } = this;
    pen.textBaseline = 'middle';
    for (const node of nodes.filter(({id}) => !layout.pitch[id])) {
      const isFlagged = node.id > 0 && node.id === this.scene.bestPath[0];
      const [x, y] = [this.x(node.id) + 11 + (isFlagged ? FLAG_WIDTH + 6 : 0), this.y(node.id)];
      const isParent = layout.children[node.id].length > 0;
      const room =
        layout.reach[node.id] === Infinity
          ? Math.min(camera.width - x - 8, 320)
          : this.trunk(node.id) + layout.reach[node.id] * camera.kx - x - 6;
      const isKept = node.outcome === 'kept';
      pen.font = `${isKept ? 600 : 400} 11px ${theme.value('sans')}`;
      const {text, width} = this.label(node, Math.min(room, 320));
      const lift = isParent && !isFlagged && camera.ky >= 28 ? 10 : 0;
      pen.fillStyle = theme.value('inset');
      if (isParent && !lift) pen.fillRect(x - 2, y - 6, width + 4, 12);
      pen.fillStyle = theme.value(matches && !matches.has(node.id) ? 'edge' : isKept ? 'text' : 'muted');
      pen.fillText(text, x - (lift ? 2 : 0), y + 0.5 - lift);
    }
  }

  // As much of "#7 +12.0% Its title" as fits.
  label(node, room) {
    const gain = node.effect ? `${valueText(node.effect)}  ` : '';
    const full = `#${node.id}  ${gain}${node.title.slice(0, 80)}`;
    const key = `${Math.floor(room / 4)} ${full}`;
    if (this.labels.size > 5000) this.labels.clear();
    if (!this.labels.has(key)) {
      const widthOf = (text) => this.pen.measureText(text).width;
      const lead = `#${node.id}  ${gain}`;
      let text = full;
      for (
        let length = Math.min(full.length - 1, Math.floor(room / 4));
        widthOf(text) > room && length > lead.length + 3;
        length -= 1
      ) {
        text = `${full.slice(0, length).trimEnd()}…`;
      }
      text = [text, lead.trim(), `#${node.id}`].find((choice) => widthOf(choice) <= room) || '';
      this.labels.set(key, {text, width: widthOf(text)});
    }
    return this.labels.get(key);
  }

  paintRing(id, colour) {
    const node = this.scene.nodes[id];
    if (!node) return;
    this.pen.beginPath();
    this.pen.arc(this.x(id), this.y(id), Math.max(this.radius(node), 3) + 2.5, 0, 2 * Math.PI);
    Object.assign(this.pen, {strokeStyle: theme.value(colour), lineWidth: 2}).stroke();
  }

  // The tag of the best version.
  paintFlag(x, y) {
    const {pen} = this;
    pen.beginPath();
    pen.roundRect(x - FLAG_WIDTH / 2, y - 8, FLAG_WIDTH, 16, 8);
    pen.fillStyle = theme.value('kept');
    pen.fill();
    pen.save();
    Object.assign(pen, {
      fillStyle: theme.value('card'),
      font: `600 10px ${theme.value('sans')}`,
      textAlign: 'center',
      textBaseline: 'middle',
    });
    pen.fillText('best', x, y + 0.5);
    pen.restore();
  }
}
