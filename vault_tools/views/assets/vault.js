// The data in the page: the index, and bundles of records that are unpacked when first wanted.

import { element, quiet } from "./dom.js";

export const vault = { byPath: new Map() };
const dataElements = document.querySelectorAll("script.data");
const unpackedBundles = new Map();

async function unpack({ type, textContent }) {
  if (type === "application/json") return JSON.parse(textContent);
  const text = atob(textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}

export async function openVault() {
  Object.assign(vault, await unpack(dataElements[0]));
  for (const [number, file] of vault.files.entries()) {
    Object.assign(file, { number, title: file.title ?? file.path, incoming: [], outgoing: [] });
    vault.byPath.set(file.path, file);
  }
  const missing = vault.missing.map((title) => ({
    title,
    missing: true,
    incoming: [],
    outgoing: [],
  }));
  vault.nodes = [...vault.files, ...missing];
  for (const [from, to, broken] of vault.edges) {
    const edge = { source: vault.nodes[from], target: vault.nodes[to], broken };
    edge.source.outgoing.push(edge);
    edge.target.incoming.push(edge);
  }
}

export async function recordOf(number) {
  const bundle = vault.bundles.findLastIndex((first) => first <= number);
  if (!unpackedBundles.has(bundle)) unpackedBundles.set(bundle, unpack(dataElements[bundle + 1]));
  return (await unpackedBundles.get(bundle))[number - vault.bundles[bundle]];
}

export function placeUrl(path, fragment = "") {
  return `#/${encodeURIComponent(fragment ? `${path}#${fragment}` : path)}`;
}

// A turn is known by its question. A file that the page leaves out is only named.
export function fileLink(path) {
  const file = vault.byPath.get(path);
  if (!file) return element("span", { className: "outside" }, path, quiet(" (left out)"));
  const link = element("a", { href: placeUrl(path), title: path }, file.question ?? file.title);
  return file.question ? element("span", {}, link, " ", quiet(file.title)) : link;
}
