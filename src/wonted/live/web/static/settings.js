// What a task was taught and told: its lessons, its known faults and its settings.

import { button, change, question, restore, submitting } from "./actions.js";
import { of, remove } from "./api.js";
import { h } from "./dom.js";
import { items, optionControl } from "./options.js";
import { field, pill, quiet, select } from "./parts.js";
import { counted, scoreText, taskText, when } from "./words.js";

const amount = (task, count) => counted(count, task.kind === "images" ? "photo" : "row");

export const lessonList = (task) => h("ul.card.rows", { id: "lessons", tabindex: 0 }, task.lessons.toReversed().map((lesson) =>
  h("li.bar", { key: lesson.number },
    h("p.grow", {}, h("b", {}, `Lesson ${lesson.number}`), " ", lesson.role === "correction" && pill("plain", "correction"),
      ` ${amount(task, lesson.count)} from ${lesson.source} `, quiet(when(lesson.taught_at))),
    button("Undo…", () => undo(task, lesson), { "aria-label": `Undo lesson ${lesson.number}` }))));

async function undo(task, { number, count, source, role }) {
  const name = taskText(task.name), only = task.lessons.length === 1, removes = only && !task.replaces;
  const lastBaseline = role === "baseline" && task.lessons.filter((each) => each.role === role).length === 1;
  const loss = removes ? `It is the only one, so ${name} is removed and no longer watched. Its ${counted(task.incidents, "incident")}, ${counted(task.faults, "known fault")} and history go with it. You can restore it from the plant's list.`
    : `The task forgets ${amount(task, count)} from ${source}, which only teaching them again brings back. ${
      only ? "It becomes what it was before it was started afresh." : lastBaseline ? "It judges nothing until it has normal data again." : "Its incidents stay."}`;
  if (!await question(`Undo lesson ${number} of ${name}?`, h("p", {}, loss), removes ? "Remove the task" : "Undo the lesson")) return null;
  await change(`${of("tasks", task.name)}/undo`, { lesson: number, keep: true, force: removes });
  if (!removes) return { text: `Took back lesson ${number} of ${name}.` };
  location.hash = "";
  return { text: `Removed ${name}.`, back: { text: "Restore", action: () => restore(task.name) } };
}

export function faultList(task, faults) {
  const drop = async (name) => {
    const content = h("p", {}, "Every known fault of this name goes, with its data. Later changes are no longer checked against it.");
    if (await question(`Remove “${name}”?`, content, "Remove")) await remove(of("faults", task.name), { name });
  };
  if (!faults.length) return h("p.quiet", {}, "None. Keep an incident or a file as a fault, and no later change will let it pass unasked.");
  return h("ul.card.rows", { id: "faults" }, faults.map(({ name, score, count, source }) => h("li.bar", {},
    h("p.grow", {}, h("b", {}, name), " ", score >= 1 ? pill("healthy", `caught at ${scoreText(score)}`) : pill("high", `passes at ${scoreText(score)}`),
      ` ${amount(task, count)} from ${source}`),
    button("Remove…", () => drop(name), { "aria-label": `Remove ${name}` }))));
}

export function settingsForm(task) {
  const kinds = Object.entries(task.kinds).map((pair) => pair.join("="));
  const now = { limit: task.limits.join("; "), context: task.context.join("; "), kind: kinds.join("; "), cycle: String(task.cycle ?? "") };
  // The server adds to a task's limits and kinds, so what the form no longer has is first taken away.
  const whole = {
    limit: (text) => ["none", ...items(text)],
    context: (text) => ["none", ...items(text)],
    kind: (text) => [...Object.keys(task.kinds).map((name) => `${name}=auto`), ...items(text)],
    cycle: (text) => text.trim() || "none",
  };
  const save = async (fields, form) => {
    const changed = Object.keys(now).filter((name) => fields.has(name) && fields.get(name) !== now[name]), ignore = fields.get("ignore");
    const warning = h("p", {}, "A fault in it will raise no alarm. To watch it again, the task must be taught afresh.");
    if (ignore && !await question(`Stop watching ${ignore}?`, warning, "Stop watching")) return null;
    const values = Object.fromEntries(changed.map((name) => [name, whole[name](fields.get(name))]));
    await change(`${of("tasks", task.name)}/set`, { ...values, ignore, threshold: fields.get("threshold") });
    if (ignore) form.elements.ignore.value = "";
    return { text: "Saved." };
  };
  return h("form.card", { onsubmit: submitting(save) },
    h("div.fields", {},
      field("Threshold", h("input", { name: "threshold", type: "number", min: 0, step: "any", required: true, value: task.threshold }), "1 is as calibrated; 2 halves every score"),
      task.channels && [Object.entries(now).map(([name, value]) => optionControl(name, value)),
        field("Stop watching", select({ name: "ignore" }, [["", "No channel"], ...task.channels.map((name) => [name])]), "For a sensor that is gone for good")]),
    h("button.primary", {}, "Save"));
}
