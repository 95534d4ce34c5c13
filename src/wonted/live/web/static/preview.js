// What was understood of a table, before anything is done with it.

import { noteList } from "./actions.js";
import { h } from "./dom.js";
import { explained } from "./options.js";
import { go } from "./screen.js";
import { counted, figure, taskText, when } from "./words.js";

const MOST_NAMED = 8;

export function previewCard({ path, task, problem, fits = [], machines, rows, start, end, channels, head, notes }, choose) {
  const others = fits.includes(task) || (task && !problem) ? [] : fits.slice(0, MOST_NAMED);
  return h("section.card", { id: "preview" },
    h("h3", {}, path),
    problem && h("p.question", {}, explained(problem, choose)),
    others.length > 0 && h("p.bar", {}, "It has the channels of",
      others.map((name) => h("button.choice", { onclick: () => go({ task: name }, { remember: false }) }, taskText(name))),
      fits.length > MOST_NAMED && `and ${fits.length - MOST_NAMED} more`),
    !problem && !head && h("progress", { "aria-label": "Reading" }),
    head && [
      machines.length > 0 && h("p", {}, `${counted(machines.length, "machine")}: ${machines.slice(0, MOST_NAMED).join(", ")}${machines.length > MOST_NAMED ? " and more" : ""}. The first has:`),
      h("p", {}, `${counted(rows, "row")} of ${counted(channels.length, "channel")}`, start && `, ${when(start, end)}`),
      h("div.scrolling", { tabindex: 0, role: "region", "aria-label": "The first rows" }, h("table", {},
        h("tr", {}, start && h("th", {}, "Time"), channels.map((name) => h("th.number", {}, name))),
        head.map(({ time, values }) => h("tr", {}, time && h("td", {}, when(time)), values.map((value) => h("td.number", {}, figure(value))))))),
      noteList(notes, choose),
    ]);
}
