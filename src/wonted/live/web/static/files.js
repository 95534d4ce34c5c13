// Checking and teaching files. A drop adds to the list, and never replaces what is in it.

import { button, change, noteList, question, taught, tell } from "./actions.js";
import { get, of, post } from "./api.js";
import { fitting, formOf, nextToCheck, sorted } from "./batch.js";
import { h } from "./dom.js";
import { taskInput } from "./incidents.js";
import { asked, explained, optionControls } from "./options.js";
import { field, pill, quiet } from "./parts.js";
import { comparison } from "./photo.js";
import { previewCard } from "./preview.js";
import { go, link, place, redraw, title } from "./screen.js";
import { counted, scoreText, taskText, thousands } from "./words.js";

// An item has a `file`, its `path` and `kind`, and after a check either a `verdict` or an `error`.
let items = [], skipped = [], chosen = {}, preview = null, work = null, previews = 0, made = 0;

const unjudged = () => items.filter(({ verdict }) => !verdict);
// The buttons act on the files that are new or, when there are none, on all of them again.
const inHand = () => unjudged().length ? unjudged() : items;
const taskName = () => document.getElementById("task")?.value.trim() ?? place().task;

export const files = {
  name: "files",

  async load({ task }) {
    await get("uploads");
    if (preview && preview.task !== (task ?? "")) showPreview();
  },

  draw(_, { task = "" }) {
    const onchange = ({ target }) => {
      add([...target.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));
      target.value = "";
    };
    const picker = (text, properties) => h("label.picker", {}, text, h("input", { type: "file", multiple: true, onchange, ...properties }));
    const count = inHand().length ? ` ${counted(inHand().length, "file")}` : "", set = Object.keys(chosen).length;
    return [
      title("Check or teach files"),
      h("div.card.bar.drop", {}, h("p.grow", {}, "Drop tables, photos or folders anywhere on the page."), picker("Choose files"), picker("Choose a folder", { webkitdirectory: true })),
      h("div.card", {},
        h("div.bar.range", {}, taskInput(task, (event) => go({ task: event.target.value.trim() }, { remember: false })),
          button(`Check${count}`, check, { class: "primary" }), h("span.grow"),
          button("Keep as a fault…", keepAsFault), button("Teach as normal…", teach)),
        h("p.quiet", {}, "A check without a name finds its own task. Teaching a new name makes a new task."),
        h("details", { id: "options" }, h("summary", {}, "Options", set > 0 && ` (${set} set)`), optionControls(chosen, preview?.columns ?? [], choose))),
      work && h("label.card.progress", {}, `${work.verb}: ${thousands(work.done)} of ${counted(work.done + work.left.length, "file")} done`,
        h("progress", { max: work.done + work.left.length, ...work.done > 0 && { value: work.done } })),
      preview?.path && previewCard(preview, choose),
      skipped.length > 0 && h("p.quiet", {}, `Skipped, as no data: ${skipped.slice(0, 12).join(", ")}${skipped.length > 12 ? ` and ${skipped.length - 12} more` : ""}.`),
      items.length > 0 && results(),
    ];
  },
};

export async function add(dropped) {
  const found = await sorted(dropped).catch((error) => tell({ text: error.message, failed: true })) ?? [];
  const fresh = found.filter(({ kind }) => kind).map((item) => ({ ...item, key: ++made }));
  if (items.length && !unjudged().length && !work) chosen = {};  // they were for other files
  skipped.push(...found.filter(({ kind }) => !kind).map(({ path }) => path));
  items.push(...fresh);
  if (work?.takesMore) work.left.push(...fresh);
  await showPreview();
}

function choose(name, value) {
  if (value === undefined) {
    document.getElementById("options").open = true;
    return document.getElementById(`option-${name}`).focus();
  }
  if (value === "") delete chosen[name];
  else chosen[name] = value;
  return showPreview();
}

