// Where each node goes: x in generations from the root, and y in rows. Nothing here recurses, as a tree may be as deep
// as it is large.
'use strict';

const MOST_LOOSE_LEAVES = 16; // more of one parent are packed into a block, or a knob search is one endless column
const WIDEST_BLOCK = 0.7; // of a generation, which leaves room for the next one's edges
const BLOCK_COLUMN = 0.09;
const BLOCK_ROW = 0.75;
const MOST_BLOCK_COLUMNS = 48;

// d3.hierarchy() takes time quadratic in the depth to link a tree, so it only makes the nodes here.
function addBox(parent, data) {
  const box = Object.assign(d3.hierarchy(data), {parent, depth: parent ? parent.depth + 1 : 0});
  if (parent) (parent.children = parent.children || []).push(box);
  return box;
}

function layOutTree(nodes) {
  const children = nodes.map(() => []);
  for (const node of nodes) if (node.parent !== null) children[node.parent].push(node.id);

  const boxes = [addBox(null, {id: 0, rows: 1})];
  for (let next = 0; next < boxes.length; next += 1) {
    const box = boxes[next];
    if (box.data.members) continue;
    const own = children[box.data.id];
    const isPlainLeaf = (id) => !children[id].length && !['kept', 'leads', 'open'].includes(nodes[id].kind);
    const members = own.filter(isPlainLeaf);
    const packs = members.length > MOST_LOOSE_LEAVES;
    if (packs) {
      const columns = Math.min(Math.ceil(Math.sqrt(members.length)), MOST_BLOCK_COLUMNS);
      boxes.push(
        addBox(box, {
          members,
          columns,
          width: Math.min(columns * BLOCK_COLUMN, WIDEST_BLOCK),
          rows: Math.ceil(members.length / columns) * BLOCK_ROW + 0.75,
        }),
      );
    }
    for (const id of own) if (!packs || !isPlainLeaf(id)) boxes.push(addBox(box, {id, rows: 1}));
  }
  d3
    .tree()
    .nodeSize([1, 1])
    .separation((a, b) => (a.data.rows + b.data.rows) / 2 + (a.parent === b.parent ? 0 : 0.3))(boxes[0]);

  const layout = {
    children,
    x: new Float64Array(nodes.length),
    y: new Float64Array(nodes.length),
    pitch: new Float64Array(nodes.length), // across, between the members of its block; 0 outside one
    blocks: [],
    top: 0,
    bottom: 0,
    right: 0,
    finestPitch: 1,
  };
  for (const {data, depth, x: middle, parent} of boxes) {
    const half = (data.rows - 1) / 2;
    layout.top = Math.min(layout.top, middle - half);
    layout.bottom = Math.max(layout.bottom, middle + half);
    layout.right = Math.max(layout.right, depth + (data.width || 0));
    if (data.members) {
      placeBlock(layout, data, depth, middle, parent.data.id);
    } else {
      layout.x[data.id] = depth;
      layout.y[data.id] = middle;
    }
  }
  layout.reach = reachOfLabels(boxes, nodes.length);
  return layout;
}

// For each node, how many later generations its label may run into before it meets another family.
function reachOfLabels(boxes, count) {
  const families = []; // by the parents' depth: the rows that their edges and children span
  for (const {children, depth, x} of boxes.filter((box) => box.children)) {
    const [first, last] = [children[0], children[children.length - 1]];
    (families[depth] = families[depth] || []).push([
      Math.min(x, first.x - first.data.rows / 2) - 0.4,
      Math.max(x, last.x + last.data.rows / 2) + 0.4,
    ]);
  }
  const isTaken = (depth, row) => {
    const span = families[depth][sortedPlace(families[depth], row)];
    return span && span[0] < row;
  };
  const reach = new Float64Array(count);
  for (const {data, depth, x} of boxes.filter((box) => !box.data.members)) {
    let free = 0;
    while (free < 4 && families[depth + free] && !isTaken(depth + free, x)) free += 1;
    reach[data.id] = families[depth + free] ? free : Infinity;
  }
  return reach;
}

// The first of the sorted `spans` that ends past `row`.
function sortedPlace(spans, row) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle][1] <= row) low = middle + 1;
    else high = middle;
  }
  return low;
}

function placeBlock(layout, {members, columns, width}, left, middle, parent) {
  const pitch = width / columns;
  const height = Math.ceil(members.length / columns) * BLOCK_ROW;
  const top = middle - height / 2;
  members.forEach((id, place) => {
    layout.x[id] = left + ((place % columns) + 0.5) * pitch;
    layout.y[id] = top + (Math.floor(place / columns) + 0.5) * BLOCK_ROW;
    layout.pitch[id] = pitch;
  });
  layout.blocks.push({parent, left, top, middle, width, height});
  layout.finestPitch = Math.min(layout.finestPitch, pitch);
}
