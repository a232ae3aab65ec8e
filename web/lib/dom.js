// Builds elements and keeps them up to date. Strings only ever become text, never markup.

/** Flattens content, and drops what a condition such as `failed && h(...)` left behind. */
function toNodes(content) {
  return content
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(child)));
}

/** `h("a.button", { href }, "Open")`. The attributes may be left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  element.append(...toNodes(content));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || value === false) continue;
    if (name === "value" || name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Replaces all that `parent` holds. */
export function fill(parent, ...content) {
  parent.replaceChildren(...toNodes(content));
}

/**
 * As `fill`, but edits the nodes that are there, so that focus, selected text and a click in
 * progress survive. Siblings are paired by tag and `data-key`. Of the handlers only `onclick` is
 * carried over, so this is for text, links and buttons, and not for fields.
 */
export function update(parent, ...content) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.key}`;
  const spare = Map.groupBy(parent.childNodes, identity);
  const children = toNodes(content).map((fresh) => {
    const old = spare.get(identity(fresh))?.shift();
    return old ? edit(old, fresh) : fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function edit(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else {
    // Work in progress marks its button, and outlasts any number of updates.
    fresh.ariaBusy = old.ariaBusy;
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    old.onclick = fresh.onclick;
    update(old, [...fresh.childNodes]);
  }
  return old;
}

let ids = 0;
export const uniqueId = () => `id${++ids}`;
