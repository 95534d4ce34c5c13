// The page asks the server for its state every few seconds, and redraws what has changed.

import { channelChart, counted, element, pill, quiet, scoreChart, scoreText } from "./elements.js";

const REFRESH_MS = 2000, MOST_TASKS = 50, MOST_INCIDENTS = 20, MOST_CHANNELS = 3;
const STATES = { opened: "open", withdrawn: "withdrawn" };

const $ = (id) => document.getElementById(id);
const selected = () => new URLSearchParams(location.hash.slice(1)).get("task");
const taskPath = (name) => `tasks/${encodeURIComponent(name)}`;
const clock = (time) => time.slice(0, 19).replace("T", " ");

// Servers under different prefixes of one site each have their own token.
const TOKEN = `wonted token for ${location.pathname}`;

let refreshes = 0;

async function ask(path, options = {}) {
  const token = localStorage.getItem(TOKEN);
  const headers = token ? { "Wonted-Token": token } : {};
  const response = await fetch(path, { ...options, headers });
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
    throw Object.assign(new Error(detail), { status: response.status });
  }
  return response.headers.get("content-type").startsWith("image") ? response.blob() : response.json();
}

async function refresh() {
  const turn = ++refreshes;
  try {
    const { tasks } = await ask("tasks");
    const name = tasks.find((task) => task.name === selected())?.name;
    const task = name && await ask(taskPath(name));
    const query = new URLSearchParams({ limit: MOST_INCIDENTS, ...(name && { task: name }) });
    const { incidents } = await ask(`incidents?${query}`);
    if (turn !== refreshes) return;  // a later one has begun
    showTasks(tasks);
    showTask(task, tasks);
    show($("incidents"), incidents.length ? incidents : [null], incidentCard);
    $("connection").textContent = "";
    $("login").hidden = true;
    $("columns").hidden = false;
  } catch (error) {
    const locked = error.status === 401;
    $("login").hidden = !locked;
    $("connection").textContent = !locked ? "The server does not answer. What you see is out of date."
      : localStorage.getItem(TOKEN) ? "That is not the token." : "";
  }
}

// Keeps the elements whose data is unchanged, and with them their pictures, focus and selection.
function show(parent, items, draw) {
  const old = new Map([...parent.children].map((child) => [child.shown, child]));
  const children = items.map((item) => {
    const shown = JSON.stringify(item);
    return old.get(shown) ?? Object.assign(draw(item), { shown });
  });
  [...parent.children].filter((child) => !children.includes(child)).forEach((child) => child.remove());
  children.forEach((child, place) => {
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
}

function showTasks(tasks) {
  const found = tasks.filter((task) => task.name.toLowerCase().includes($("filter").value.toLowerCase()));
  const lines = found.slice(0, MOST_TASKS).map((task) => [task.name, summary(task), state(task)]);
  const listed = found.length > MOST_TASKS ? `${MOST_TASKS} of ` : "";
  lines.unshift([null, listed + counted(tasks.length, "task"), null]);
  show($("tasks"), lines.map((line) => [...line, line[0] === selected()]), ([name, about, badge, current]) =>
    element("a", { className: "bar", href: name ? `#${new URLSearchParams({ task: name })}` : "#", ariaCurrent: current || null },
      element("span", { className: "grow" }, name ?? "All tasks", quiet(about)), badge && pill(...badge)));
}

function state({ open_incidents, stream }) {
  if (open_incidents) return ["high", `${open_incidents} open`];
  if (!stream) return null;
  if (stream.score === null) return ["plain", "not judged"];
  return [stream.score < 1 ? "calm" : "medium", scoreText(stream.score)];
}

function summary({ kind, stream, incidents }) {
  const seconds = stream && Date.now() / 1000 - stream.pushed_at;
  const age = seconds < 60 ? "live" : seconds < 7200 ? `last row ${Math.round(seconds / 60)} min ago`
    : `last row ${Math.round(seconds / 3600)} h ago`;
  return `${stream ? age : kind === "images" ? "photos" : "series"}, ${counted(incidents, "incident")}`;
}

function showTask(task, tasks) {
  const open = tasks.reduce((sum, each) => sum + each.open_incidents, 0);
  $("title").textContent = task?.name ?? "All tasks";
  $("about").textContent = task ? `Judged by ${task.method}: ${task.channels?.join(", ") ?? "photos"}.`
    : tasks.length ? `${counted(open, "open incident")}.`
    : "Nothing is taught yet. Drop normal data below, give it a task name, and teach it.";
  $("scores").hidden = !task?.scores.length;
  if (task?.scores.length) $("scores").replaceChildren(...scoreChart(task.scores));
  show($("lessons"), task ? [[task.name, task.kind, task.lessons]] : [], lessonTable);
}

function lessonTable([name, kind, lessons]) {
  const rows = lessons.map((lesson) => {
    const cells = [`Lesson ${lesson.number}`, counted(lesson.count, kind === "images" ? "photo" : "row"), lesson.source];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)),
      element("td", { className: "number" }, undoButton(name, lesson.number, lessons.length === 1)));
  });
  return element("section", {}, element("h2", {}, "Lessons"),
    element("div", { className: "card" }, element("table", {}, ...rows)));
}

