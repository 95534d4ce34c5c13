// The list of incidents, and the line that each has wherever it is listed.

import { button, question } from "./actions.js";
import { download, get, post } from "./api.js";
import { h } from "./dom.js";
import { field, pager, pill, quiet, select, suggestions } from "./parts.js";
import { go, link, redraw, title } from "./screen.js";
import { counted, midnight, scoreText, taskText, when } from "./words.js";

const PAGE = 25;
const STATES = [["", "Any"], ["open", "Open"], ["waiting", "To acknowledge"], ["acknowledged", "Acknowledged"], ["over", "Recovered"], ["found", "Found in a file"], ["withdrawn", "Withdrawn"]];
const SEVERITIES = [["", "Any"], ["high", "High"], ["medium", "Medium"], ["low", "Low"]];
const STATE_PILLS = { opened: ["alarming", "open"], recovered: ["plain", "recovered"], closed: ["plain", "recovered"], withdrawn: ["plain", "withdrawn"] };

let names = [];

// An input that suggests the tasks whose names hold what is typed.
export function taskInput(value, onchange) {
  const suggest = async (event) => {
    const { tasks } = await get("plant", { search: event.target.value }).catch(() => ({ tasks: [] }));
    names = tasks.map(({ name }) => name);
    redraw();
  };
  return [field("Task", h("input", { id: "task", list: "task-names", autocomplete: "off", value, onchange, onfocus: suggest, oninput: suggest })), suggestions("task-names", names)];
}

const filterOf = ({ task, state, severity, from, to }) =>
  ({ task, state, severity, since: from && midnight(from), until: to && midnight(to, 1) });

export const incidents = {
  name: "incidents",
  load: async (at) => get("incidents", { ...filterOf(at), offset: at.offset, limit: PAGE, open_first: true }),

  draw({ incidents, total }, at) {
    const bound = (name) => ({ value: at[name] ?? "", onchange: (event) => go({ [name]: event.target.value.trim() }) });
    return [
      h("div.bar.heading", {}, title("Incidents"), h("div.bar", {},
        total > 0 && acknowledgeAll(filterOf(at)), button("Export CSV", () => download("incidents.csv", filterOf(at))))),
      h("div.fields.filters", {}, taskInput(at.task ?? "", bound("task").onchange),
        field("State", select(bound("state"), STATES)), field("Severity", select(bound("severity"), SEVERITIES)),
        field("From", h("input", { type: "date", max: "9998-12-31", ...bound("from") })), field("To", h("input", { type: "date", max: "9998-12-31", ...bound("to") }))),
      h("p.quiet", { id: "count" }, counted(total, "incident"), total > 1 && ": open ones first, then the newest"),
      incidentList(incidents),
      pager(Number(at.offset ?? 0), PAGE, total),
    ];
  },
};

export const acknowledgeAll = (filter) => button("Acknowledge all…", async () => {
  // Only those that are there now: one that comes while the question is open has not been seen.
  const [newest] = (await get("incidents", { limit: 1 })).incidents, seen = { ...filter, before: newest.number + 1 };
  if (!await question("Acknowledge them all?", h("p", {}, "This is for the whole list, on every page. An open incident stays an alarm."), "Acknowledge")) return null;
  const { acknowledged } = await post("incidents/acknowledge", seen);
  return { text: `Acknowledged ${counted(acknowledged, "incident")}.` };
});

export const incidentList = (incidents) => incidents.length > 0 && h("ul.card.rows", {}, incidents.map((incident) =>
  h("li.bar.incident", { key: incident.id },
    h("div.grow", {}, h("p", {}, marks(incident), h("b", {}, taskText(incident.task)), " ", quiet(facts(incident))),
      h("a.reason", { href: link({ incident: incident.id }) }, incident.reason)),
    acknowledgeButton(incident))));

export function marks({ severity, state, lesson }) {
  const standing = lesson ? ["healthy", `normal since lesson ${lesson}`] : STATE_PILLS[state];
  return [pill(severity), " ", standing && pill(...standing), " "];
}

export function facts({ start, end, start_row, stop_row, source, path, peak, seen_at }) {
  const rows = start_row < stop_row && (source || !start) && `rows ${start_row}:${stop_row}`;
  return [start ? when(start, end) : `found ${when(seen_at)}`, source ?? path, rows, peak !== null && `peak ${scoreText(peak)}`].filter(Boolean).join(" · ");
}

export const acknowledgeButton = ({ id, acknowledged, state }) => state !== "withdrawn" && button(
  acknowledged ? "Acknowledged" : "Acknowledge",
  async () => { await post(`incidents/${id}/acknowledge`, { acknowledged: !acknowledged }); },
  { "aria-pressed": String(acknowledged) });
