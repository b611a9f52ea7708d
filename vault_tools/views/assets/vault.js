// The data in the page: the index, and bundles of records that are unpacked when first wanted.

import { element, folded, quiet } from "./dom.js";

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
  const missing = vault.missing.map((title, at) => ({
    title,
    firstUse: vault.missingAt[at],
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

export const searchIndex = () => unpack(document.querySelector("script.words"));

// The files with a text in a name: first those that it is the name of, then the best linked.
export function filesNamed(files, text) {
  const wanted = folded(text.trim());
  const namesOf = (file) => [file.title, file.question ?? "", ...(file.aliases ?? [])].map(folded);
  return d3.sort(
    files.filter((file) => wanted && namesOf(file).some((name) => name.includes(wanted))),
    (file) => !namesOf(file).includes(wanted),
    (file) => -file.incoming.length,
  );
}

// When a conversation began, as it is written there, and whose a file is.
export const dateAndUser = ({ at, user }) =>
  [at?.slice(0, 16).replace("T", " "), user].filter(Boolean).join(" · ");

export function placeUrl(path, fragment = "") {
  return `#/${encodeURIComponent(fragment ? `${path}#${fragment}` : path)}`;
}

// A turn is known by its question. A file that the page leaves out is only named.
export function fileLink(path, fragment = "") {
  const file = vault.byPath.get(path);
  if (!file) return element("span", { className: "outside" }, path, quiet(" (left out)"));
  const href = placeUrl(path, fragment);
  const link = element("a", { href, title: path }, file.question ?? file.title);
  const about = [file.question && !file.at && file.title, dateAndUser(file)].filter(Boolean);
  return about.length ? element("span", {}, link, " ", quiet(about.join(" · "))) : link;
}
