// Builds and updates elements. Every string becomes text here, so no other file needs to escape.

const SVG_TAGS = new Set(['svg', 'path']);
const HANDLERS = ['onclick', 'oninput', 'onsubmit'];
const LABELS = ['title', 'aria-label'];
const TEXT_MAX = 4000;
// eslint-disable-next-line no-control-regex
const UNSEEN = /[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

// Writes control and bidirectional characters as the text reports do, and cuts endless text.
export function visible(value) {
  const text = String(value);
  const cut = text.length > TEXT_MAX ? `… (${text.length - TEXT_MAX} more characters)` : '';
  return text.slice(0, TEXT_MAX).replace(UNSEEN, character => {
    const hex = character.charCodeAt(0).toString(16);
    return hex.length > 2 ? `\\u${hex.padStart(4, '0')}` : `\\x${hex.padStart(2, '0')}`;
  }) + cut;
}

export const known = value => value !== undefined && value !== null && value !== false;

// Joins the parts that are there.
export const joined = (separator, ...parts) =>
  parts.filter(part => known(part) && part !== '').join(separator);

const nodes = children => children.flat(Infinity).filter(known)
  .map(child => child instanceof Node ? child : document.createTextNode(visible(child)));

// h('a.button', {href}, 'text', [more]). The attributes are optional, and what is undefined, null
// or false is left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const element = SVG_TAGS.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  const attributes = children[0] && children[0].constructor === Object ? children.shift() : {};

  for (const [name, value] of Object.entries(attributes).filter(entry => known(entry[1]))) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name === 'class') classes.push(value);
    else element.setAttribute(name, LABELS.includes(name) ? visible(value) : value);
  }
  if (classes.length) element.setAttribute('class', classes.join(' '));
  for (const child of nodes(children)) element.append(child);
  return element;
}

function patchNode(old, wanted) {
  if (old.nodeName !== wanted.nodeName) {
    old.replaceWith(wanted);
  } else if (old instanceof Text) {
    if (old.data !== wanted.data) old.data = wanted.data;
  } else {
    for (const name of old.getAttributeNames())
      if (!wanted.hasAttribute(name)) old.removeAttribute(name);
    for (const {name, value} of wanted.attributes)
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    for (const name of HANDLERS) old[name] = wanted[name];
    patchChildren(old, [...wanted.childNodes]);
  }
}

function patchChildren(parent, wanted) {
  const old = [...parent.childNodes];
  wanted.forEach((node, i) => old[i] ? patchNode(old[i], node) : parent.append(node));
  old.slice(wanted.length).forEach(node => node.remove());
}

// Makes the children of `parent` look like these new ones. It changes only what differs, so that
// focus, a selection and a click in progress outlive an update.
export const patch = (parent, ...children) => patchChildren(parent, nodes(children));

// Puts these very nodes into `parent`.
export const fill = (parent, ...children) => parent.replaceChildren(...nodes(children));