function incidentCard(incident) {
  if (!incident) return element("p", { className: "quiet" }, "None so far.");
  const { id, task, lesson, peak } = incident;
  const place = incident.start ? `${clock(incident.start)} to ${clock(incident.end)}`
    : incident.channels ? `rows ${incident.start_row}:${incident.stop_row}` : incident.path;
  const facts = [place, peak !== null && `peak ${scoreText(peak)}`].filter(Boolean).join(", ");
  const teach = async () => taught(await ask(`incidents/${id}/normal`, { method: "POST" }));
  const picture = element("figure");
  if (incident.has_exhibit) exhibit(incident).then((parts) => picture.append(...parts), () => {});
  return element("article", { className: "card incident" },
    element("div", { className: "bar" },
      pill(incident.severity, incident.severity), element("h3", {}, task ?? "No task"),
      STATES[incident.state] && pill("plain", STATES[incident.state]),
      element("span", { className: "quiet grow" }, facts),
      lesson && pill("calm", `normal since lesson ${lesson}`),
      lesson ? undoButton(task, lesson) : incident.teachable && button("This was normal", teach)),
    element("p", {}, incident.reason), picture);
}

async function exhibit({ id, channels }) {
  const data = await ask(`incidents/${id}/exhibit`);
  if (!(data instanceof Blob)) {
    return channels.slice(0, MOST_CHANNELS).filter((name) => name in data.channels)
      .flatMap((name) => channelChart(name, data.channels[name], data.start, data.stop));
  }
  const src = URL.createObjectURL(data);
  return [element("img", { src, alt: "The photo under its heat map", onload: () => URL.revokeObjectURL(src) })];
}

function undoButton(name, lesson, only = false) {
  return button("Undo", async () => {
    if (only && !confirm(`This is the only lesson of ${name}, so the task may go with it.`)) return "";
    await ask(`${taskPath(name)}/undo?lesson=${lesson}`, { method: "POST" });
    return `Took back lesson ${lesson} of ${name}.`;
  });
}

function button(text, action) {
  return element("button", { onclick: (event) => act(event.target, action) }, text);
}

async function act(control, action) {
  control.disabled = true;
  const [text, failed] = await action().then((done) => [done, false], (error) => [error.message, true]);
  Object.assign($("message"), { textContent: text, className: failed ? "card failed" : text && "card" });
  if (failed) $("message").scrollIntoView({ block: "nearest" });
  await refresh();
  control.disabled = false;
}

function taught({ lessons, notes }) {
  return Object.entries(lessons).flatMap(([name, lesson]) =>
    [...lesson ? [`Taught ${name} lesson ${lesson.number}.`] : [], ...notes[name]]).join("\n");
}

async function upload(verb) {
  const name = $("name").value.trim(), body = new FormData();
  if (!$("files").files.length) throw new Error("Drop or choose a file first.");
  if (verb === "learn" && !name) throw new Error("Name the task to teach. A new name makes a new task.");
  for (const file of $("files").files) body.append("files", file);
  const path = verb === "learn" ? `${taskPath(name)}/learn` : `check?${new URLSearchParams(name ? { task: name } : {})}`;
  const answer = await ask(path, { method: "POST", body });
  $("files").value = "";
  showChosen();
  if (name) location.hash = new URLSearchParams({ task: name });
  if (verb === "learn") return taught(answer);
  const statuses = Object.entries(answer.status).map(([status, n]) => `${n.toLocaleString("en")} ${status.replace("_", " ")}`);
  return [`Found ${counted(answer.incidents.length, "incident")} (${statuses.join(", ")}).`, ...answer.notes].join("\n");
}

function showChosen() {
  const { files } = $("files");
  $("chosen").textContent = files.length > 1 ? counted(files.length, "file")
    : files[0]?.name ?? "Drop a CSV file or photos here, or choose some";
}

document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") $("files").files = event.dataTransfer.files;
  showChosen();
};
$("files").onchange = showChosen;
$("filter").oninput = refresh;
$("upload").onsubmit = (event) => {
  event.preventDefault();
  act(event.submitter, () => upload(event.submitter.value));
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  localStorage.setItem(TOKEN, $("token").value.trim());
  refresh();
};
window.onhashchange = () => {
  // The link that the server prints has the token after the #, which no proxy sees or logs.
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.setItem(TOKEN, token);
    history.replaceState(null, "", location.pathname);
  }
  $("name").value = selected() ?? "";
  return refresh();
};

showChosen();
await window.onhashchange();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh();
}
