// Charts over time, drawn by Plotly, which is fetched only when the first is shown.

import { h } from "./dom.js";
import { redraw } from "./screen.js";
import { clockSeconds, clockText } from "./words.js";

const dark = matchMedia("(prefers-color-scheme: dark)");
dark.onchange = redraw;
let library;

const plotly = () => library ??= new Promise((resolve, reject) => {
  const onerror = () => { library = null; reject(new Error("The charts could not be loaded.")); };
  document.head.append(Object.assign(document.createElement("script"), { src: "static/plotly.js", onload: () => resolve(window.Plotly), onerror }));
});

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// `axis` has `times` (seconds, or row numbers unless `timed`), `zoned`, `gaps`, shaded `spans`, and
// perhaps a `range` and `onzoom(start, end)`. `values` and `expected` are each a low and a high edge.
// Without `expected`, the values are scores. It is drawn again only when `source` is another object.
export function chart(caption, source, axis, values, expected) {
  const draw = async (node) => {
    if (node.source === source && node.dark === dark.matches) return;
    Object.assign(node, { source, dark: dark.matches });
    const Plotly = await plotly().catch((error) => { node.source = null; node.textContent = error.message; });
    if (!Plotly || !node.isConnected) return;
    if (!node.data) node.textContent = "";
    await Plotly.react(node, ...figureOf(axis, values, expected), { displayModeBar: false, responsive: true, showTips: false, doubleClick: "autosize" });
    node.removeAllListeners("plotly_relayout");
    node.on("plotly_relayout", (changes) => {
      const ends = [changes["xaxis.range[0]"], changes["xaxis.range[1]"]];
      if (ends.every(Boolean)) axis.onzoom?.(...ends.map((end) => clockSeconds(end, axis.zoned)));
      else if (changes["xaxis.autorange"]) axis.onzoom?.(null, null);
    });
    sweep(Plotly, node);
  };
  return h("figure.chart", { key: caption }, h("figcaption", {}, caption), h("div", { role: "img", "aria-label": caption, draw }));
}

// Plotly holds on to a chart until it is purged.
const drawn = new Set();
function sweep(Plotly, node) {
  drawn.add(node);
  for (const old of drawn) if (!old.isConnected && drawn.delete(old)) Plotly.purge(old);
}

function figureOf({ times, timed, zoned, gaps = [], spans, range }, values, expected) {
  const at = (time) => timed ? clockText(time, zoned) : time, labels = times.map(at), breaks = new Set(gaps);
  // Through each point's lowest and highest, so that thinning loses no spike.
  const points = labels.flatMap((x, n) => [
    ...breaks.has(n) ? [[x, null]] : [], ...[...new Set(values.map((edge) => edge[n]))].map((y) => [x, y])]);
  const { x, y } = xy(points);
  const line = {
    x, y: expected ? y : y.map(scoreHeight), customdata: y, hovertemplate: "%{customdata:.6~g}<extra></extra>",
    mode: points.length > 1 ? "lines" : "markers", line: { color: colour("line"), width: 1.3 },
  };
  const band = expected && { ...xy(outline(labels, expected, breaks)), mode: "lines", fill: "toself", fillcolor: `${colour("taught")}38`, line: { width: 0 }, hoverinfo: "skip" };
  const shapes = spans.map(([start, end]) => ({
    type: "rect", x0: at(start), x1: at(end), yref: "paper", y0: 0, y1: 1, layer: "below",
    fillcolor: colour("alarm"), opacity: 0.2, line: { color: colour("alarm"), width: 2 },
  }));
  const threshold = { type: "line", xref: "paper", x0: 0, x1: 1, y0: 1, y1: 1, line: { color: colour("alarm"), width: 1, dash: "dash" } };
  const grid = { gridcolor: colour("rule"), zeroline: false };
  const highest = Math.max(1.5, ...values[0]), ticks = [0, 1, ...highest < 30 ? [3, 10] : highest < 3000 ? [10, 100, 1000] : [100, 1e4, 1e6]];
  const scores = { range: [0, 1.05 * scoreHeight(highest)], tickvals: ticks.map(scoreHeight), ticktext: ticks.map(String) };
  const [first, last] = range ?? [times[0], times.at(-1)];
  return [[band, line].filter(Boolean), {
    height: 150, margin: { l: 52, r: 10, t: 4, b: 36 }, showlegend: false, hovermode: "x",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",  // a finger must still scroll
    paper_bgcolor: "#0000", plot_bgcolor: "#0000", font: { color: colour("quiet"), size: 11, family: "system-ui, sans-serif" },
    xaxis: { ...grid, type: timed ? "date" : "linear", range: [at(first), at(last > first ? last : first + 1)], tickangle: 0 },
    yaxis: { ...grid, fixedrange: true, exponentformat: "SI", ...!expected && scores },
    shapes: expected ? shapes : [...shapes, threshold],
  }];
}

// Linear up to the threshold and logarithmic over it, so that no peak flattens the rest.
const scoreHeight = (score) => score > 1 ? 1 + Math.log(score) / 2 : score;
const xy = (points) => ({ x: points.map(([x]) => x), y: points.map(([, y]) => y) });

// A closed shape for each unbroken stretch of the band.
function outline(labels, [low, high], breaks) {
  const stretches = [[]];
  labels.forEach((_, n) => {
    if (breaks.has(n) || low[n] === null) stretches.push([]);
    if (low[n] !== null) stretches.at(-1).push(n);
  });
  return stretches.filter((own) => own.length).flatMap((own) =>
    [...own.map((n) => [labels[n], high[n]]), ...own.toReversed().map((n) => [labels[n], low[n]]), [null, null]]);
}

// Too small and too many to be worth a chart each. The threshold is at half the height.
export function sparkline(scores) {
  const top = scoreHeight(Math.max(5, ...scores)) - 1;
  const y = (score) => (score < 1 ? 29 - 14 * score : 15 - 14 * (scoreHeight(score) - 1) / top).toFixed(1);
  const d = scores.map((score, n) => score === null ? "" : `${(scores[n - 1] ?? null) === null ? "M" : "L"}${n} ${y(score)}`).join("");
  return h("svg.sparkline", { viewBox: `0 0 ${Math.max(scores.length - 1, 1)} 30`, preserveAspectRatio: "none", "aria-hidden": "true" },
    scores.length > 0 && [h("line", { x2: scores.length, y1: 15, y2: 15 }), h("path", { d })]);
}
