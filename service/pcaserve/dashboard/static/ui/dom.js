// The one place where elements are made. Strings become text nodes, never markup.

/** An element. `selector` is a tag with classes, such as "p.hint"; `onclick` and the like listen. */
export function el(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (isShown(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, content);
}

/** Replace the node's children. Lists are flattened; false, null and undefined are left out. */
export function fill(node, ...content) {
  node.replaceChildren(...content.flat(Infinity).filter(isShown));
  return node;
}

function isShown(value) {
  return value !== false && value !== null && value !== undefined;
}
