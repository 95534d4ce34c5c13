// Requests to the server. Addresses are relative, so the page works under any prefix.

// Servers under different prefixes of one site each have their own token.
const TOKEN = `wonted token for ${location.pathname}`;
const GIVE_UP_MS = 30_000;

export const token = {
  get: () => localStorage.getItem(TOKEN),
  set: (text) => localStorage.setItem(TOKEN, text.trim()),
  forget: () => localStorage.removeItem(TOKEN),
};

export function query(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}

export const of = (collection, name) => `${collection}/${encodeURIComponent(name)}`;
export const get = (path, values) => ask(path, values, { signal: AbortSignal.timeout(GIVE_UP_MS) });
export const post = (path, values, body) => ask(path, values, { method: "POST", body });
export const remove = (path, values) => ask(path, values, { method: "DELETE" });
export const json = (value) => new Blob([JSON.stringify(value)], { type: "application/json" });

export async function download(name, values) {
  const link = Object.assign(document.createElement("a"), { download: name });
  link.href = URL.createObjectURL(await ask(name, values));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), GIVE_UP_MS);
}

async function ask(path, values = {}, options = {}) {
  // A header holds bytes, and a token may be any text.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.get() ?? ""));
  const headers = bytes ? { "Wonted-Token": bytes } : {};
  const response = await fetch(`${path}?${query(values)}`, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (!response.ok) {
    const { detail, faults } = await response.json().catch(() => ({ detail: `The server said: ${response.status} ${response.statusText}` }));
    const message = Array.isArray(detail) ? detail.map(({ loc, msg }) => `${loc.at(-1)}: ${msg}.`).join(" ") : detail;
    throw Object.assign(new Error(message), { status: response.status, faults });
  }
  return response.headers.get("content-type").includes("json") ? response.json() : response.blob();
}
