// Makes and updates elements. A string only ever becomes a text node or an attribute's value.
'use strict';

const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

// el('p.muted', {title: 'A tip'}, 'text', element, [more]). Attributes are optional, and false children are dropped.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const isDrawing = tag === 'svg' || tag === 'path';
  const element = isDrawing ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  if (classes.length) element.setAttribute('class', classes.join(' ').trim());
  const hasAttributes = children[0] && children[0].constructor === Object;
  for (const [name, value] of Object.entries(hasAttributes ? children.shift() : {})) {
    if (name === 'style') Object.assign(element.style, value);
    else if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value);
  }
  for (const child of present(children)) element.append(child);
  return element;
}

// Arbor's own messages mark commands with backticks.
function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? el('code', part) : part));
}

const lastFilling = new WeakMap();

// Sets what `parent` holds, and hides it if that is nothing. What has not changed is left alone, so that a live update
// takes no text selection; where something has, the focus, the scrolling and what was unfolded are carried over.
function fill(parent, ...children) {
  const fresh = el('div', children);
  const parts = [...fresh.childNodes];
  const before = lastFilling.get(parent) || [];
  lastFilling.set(
    parent,
    parts.map((part) => part.cloneNode(true)),
  );
  parent.hidden = parts.length === 0;

  const focused = parent.contains(document.activeElement) && document.activeElement;
  const twins = () =>
    [...parent.querySelectorAll(focused.tagName)].filter((one) => identity(one) === identity(focused));
  const place = focused ? twins().indexOf(focused) : -1;
  const held = [...parent.childNodes];
  held.slice(parts.length).forEach((old) => old.remove());
  parts.forEach((part, index) => {
    if (index >= held.length) parent.append(part);
    else if (!part.isEqualNode(before[index] || null)) replaceKeepingState(held[index], part);
  });
  if (place >= 0 && !focused.isConnected) {
    const heir = twins()[place] || twins().pop();
    if (heir) heir.focus({preventScroll: true});
  }
}

function identity(element) {
  return element.dataset.key || element.getAttribute('href') || element.className;
}

function replaceKeepingState(old, fresh) {
  const stateful = (root) =>
    root.querySelectorAll ? [root, ...root.querySelectorAll('details, .scrolls, .wide')] : [];
  const states = stateful(old).map(({tagName, open, scrollTop, scrollLeft}) => ({
    tagName,
    open,
    scrollTop,
    scrollLeft,
  }));
  old.replaceWith(fresh);
  stateful(fresh).forEach((element, index) => {
    const state = states[index];
    if (!state || state.tagName !== element.tagName) return;
    if (state.tagName === 'DETAILS') element.open = state.open;
    if (state.scrollTop || state.scrollLeft) element.scrollTo(state.scrollLeft, state.scrollTop);
  });
}

// Calls the action that `actions` has for the event's key. The browser keeps its own shortcuts.
function onKeys(element, actions) {
  element.addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key](event);
  });
}
