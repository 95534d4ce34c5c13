// A photo, large, with or without its heat map, beside a good one.

import { h } from "./dom.js";

// Photos this many times as wide as they are tall go one above the other.
const STRIP = 2;

export function comparison({ plain, heat, good, good_name }) {
  const onload = ({ target }) => target.closest(".comparison").classList.toggle("strips", target.naturalWidth > STRIP * target.naturalHeight);
  return h("div.comparison", {},
    h("label.toggle", {}, h("input", { type: "checkbox", checked: true }), "Heat map"),
    h("figure", {}, h("img.plain", { src: plain, alt: "The photo", onload }), h("img.heat", { src: heat, alt: "The photo under its heat map" }),
      h("figcaption", {}, "Yellow is at the threshold, and red is well over it.")),
    good && h("figure", {}, h("img", { src: good, alt: "A good photo" }), h("figcaption", {}, `The most alike good photo: ${good_name}`)));
}
