// A control for each option of reading and teaching. The server's messages name options as the
// command line does, so those names are turned into these controls' labels, or into choices.

import { h } from "./dom.js";
import { field, select } from "./parts.js";

// Those that a check takes too are `always`. A `list` has its items parted by semicolons.
const OPTIONS = {
  day_first: { label: "Dates such as 01/02/2024", always: true, choices: [["true", "Day first"], ["false", "Month first"]] },
  decimal: { label: "Decimal mark", always: true, choices: [[".", "Point"], [",", "Comma"]] },
  time_format: { label: "Time format", always: true, hint: "Such as %Y-%j %Hh%M" },
  timezone: { label: "Time zone", always: true, hint: "Such as Europe/Berlin" },
  encoding: { label: "Encoding", always: true, hint: "Such as cp1251" },
  rows: { label: "Rows", always: true, hint: "Such as 0:400" },
  start: { label: "From time", always: true, hint: "Such as 2025-03-03 06:00" },
  end: { label: "To time", always: true },
  time: { label: "Time column", column: true },
  by: { label: "Machine column", column: true, hint: "One task for each machine in it" },
  pivot: { label: "Tag column", column: true, hint: "Where each row holds one tag" },
  ignore: { label: "Leave out", list: true, hint: "Such as Batch; Operator" },
  every: { label: "Resample", hint: "Such as 1min" },
  off: { label: "Stopped when", hint: "Such as Current < 0.5" },
  context: { label: "Context", list: true, hint: "Explains and never alarms: Load; Ambient" },
  cycle: { label: "Cycle", hint: "Its rows, or the column that numbers cycles" },
  kind: { label: "Kinds", list: true, hint: "Such as Direction=angle; kWh=total" },
  limit: { label: "Limits", list: true, hint: "Such as Bearing > 90; Flow < 2" },
  tiles: { label: "Tiles", hint: "For large photos, such as 3x2" },
  method: { label: "Method", choices: [["nearest"], ["dcdetector"], ["arcade"]] },
  role: { label: "Take it as", choices: [["baseline", "More normal data"], ["correction", "A correction"]] },
  replace: { label: "Earlier lessons", choices: [["true", "Start afresh"]], usually: "Keep them" },
};
const FLAGS = { "day-first": ["day_first", "true"], "month-first": ["day_first", "false"], replace: ["replace", "true"], from: ["start"], to: ["end"] };
const FLAG = /(?<=^|\s)--([a-z][a-z-]*)(?: ("[^"]+"|[.,](?= )|\d+[a-z]\w*|baseline|correction))?/g;
const REWORDINGS = [
  [/ \(in Python, [^)]*\)/g, ""],
  [/run: wonted set TASK --ignore ".*"/, "stop watching it in the task's settings."],
  [/with set --[a-z]+/g, "in the task's settings"],
  [/with --task/g, "under Task"],
  [/\b([Gg])ive (?=--)/g, (_, g) => g === "G" ? "Choose " : "choose "],
];

export const items = (text) => text.split(";").map((item) => item.trim()).filter(Boolean);

// As a query for a lesson or, with `checking`, for a check.
export const asked = (chosen, checking) => Object.fromEntries(Object.entries(chosen)
  .filter(([name]) => !checking || OPTIONS[name].always)
  .map(([name, value]) => [name, OPTIONS[name].list ? items(value) : value]));

export function optionControl(name, value, onchange, columns = []) {
  const { label, hint, choices, column, usually = "Automatic" } = OPTIONS[name];
  const properties = { id: `option-${name}`, name, value: value ?? "", onchange };
  const listed = choices ?? (column && columns.length > 0 && columns.map((each) => [each]));
  return field(label, listed ? select(properties, [["", usually], ...listed]) : h("input", properties), hint);
}

export function optionControls(chosen, columns, choose) {
  const group = (legend, always) => h("fieldset.fields", {}, h("legend", {}, legend),
    Object.keys(OPTIONS).filter((name) => Boolean(OPTIONS[name].always) === always)
      .map((name) => optionControl(name, chosen[name], (event) => choose(name, event.target.value), columns)));
  return [group("How the files are written, and which rows to use", true), group("For teaching: these stay with the task", false)];
}

// `choose(name, value)` is called for a choice. The value is undefined if the user must give one.
export function explained(message, choose) {
  const text = REWORDINGS.reduce((text, [old, better]) => text.replace(old, better), message);
  const pieces = text.split(FLAG);
  return pieces.map((piece, place) => {
    if (place % 3 !== 1) return place % 3 === 0 && piece;
    const given = pieces[place + 1];
    const [name, value = given?.replace(/^"|"$/g, "")] = FLAGS[piece] ?? [piece.replaceAll("-", "_")];
    if (!Object.hasOwn(OPTIONS, name)) return `--${piece}${given ? ` ${given}` : ""}`;
    const { label, choices = [] } = OPTIONS[name];
    const words = choices.find(([each]) => each === value)?.[1] ?? (value ? `${label}: ${value}` : label);
    return choose ? h("button.choice", { type: "button", onclick: () => choose(name, value) }, words) : `“${words}”`;
  });
}
