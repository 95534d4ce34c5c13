// Numbers and times as text. A time with a zone is shown in the browser's, which is named. One
// without is shown as the data has it.

export const thousands = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${thousands(n)} ${noun}${n === 1 ? "" : "s"}`;
export const figure = (value) => value === null ? "–" : String(Number(value.toPrecision(7)));

// A score under the threshold is never rounded up to it.
export const scoreText = (score) => score == null ? "–"
  : score < 1 ? Math.min(score, 0.99).toFixed(2) : score < 1e6 ? score.toFixed(score < 100 ? 1 : 0) : score.toExponential(0);

export function ago(seconds) {
  if (seconds < 60) return "live";
  const [size, unit] = [[86400, "d"], [3600, "h"]].find(([size]) => seconds >= 2 * size) ?? [60, "min"];
  return `last row ${Math.round(seconds / size)} ${unit} ago`;
}

export const isZoned = (iso) => /(Z|[+-]\d\d:\d\d)$/.test(iso);
export const secondsOf = (iso) => Date.parse(isZoned(iso) ? iso : `${iso}Z`) / 1000;

// What the clock shows, as in 2025-03-03T10:00:00.000, and back.
export function clockText(seconds, zoned) {
  const offset = zoned ? 60 * new Date(seconds * 1000).getTimezoneOffset() : 0;
  return new Date((seconds - offset) * 1000).toISOString().slice(0, -1);
}

export function clockSeconds(text, zoned) {
  const whole = text.replace(" ", "T").slice(0, 23), iso = whole + "0000-01-01T00:00".slice(whole.length);
  return Date.parse(zoned ? iso : `${iso}Z`) / 1000;
}

const ZONE = new Intl.DateTimeFormat(undefined, { timeZoneName: "short" });

export const zoneName = (seconds, zoned) => !zoned ? "(data's clock)"
  : ZONE.formatToParts(seconds * 1000).find(({ type }) => type === "timeZoneName").value;

export function when(start, end = start) {
  const zoned = isZoned(start);
  const [from, to] = [start, end].map((iso) => clockText(secondsOf(iso), zoned).slice(0, 19).replace("T", " "));
  const until = from === to ? "" : ` to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to}`;
  return `${from}${until} ${zoneName(secondsOf(end), zoned)}`;
}

// The start of a day, or of a later one, with the browser's offset.
export function midnight(day, later = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  const minutes = -date.getTimezoneOffset(), offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `${clockText(date / 1000, true)}${minutes < 0 ? "-" : "+"}${offset}`;
}

// A slash in a machine's name is escaped in its task's.
export const taskText = (name) => name?.replaceAll("%2F", "/") ?? "No task";
