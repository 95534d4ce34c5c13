// Small pieces that several screens use.

import { h } from "./dom.js";
import { go } from "./screen.js";
import { thousands } from "./words.js";

export const pill = (kind, text = kind) => h(`span.pill.${kind}`, {}, text);
export const quiet = (...text) => h("span.quiet", {}, text);
export const field = (label, control, hint) => h("label", {}, label, control, hint && quiet(hint));

// `choices` are pairs of a value and its text.
export const select = (properties, choices) =>
  h("select", properties, choices.map(([value, text]) => h("option", { value, key: value }, text ?? value)));

export const suggestions = (id, names) => h("datalist", { id }, names.map((value) => h("option", { value })));

// Its buttons are never disabled, which would take the focus from them.
export function pager(offset, size, total) {
  const turn = (text, to, possible) =>
    h("button", { "aria-disabled": String(!possible), onclick: () => possible && go({ offset: to || null }) }, text);
  const range = `${thousands(Math.min(offset + 1, total))} to ${thousands(Math.min(offset + size, total))} of ${thousands(total)}`;
  return (total > size || offset > 0) && h("div.bar.pager", {}, quiet(range),
    turn("Previous", Math.max(offset - size, 0), offset > 0), turn("Next", offset + size, offset + size < total));
}

// Calls `load` again only when the key has changed.
export function remembering(load) {
  let last, value;
  return async (key, ...values) => {
    const wanted = JSON.stringify(key);
    if (last !== wanted) [value, last] = [await load(...values), wanted];
    return value;
  };
}
