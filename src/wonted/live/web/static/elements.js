// Building elements and charts. Text is only ever added as text, never parsed as HTML.

const WIDTH = 1000, HEIGHT = 100, EDGE = 3;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const pill = (kind, text) => element("span", { className: `pill ${kind}` }, text);
export const quiet = (text) => element("span", { className: "quiet" }, text);
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// A score under the threshold is never rounded up to it.
export const scoreText = (score) => score < 1 ? Math.min(score, 0.99).toFixed(2) : score.toFixed(1);

export function scoreChart(scores) {
  const top = Math.max(1.25, ...scores);
  const y = scale(0, top), threshold = shape("line", { x1: 0, x2: WIDTH, y1: y(1), y2: y(1) });
  const caption = `The last ${counted(scores.length, "score")}, on a scale of 0 to ${top.toFixed(1)}.`
    + " The dashed line is the threshold.";
  return figure(caption, threshold, line(scores, y));
}

export function channelChart(name, values, start, stop) {
  const known = values.filter((value) => value !== null);
  const low = Math.min(...known), high = Math.max(...known), row = WIDTH / values.length;
  const width = Math.max((stop - start) * row, EDGE);
  const shade = shape("rect", { x: start * row, width, height: HEIGHT });
  const digits = Math.ceil(Math.log10(Math.max(-low, high) / (high - low || 1) + 1)) + 2;
  const [from, to] = [low, high].map((end) => Number(end.toPrecision(Math.min(digits || 3, 15))));
  const caption = known.length ? `${name}, ${from} to ${to}` : `${name}, no data`;
  return figure(caption, shade, line(values, scale(low, high)));
}

function figure(caption, ...shapes) {
  const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" };
  const chart = shape("svg", { ...box, "aria-label": caption });
  chart.append(...shapes);
  return [element("figcaption", {}, caption), chart];
}

function line(values, y) {
  const x = (row) => (row + 0.5) * WIDTH / values.length;
  const steps = values.map((value, row) => value === null ? ""
    : `${(values[row - 1] ?? null) === null ? "M" : "L"}${x(row).toFixed(1)},${y(value).toFixed(1)}`);
  return shape("path", { d: steps.join("") });
}

function scale(low, high) {
  return (value) => HEIGHT - EDGE - (HEIGHT - 2 * EDGE) * (value - low) / (high - low || 1);
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}