async function showPreview() {
  const turn = ++previews, item = unjudged().find(({ kind }) => kind === "table"), task = place().task ?? "";
  preview = item ? { ...preview?.path === item.path && preview, path: item.path, task } : null;
  redraw();
  if (!item) return;
  const answer = await (async () => post("preview", { ...asked(chosen), task }, formOf([item])))().catch((error) => ({ problem: error.message }));
  if (turn !== previews) return;
  preview = { ...answer, path: item.path, task };
  redraw();
}

// Sends `left` in the groups that `next` takes from it, and shows how far it has come.
async function working(verb, left, next, send, takesMore = false) {
  if (work) throw new Error("Wait until the files under way are done.");
  if (!left.length) throw new Error("Drop or choose a file first.");
  work = { verb, left: [...left], done: 0, takesMore };
  try {
    while (work.left.length) {
      redraw();
      const group = next(work.left);
      await send(group);
      work.left = work.left.filter((item) => !group.includes(item));
      work.done += group.length;
    }
  } finally {
    work = null;
    showPreview();
  }
}

async function check() {
  const values = { ...asked(chosen, true), task: taskName() };
  await working("Checking", inHand(), nextToCheck, async (group) => {
    const options = group[0].kind === "photo" ? { task: values.task, pictures: "small" } : values;
    const outcomes = await verdicts(group, options).then((all) => all.map((verdict) => ({ verdict })), ({ message }) => group.map(() => ({ error: message })));
    group.forEach((item, n) => Object.assign(item, { verdict: null, error: null }, outcomes[n]));
  }, true);
}

async function verdicts(group, options) {
  const { photos, incidents, notes, status } = await post("check", options, formOf(group));
  if (!photos) return [{ incidents, notes, status }];
  return photos.map((photo) => ({ ...photo, notes, incidents: incidents.filter(({ id }) => id === photo.incident) }));
}

function toKeep() {
  const [task, all] = [taskName(), inHand()];
  if (!all.length) throw new Error("Drop or choose a file first.");
  if (!task) throw new Error("Name the task first.");
  if (new Set(all.map(({ kind }) => kind)).size > 1) throw new Error("A task holds either tables or photos. Take the others off the list.");
  return [task, all];
}

async function teach() {
  const [task, all] = toKeep(), options = asked(chosen), receipts = [];
  if (!await question(`Teach ${counted(all.length, "file")} as normal?`, await consequences(task, all), "Teach as normal")) return null;
  // What takes several requests is several lessons, of which the first may start the task afresh.
  const role = options.role ?? (fitting(all).length < all.length ? "baseline" : null);
  const failure = await working("Teaching", all, fitting, async (group) => {
    receipts.push(await change(`${of("tasks", task)}/learn`, { ...options, role, replace: receipts.length ? null : options.replace }, formOf(group)));
    items = items.filter((item) => !group.includes(item));
  }).catch((error) => error);
  if (failure && !receipts.length) throw failure;
  if (!failure) [chosen, skipped] = [{}, []];
  const told = taught(receipts);
  return failure ? { ...told, text: `${told.text} The rest were not taught. ${failure.message}`, failed: true } : told;
}

// What alarms in the files now is what teaching them would make normal.
async function consequences(task, all) {
  const name = taskText(task), undo = h("p", {}, "You can undo the lesson afterwards.");
  const known = await get("plant", { search: task, limit: 1000 }).then(({ tasks }) => tasks.some((each) => `${each.name}/`.startsWith(`${task}/`)));
  if (!known) return [h("p", {}, `This makes a new task, ${name}. Whatever is in these files will count as normal.`), undo];
  if (chosen.replace) return [h("p.failed", {}, `${name} starts afresh, without its earlier lessons.`), undo];
  const flagged = [], options = { ...all[0].kind === "table" && asked(chosen, true), task, keep: false };
  let unchecked = 0;
  await working("Looking for faults", all, nextToCheck, async (group) => {
    const found = await verdicts(group, options).catch(() => { unchecked += group.length; }) ?? [];
    flagged.push(...found.flatMap(({ incidents }, n) => incidents.map(({ reason }) => `${group[n].path}: ${reason}`)));
  });
  const doubt = unchecked ? `${name} could not check ${counted(unchecked, "file")} for faults.` : `${name} finds no fault in them.`;
  if (!flagged.length) return [h("p", {}, doubt), undo];
  return [h("p.failed", {}, `${name} finds ${counted(flagged.length, "incident")} in them. If you go on, faults like these may no longer alarm.`), noteList(flagged.slice(0, 5)), undo];
}

