// Choosing the screen, keeping it up to date, and saying so when it is not.

import { get, token } from "./api.js";
import { droppedFiles } from "./batch.js";
import { h, render } from "./dom.js";
import { add, files } from "./files.js";
import { incident } from "./incident.js";
import { incidents } from "./incidents.js";
import { machine } from "./machine.js";
import { pill } from "./parts.js";
import { plant } from "./plant.js";
import { link, place, refresh, show } from "./screen.js";
import { when } from "./words.js";

// So a server that hangs is told within 7 seconds.
const REFRESH_MS = 2000, PATIENCE_MS = 5000;
const TABS = { plant: "Plant", incidents: "Incidents", files: "Files" };

const warning = document.getElementById("connection");
let alarming = 0, answeredAt = new Date();

const screenAt = (at) => at.incident ? incident : at.view === "incidents" ? incidents : at.view === "files" ? files : at.task ? machine : plant;

function drawTabs() {
  const current = screenAt(place()).name;
  render(document.querySelector("nav"), Object.entries(TABS).map(([view, text]) =>
    h("a", { href: link({ view: view === "plant" ? null : view }), "aria-current": view === current && "page" },
      text, view === "plant" && alarming > 0 && [" ", pill("alarming", alarming)])));
  document.title = `${warning.textContent ? "(no answer) " : alarming ? `(${alarming}) ` : ""}wonted`;
}

function setStale(stale) {
  const text = stale ? `The server does not answer. What you see is from ${when(answeredAt.toISOString())}.` : "";
  if (warning.textContent !== text) warning.textContent = text;
  document.body.classList.toggle("stale", stale);
  drawTabs();
}

async function beat() {
  const timer = setTimeout(setStale, PATIENCE_MS, true);
  const answer = await get("plant", { limit: 1 }).catch((error) => error);
  clearTimeout(timer);
  const answered = Boolean(answer.states) || answer.status < 500;
  if (answered) [alarming, answeredAt] = [answer.states?.alarming ?? 0, new Date()];
  setStale(!answered);
}

function route() {
  // The link that the server prints has the token after the #, which no proxy sees or logs.
  const { token: given, ...rest } = place();
  if (given) {
    token.set(given);
    history.replaceState(null, "", location.pathname + link(rest).replace(/#$/, ""));
  }
  drawTabs();
  return show(screenAt(rest));
}

async function repeat(action) {
  for (;;) {
    await action().catch(reportError);
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }
}

document.ondragover = document.ondragleave = document.ondrop = async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type !== "drop") return;
  const dropped = droppedFiles(event.dataTransfer);
  location.hash = link({ view: "files", task: place().task });
  await add(await dropped);
};
document.getElementById("sign-out").onclick = () => {
  token.forget();
  location.reload();
};
window.onhashchange = route;
document.onvisibilitychange = () => document.hidden || refresh();

const first = route();
repeat(beat);
await first;
setTimeout(repeat, REFRESH_MS, async () => document.hidden || refresh());
