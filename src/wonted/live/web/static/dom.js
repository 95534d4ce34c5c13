// Describing elements, and bringing real ones into line with the description. They are changed in
// place, so focus and typed text survive an update. Text is never parsed as HTML.

const SVG_TAGS = new Set(["svg", "path", "line"]);
const PROPERTIES = new Set(["value", "checked"]);

// Besides attributes and on... handlers, `key` names an element among its siblings, and `draw` is
// given the element to fill as it likes.
export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return { name, properties: { class: classes.join(" ") || null, ...properties }, children };
}

export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, children);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function patchChildren(parent, children) {
  const old = new Map([...parent.childNodes].map((node) => [node.identity, node]));
  // What is left out keeps its place in the count, so that its siblings keep theirs.
  const nodes = children.flatMap((child, place) => [child].flat(Infinity).flatMap((each, index) => {
    if (!each && each !== 0) return [];
    const identity = `${each.name} ${each.properties?.key ?? `${place}.${index}`}`;
    const node = Object.assign(old.get(identity) ?? create(each), { identity });
    old.delete(identity);
    return [[node, each]];
  }));
  const kept = new Set(nodes.map(([node]) => node));
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  nodes.forEach(([node, wanted], place) => {
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
    patch(node, wanted);
  });
}

function create({ name }) {
  if (!name) return document.createTextNode("");
  return SVG_TAGS.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
}

function patch(node, wanted) {
  if (!wanted.name) {
    if (node.data !== String(wanted)) node.data = wanted;
    return;
  }
  const { key, draw, ...now } = wanted.properties, before = node.described ?? {};
  if (!draw) patchChildren(node, wanted.children);
  for (const name of Object.keys({ ...before, ...now })) {
    const value = now[name];
    if (value === before[name]) continue;
    if (name === "value" && node.matches("input:focus")) now.value = before.value;  // it is being typed in
    else if (name.startsWith("on") || PROPERTIES.has(name)) node[name] = value ?? "";
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.described = now;
  draw?.(node);
}