async function keepAsFault() {
  const [task, all] = toKeep();
  const content = [h("p", {}, `No later change to ${taskText(task)} will let them pass unasked. They train nothing.`), field("Its name", h("input", { name: "name", required: true, maxlength: 256 }))];
  const answer = await question(`Keep ${counted(all.length, "file")} as a known fault`, content, "Keep");
  if (!answer) return null;
  await working("Keeping", all, fitting, async (group) => {
    await post(of("faults", task), { ...group[0].kind === "table" && asked(chosen, true), ...answer }, formOf(group));
    items = items.filter((item) => !group.includes(item));
  });
  return { text: `Kept as “${answer.name}”.` };
}

function standing({ verdict, error }) {
  if (!verdict) return error ? "not judged" : "waiting";
  const judged = verdict.status ? verdict.status.judged : verdict.score !== null;
  return !judged ? "not judged" : verdict.incidents.length ? "flagged" : "passed";
}

const PILLS = { flagged: "high", "not judged": "medium", waiting: "plain", passed: "healthy" };

function results() {
  const order = Object.keys(PILLS), rank = (item) => order.indexOf(standing(item));
  const listed = items.toSorted((a, b) => rank(a) - rank(b) || (b.verdict?.score ?? 0) - (a.verdict?.score ?? 0));
  const counts = order.map((name) => [items.filter((item) => standing(item) === name).length, name]).filter(([count]) => count);
  const notes = [...new Set(items.flatMap(({ kind, verdict }) => kind === "photo" && verdict?.notes || []))];
  const clear = () => {
    [items, skipped, chosen] = [[], [], {}];
    showPreview();
  };
  return [
    h("div.bar.heading", {}, h("h2", { id: "tally" }, counts.map(([count, name]) => `${thousands(count)} ${name}`).join(", ")), !work && h("button", { onclick: clear }, "Clear the list")),
    noteList(notes),
    h("ul.card.rows", { id: "batch" }, listed.map(row)),
  ];
}

function row(item) {
  const { key, path, kind, verdict, error } = item, state = standing(item);
  const open = async () => {
    const { photos: [{ pictures }] } = await post("check", { task: verdict.task, keep: false, pictures: "large" }, formOf([item]));
    question(`${path}: ${state}, score ${scoreText(verdict.score)}`, comparison(pictures));
  };
  const drop = () => {
    items = items.filter((other) => other !== item);
    showPreview();
  };
  const facts = verdict && (kind === "photo" ? `${taskText(verdict.task)} · score ${scoreText(verdict.score)}`
    : Object.entries(verdict.status).map(([status, count]) => `${counted(count, "row")} ${status.replace("_", " ")}`).join(", "));
  return h("li.bar", { key },
    verdict?.thumbnail && button(h("img", { src: verdict.thumbnail, alt: `Open ${path}` }), open, { class: "thumbnail" }),
    h("div.grow", {}, h("p", {}, pill(PILLS[state], state), " ", h("b", {}, path), " ", facts && quiet(facts)),
      error && h("p.failed", {}, explained(error, choose)),
      verdict?.incidents.map(({ id, reason }) => h("p", {}, h("a.reason", { href: link({ incident: id }) }, reason))),
      kind === "table" && verdict && noteList(verdict.notes)),
    !work && h("button", { onclick: drop, "aria-label": `Take ${path} off the list` }, "×"));
}
