// Was that a fault? One incident, its data, and what people make of it.

import { button, change, question, submitting, taught } from "./actions.js";
import { get, json, of, post } from "./api.js";
import { chart } from "./charts.js";
import { h } from "./dom.js";
import { acknowledgeButton, facts, marks } from "./incidents.js";
import { field, quiet, remembering } from "./parts.js";
import { comparison } from "./photo.js";
import { go, link, title } from "./screen.js";
import { counted, isZoned, secondsOf, taskText, when, zoneName } from "./words.js";

const FIRST_CHANNELS = 6;
// Its own charts, and its task's history, open at least this far either side of an incident.
const AROUND_ROWS = 100, AROUND_SECONDS = 600;

const dataOf = remembering(({ id, channels }) => get(`incidents/${id}/${channels ? "exhibit" : "pictures"}`));

export const incident = {
  name: "incidents",
  subject: (at) => at.incident,

  async load(at) {
    const shown = await get(of("incidents", at.incident));
    return { ...shown, data: shown.has_exhibit && await dataOf([shown.id, shown.stop_row, shown.state, shown.peak], shown) };
  },

  draw(shown, at) {
    const { id, task, number, reason, data, comments } = shown;
    const comment = async (fields, form) => {
      await post(`incidents/${id}/comments`, {}, json({ text: fields.get("text") }));
      form.reset();
    };
    return [
      title(`Incident ${number}`, task && [" of ", h("a", { href: link({ task, ...around(shown) }) }, taskText(task))]),
      h("div.card.incident", {}, h("p", {}, marks(shown), quiet(facts(shown))), h("p.lead", {}, reason),
        h("div.bar", {}, acknowledgeButton(shown), normalButton(shown), shown.has_examples && faultButton(shown))),
      data ? h("div.card", {}, data.heat ? comparison(data) : charts(shown, at)) : h("p.quiet", {}, "No rows and no photo are kept for it."),
      h("h2", {}, "Comments"),
      comments.length > 0 && h("ul.card.rows", {}, comments.map(({ at, text }) => h("li", {}, quiet(when(at)), h("p.comment", {}, text)))),
      h("form.bar", { onsubmit: submitting(comment) },
        h("textarea.grow", { name: "text", rows: 2, maxlength: 4000, required: true, "aria-label": "A comment", placeholder: "What was found, and what was done" }),
        h("button", {}, "Comment")),
    ];
  },
};

function around({ start, end }) {
  if (!start) return {};
  const [first, last] = [start, end].map(secondsOf), margin = Math.max(2 * (last - first), AROUND_SECONDS);
  return { start: first - margin, end: last + margin };
}

function charts({ data, channels: blamed, start_row, start: began }, { all }) {
  const { start, stop, channels, expected, totals, zoned } = data, timed = data.times.length > 0;
  const names = [...new Set([...blamed, ...Object.keys(channels)])].filter((name) => Object.hasOwn(channels, name));
  const times = timed ? data.times : channels[names[0]].map((_, n) => start_row - start + n);
  const widened = (rows) => [times[Math.max(start - rows, 0)], times[Math.min(stop + rows, times.length) - 1]];
  const axis = { times, timed, zoned, spans: [widened(0)], range: widened(Math.max(stop - start, AROUND_ROWS)) };
  const drawn = all ? names : names.slice(0, Math.min(blamed.length || 1, FIRST_CHANNELS));
  const rate = (values) => values.map((value, n) => value === null || (values[n - 1] ?? null) === null ? null : value - values[n - 1]);
  return [
    h("p.quiet", {}, `Green is what was expected. ${timed ? `Times are ${zoneName(times[0], isZoned(began))}` : "The axis counts rows"}. Drag to zoom in, and double-click to zoom out.`),
    drawn.map((name) => totals.includes(name) ? chart(`${name}, its rise in each row`, data, axis, [rate(channels[name])], expected[name])
      : chart(name, data, axis, [channels[name]], expected[name])),
    drawn.length < names.length && h("button", { onclick: () => go({ all: 1 }) }, `Show ${counted(names.length - drawn.length, "more channel")}`),
  ];
}

function normalButton({ id, task, lesson, teachable }) {
  const undo = async () => {
    await change(`${of("tasks", task)}/undo`, { lesson, keep: true });
    return { text: `Took back lesson ${lesson} of ${taskText(task)}.` };
  };
  const teach = async () => {
    const content = h("p", {}, "The same pattern will no longer alarm. Everything else stays as it is, and you can undo this.");
    return await question("Was this normal?", content, "Mark as normal") && taught([await change(`incidents/${id}/normal`)]);
  };
  return lesson ? button("It was not normal", undo) : teachable && button("Mark as normal…", teach);
}

const faultButton = ({ id }) => button("Keep as a fault…", async () => {
  const content = [h("p", {}, "No later lesson or setting will let it pass unasked, and an incident like it will bear its name."),
    field("Its name", h("input", { name: "name", required: true, maxlength: 256, placeholder: "cavitation" }))];
  const answer = await question("Keep it as a known fault", content, "Keep");
  return answer && { text: `Kept as “${(await post(`incidents/${id}/fault`, answer)).fault.name}”.` };
});
