// Changing things: asking first, saying what came of it, and offering the way back.

import { of, post } from "./api.js";
import { h, render } from "./dom.js";
import { explained } from "./options.js";
import { refresh } from "./screen.js";
import { counted, taskText } from "./words.js";

const dialog = document.querySelector("dialog"), message = document.getElementById("message");
const MESSAGE_MS = 8000;
let fading;

// Resolves with the form's fields, or with null if the user backs out. Without a `verb`, it only shows.
export function question(heading, content, verb) {
  const agreed = () => dialog.returnValue === "yes" ? Object.fromEntries(new FormData(dialog.firstChild)) : null;
  render(dialog);
  render(dialog, h("form", { method: "dialog", class: verb ? null : "wide" }, h("h2", { id: "question" }, heading), content,
    h("div.bar.pager", {}, h("button", { type: "button", onclick: () => dialog.close() }, verb ? "Cancel" : "Close"),
      verb && h("button.primary", { value: "yes" }, verb))));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => { dialog.onclose = () => resolve(agreed()); });
}

// A message stays for as long as it has more to offer than a glance.
export function tell({ text, notes = [], failed = false, back }) {
  clearTimeout(fading);
  render(message, h("div.card.bar", {},
    h("div.grow", {}, h("p", { class: failed ? "failed" : null }, explained(text)),
      notes.length > 0 && h("details", {}, h("summary", {}, counted(notes.length, "note")), noteList(notes))),
    back && button(back.text, back.action), h("button", { onclick: () => render(message) }, "Dismiss")));
  if (!failed && !back && !notes.length) fading = setTimeout(() => render(message), MESSAGE_MS);
}

export const noteList = (notes, choose) => h("ul.notes", {}, notes.map((note) => h("li", {}, explained(note, choose))));

// An action resolves with what to tell, if anything. Its control ignores clicks meanwhile.
export async function act(control, action) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  const outcome = await action().catch((error) => ({ text: error.message, failed: true }));
  if (outcome) tell(outcome);
  await refresh();
  control.ariaBusy = null;
}

export const button = (text, action, properties = {}) =>
  h("button", { type: "button", ...properties, onclick: (event) => act(event.currentTarget, action) }, text);

export const submitting = (action) => (event) => {
  event.preventDefault();
  act(event.submitter ?? event.target, () => action(new FormData(event.target), event.target));
};

// A change that the server refuses if a known fault would pass. It is forced only if the user says so.
export async function change(path, values = {}, body) {
  try {
    return await post(path, values, body);
  } catch (error) {
    if (!error.faults) throw error;
    const names = h("ul", {}, [...new Set(error.faults)].map((name) => h("li", {}, name)));
    const content = [h("p", {}, "These alarm now, and would no longer after this change:"), names];
    if (!await question("Let known faults pass?", content, "Go on all the same")) throw new Error("Nothing was changed.");
    return post(path, { ...values, force: true }, body);
  }
}

// What to tell of the receipts of one or more lessons.
export function taught(receipts) {
  const lessons = receipts.flatMap((receipt) => Object.entries(receipt.lessons)).filter(([, lesson]) => lesson);
  const notes = receipts.flatMap(({ notes }) => Object.entries(notes).flatMap(([name, own], _, all) =>
    own.map((note) => all.length > 1 ? `${taskText(name)}: ${note}` : note)));
  const named = lessons.map(([name, { number }]) => `${taskText(name)} lesson ${number}`);
  const action = async () => {
    for (const [name, { number }] of lessons.toReversed()) await change(`${of("tasks", name)}/undo`, { lesson: number, keep: true });
    return { text: `Took back ${counted(lessons.length, "lesson")}.` };
  };
  if (!lessons.length) return { text: "Nothing new was taught.", notes };
  return { text: `Taught ${named.length > 3 ? counted(named.length, "lesson") : named.join(", ")}.`, notes, back: { text: "Undo", action } };
}

export async function restore(name) {
  await post(of("removed", name));
  return { text: `Restored ${taskText(name)}.` };
}
