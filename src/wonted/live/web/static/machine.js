// What happened to this machine? Its channels over time, and its incidents.

import { get, of } from "./api.js";
import { chart } from "./charts.js";
import { h } from "./dom.js";
import { acknowledgeAll, incidentList } from "./incidents.js";
import { field, pill, quiet, remembering } from "./parts.js";
import { statePill } from "./plant.js";
import { go, link, title } from "./screen.js";
import { faultList, lessonList, settingsForm } from "./settings.js";
import { ago, clockSeconds, clockText, counted, scoreText, secondsOf, taskText, zoneName } from "./words.js";

const LISTED = 5, MOST_SHADED = 200, FIRST_CHANNELS = 4, HISTORY_MS = 6000;
const DAY = 86400, RANGES = { Hour: 3600, Day: DAY, Week: 7 * DAY, All: 1e11 };

const faultsOf = remembering((name) => get(of("faults", name)));
const historyOf = remembering(async (task, { start, end, last = DAY, channel }, incidents) => {
  const history = await get(of("history", task), { start, end, last, channel });
  const until = history.times.length > 0 && new Date((history.end + DAY) * 1000).toISOString();
  return { ...history, incidents: until && incidents ? (await get("incidents", { task, until, limit: MOST_SHADED })).incidents : [] };
});

export const machine = {
  name: "plant",
  subject: (at) => at.task,

  async load(at) {
    const task = await get(of("tasks", at.task));
    const [{ tasks: [status] }, latest] = await Promise.all([get("plant", { task: at.task }), get("incidents", { task: at.task, limit: LISTED, open_first: true })]);
    const blamed = latest.incidents.flatMap(({ channels = [] }) => channels).filter((name) => task.channels?.includes(name));
    const channel = at.channel.length ? at.channel : [...new Set([...blamed, ...task.channels ?? []])].slice(0, FIRST_CHANNELS);
    const { stream, scores, ...settled } = task, moment = stream && Math.floor(Date.now() / HISTORY_MS);
    const [history, { faults }] = await Promise.all([
      task.kind === "series" && historyOf([at, channel, settled, moment], at.task, { ...at, channel }, task.incidents),
      task.faults ? faultsOf(settled, at.task) : { faults: [] },
    ]);
    return { task, status, latest, channel, history, faults };
  },

  draw({ task, status, latest, channel, history, faults }, at) {
    const facts = [status.seconds_ago !== null && `${ago(status.seconds_ago)}, score ${scoreText(status.score)}`,
      task.channels ? counted(task.channels.length, "channel") : "photos", `judged by ${task.method}`];
    return [
      h("div.bar.heading", {}, h("div", {}, title(taskText(task.name), " ", statePill(status.state)), quiet(facts.filter(Boolean).join(" · "))),
        h("a", { href: link({ view: "files", task: task.name }) }, "Check or teach files")),
      status.open > 0 && h("p.card", {}, pill(status.incident.severity), " ", h("a.reason", { href: link({ incident: status.incident.id }) }, status.incident.reason)),
      history && h("section.card", {}, history.extent ? timeline(task, history, channel, at)
        : h("p.quiet", {}, "Its channels are drawn here once rows are streamed, or a file with times is checked.")),
      h("div.bar.heading", {}, h("h2", {}, "Incidents"), h("div.bar", {},
        latest.total > LISTED && h("a", { href: link({ view: "incidents", task: task.name }) }, `The first ${LISTED}; see all ${counted(latest.total, "incident")}`),
        status.waiting > 1 && acknowledgeAll({ task: task.name }))),
      incidentList(latest.incidents) || h("p.quiet", {}, "None so far."),
      h("h2", {}, "Lessons"), lessonList(task),
      h("h2", {}, "Known faults"), faultList(task, faults),
      h("h2", {}, "Settings"), settingsForm(task),
    ];
  },
};

function timeline(task, history, chosen, at) {
  const { times, zoned = true, gaps, start, end } = history;
  const onzoom = (start, end) => go({ start, end, last: null });
  const axis = { times, timed: true, zoned, gaps, range: [start, end], spans: spansOf(history), onzoom };
  const preset = ([text, last]) => h("button.chip", { "aria-pressed": String(!at.start && Number(at.last ?? DAY) === last), onclick: () => go({ last, start: null, end: null }) }, text);
  const bound = (name, seconds) => h("input", {
    type: "datetime-local", step: 1, value: clockText(seconds, zoned).slice(0, 19),
    onchange: ({ target }) => target.value && go({ start, end, last: null, [name]: clockSeconds(target.value, zoned) }),
  });
  const toggle = (name) => h("label.toggle", {}, h("input", {
    type: "checkbox", checked: chosen.includes(name), disabled: chosen.length === 1 && chosen[0] === name,
    onchange: ({ target }) => go({ channel: target.checked ? [...chosen, name] : chosen.filter((other) => other !== name) }, { remember: false }),
  }), name);
  return [
    h("div.bar.range", {}, h("div.bar.grow", {}, Object.entries(RANGES).map(preset)), field("From", bound("start", start)), field("To", bound("end", end))),
    h("p.quiet", {}, `Times are ${zoneName(end, zoned)}. Green is what was expected, and red an incident. Drag to zoom. A running total shows its rise in each row.`),
    times.length ? [chart("Score", history, axis, [history.scores]),
      chosen.filter((name) => Object.hasOwn(history.channels, name)).map((name) => chart(name, history, axis, history.channels[name].values, history.channels[name].expected))]
      : h("p.lead", {}, "No rows are kept from that time."),
    task.channels.length > 1 && h("details", {}, h("summary", {}, `${chosen.length} of ${counted(task.channels.length, "channel")}`), h("div.bar", {}, task.channels.map(toggle))),
  ];
}

// Rows without times are drawn where they arrived, which only their scores can mark.
function spansOf({ incidents, times, scores }) {
  const judged = incidents.filter(({ state, start_row, stop_row }) => state !== "withdrawn" && start_row < stop_row);
  if (judged.every(({ start }) => start)) return judged.map(({ start, end }) => [start, end].map(secondsOf));
  const alarms = (n) => scores[n] >= 1, edges = (step) => times.filter((_, n) => alarms(n) && !alarms(n + step));
  const ends = edges(1);
  return edges(-1).map((start, n) => [start, ends[n]]);
}
