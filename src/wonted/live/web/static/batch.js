// The files that were dropped, and sending them in requests that the server will take.

import { get } from "./api.js";

// Small enough to show progress, and large enough to keep the backbone busy.
const PHOTOS_AT_ONCE = 8;
// Room for a form's own lines, for each file in it.
const FORM_BYTES = 1000;

let accepted;

// The entries of a drop are gone once its handler returns, so they are all taken before any waiting.
export async function droppedFiles({ items, files }) {
  const entries = [...items].filter(({ kind }) => kind === "file").map((item) => item.webkitGetAsEntry());
  return (await Promise.all([...files].map((file, n) => entries[n]?.isDirectory ? filesIn(entries[n]) : { file, path: file.name }))).flat();
}

async function filesIn(entry) {
  const path = entry.fullPath.slice(1);
  if (entry.isFile) return [{ file: await new Promise(entry.file.bind(entry)), path }];
  const reader = entry.createReader(), found = [];
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length;) found.push(...some);
  return (await Promise.all(found.map(filesIn))).flat();
}

// Each gets its `kind`: "photo", "table", or null for what is no data.
export async function sorted(files) {
  const { photos, tables, clutter } = accepted ??= await get("uploads");
  const kindOf = (path) => {
    const parts = path.toLowerCase().split("/"), ends = (suffix) => parts.at(-1).endsWith(suffix);
    if (parts.some((part) => new RegExp(`^(${clutter})$`).test(part))) return null;
    return photos.some(ends) ? "photo" : tables.some(ends) || parts.length === 1 ? "table" : null;
  };
  return files.map((each) => ({ ...each, kind: kindOf(each.path) })).sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }));
}

// The first of the items that fit in one request.
export function fitting(items) {
  let bytes = 0;
  const stop = items.findIndex(({ file }) => (bytes += file.size + FORM_BYTES) > accepted.most_bytes);
  return stop < 0 ? items : items.slice(0, Math.max(stop, 1));
}

// Tables are checked one by one, so that each incident names its file.
export const nextToCheck = (items) => items[0].kind === "table" ? items.slice(0, 1)
  : fitting(items.filter(({ kind }) => kind === "photo").slice(0, PHOTOS_AT_ONCE));

export function formOf(items) {
  const form = new FormData();
  for (const { file, path } of items) {
    if (file.size > accepted.most_bytes) throw new Error(`${path} is over the server's limit of ${accepted.most_bytes / 1e6} MB.`);
    form.append("files", file);
  }
  return form;
}
