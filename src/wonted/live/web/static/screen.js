// The screen that is shown. The address after # says which, and with what filters. A screen has
// `load(place)`, which asks the server, and `draw(data, place)`.

import { query, token } from "./api.js";
import { h, render } from "./dom.js";

const main = document.querySelector("main");
let current, shown, turns = 0;

export function place() {
  const values = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(values), channel: values.getAll("channel") };
}

export const link = (values) => `#${query(values)}`;

// Change some of the filters, and go back to the first page unless that is one of them.
export function go(changes, { remember = true } = {}) {
  const address = link({ ...place(), offset: null, ...changes });
  if (remember) location.hash = address;
  else location.replace(address);
}

export async function show(screen) {
  const before = shown?.screen;
  current = { screen, at: place() };
  await refresh();
  if (!before || before === shown?.screen) return;
  scrollTo(0, 0);
  main.querySelector("h1")?.focus({ preventScroll: true });
}

export async function refresh() {
  const turn = ++turns, { screen, at } = current;
  const loaded = await screen.load(at).then((data) => ({ screen, at, data }), (error) => ({ error }));
  const { error } = loaded, unanswered = error && !(error.status < 500);
  // Unless a later refresh has been shown. Without an answer, what is there stays, under a warning.
  if (turn < shown?.turn || screen !== current.screen || (unanswered && shown?.screen === screen)) return;
  shown = { ...loaded, turn };
  redraw();
}

export function redraw() {
  if (!shown) return;
  const { screen, at, data, error } = shown;
  const content = !error ? screen.draw(data, at) : error.status === 401 ? signIn()
    : [title("That cannot be shown"), h("p", {}, error.message.replace(/ GET .*/, ""))];
  render(main, h("div", { key: error ? error.status : `${screen.name} ${screen.subject?.(at)}` }, content));
  document.getElementById("sign-out").hidden = !token.get();
}

export const title = (...content) => h("h1", { tabindex: -1 }, content);

function signIn() {
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(event.target.elements.token.value);
    refresh();
  };
  return [title("Sign in"), h("form.card.bar", { onsubmit },
    h("label.grow", {}, "The server's token", h("input", { name: "token", type: "password", autocomplete: "current-password", required: true })),
    h("button.primary", {}, "Open")),
  h("p.failed", { role: "alert" }, token.get() && "That is not the token."),
  h("p.quiet", {}, "The server prints a link that holds it, and keeps it beside its store, in a file that ends in .token.")];
}
