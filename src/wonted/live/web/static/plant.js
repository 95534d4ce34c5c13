// What needs me now? Every task, worst first.

import { button, question, restore } from "./actions.js";
import { get, of, remove } from "./api.js";
import { sparkline } from "./charts.js";
import { h } from "./dom.js";
import { pager, pill, quiet } from "./parts.js";
import { go, link, title } from "./screen.js";
import { ago, counted, scoreText, taskText, thousands } from "./words.js";

const PAGE = 30;
const MEANINGS = {
  alarming: "An incident is open.",
  silent: "Its rows have stopped coming.",
  recovered: "An incident is over, and nobody has acknowledged it.",
  flagged: "A check of files found something, and nobody has acknowledged it.",
  healthy: "Its rows are as they were taught.",
  idle: "No rows are being judged.",
};

export const statePill = (state) => h(`span.pill.${state}`, { title: MEANINGS[state] }, state);

export const plant = {
  name: "plant",

  async load({ search, state, offset }) {
    const [tasks, { removed }] = await Promise.all([get("plant", { search, state, offset, limit: PAGE }), get("removed")]);
    return { ...tasks, removed };
  },

  draw({ tasks, total, states, strays, removed }, { search = "", state, offset = 0 }) {
    const all = Object.values(states).reduce((sum, count) => sum + count);
    const chip = (name, count, text = name) => h("button.chip", { key: text, "aria-pressed": String(state === name), onclick: () => go({ state: name }) },
      h("b", { class: count ? name : null }, thousands(count)), ` ${text}`);
    const oninput = (event) => go({ search: event.target.value }, { remember: false });
    return [
      h("div.bar.heading", {}, title("The plant"),
        h("input", { type: "search", placeholder: "Find a task", "aria-label": "Find a task", value: search, oninput })),
      h("div.bar", {}, chip(undefined, all, "in all"), Object.entries(states).map(([name, count]) => (count > 0 || name === state) && chip(name, count))),
      strays > 0 && h("p.card", {}, h("a", { href: link({ view: "incidents", state: "waiting" }) }, `${counted(strays, "incident")} in files that fit no task`)),
      tasks.length ? h("ul.card.rows", { id: "tasks" }, tasks.map(row))
        : h("p.card", {}, all || search ? "No task fits that." : ["Nothing is taught yet. ", h("a", { href: link({ view: "files" }) }, "Teach some normal data"), " to begin."]),
      pager(Number(offset), PAGE, total),
      removed.length > 0 && [h("h2", {}, "Removed lately"), h("ul.card.rows", {}, removed.map(removedRow))],
    ];
  },
};

function row({ name, state, open, waiting, incident, score, seconds_ago, sparkline: scores }) {
  const facts = [seconds_ago !== null && (state !== "silent" || seconds_ago >= 60) && ago(seconds_ago), open > 1 && `${open} open`, waiting > 0 && `${thousands(waiting)} to acknowledge`];
  return h("li.task", { key: name, "data-state": state },
    statePill(state),
    h("div", {}, h("a.name", { href: link({ task: name }) }, taskText(name)), " ", quiet(facts.filter(Boolean).join(" · ")),
      incident && h("p", {}, pill(incident.severity), " ", h("a.reason", { href: link({ incident: incident.id }) }, incident.reason),
        incident.peak !== null && [" ", quiet(`peak\u00a0${scoreText(incident.peak)}`)])),
    sparkline(scores),
    h("span.score", { title: "The newest score. 1 is the threshold." }, scoreText(state === "silent" ? null : score)));
}

function removedRow(name) {
  const discard = async () => {
    const content = h("p", {}, "Its lesson, its known faults and its incidents cannot be restored after this.");
    if (await question(`Delete ${taskText(name)} for good?`, content, "Delete")) await remove(of("removed", name));
  };
  return h("li.bar", { key: name }, h("span.grow", {}, taskText(name)), button("Restore", () => restore(name)), button("Delete…", discard));
}
