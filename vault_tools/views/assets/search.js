// Finds files by their names, aliases, tags and text.

import { counted, element, folded, longList, quiet } from "./dom.js";
import { sheet } from "./lists.js";
import { fileLink, placeUrl, recordOf, vault } from "./vault.js";

const SNIPPET_MARGIN = 90;
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };
const PROPERTIES = /^<details class="properties".*?(<table>.*?<\/table>)/s;
let searchable = null;

// A record's HTML is our own, so that every `<` opens a tag. Parsing it would take far longer.
function textOf(html) {
  return html
    .replace(/<\/?(?:a|em|strong|del|mark|code|span)\b[^>]*>/g, "")
    .replace(/<[^>]*>/g, " ")
    .replace(/\s{2,}|[^\S ]/g, " ")
    .replace(/&(?:amp|lt|gt|quot|#x27);/g, (entity) => ENTITIES[entity])
    .normalize("NFC");
}

async function readEverything() {
  const entries = [];
  for (const file of vault.files) {
    const html = (await recordOf(file.number)).html ?? "";
    // The properties go last, so that a snippet is from the body if it can be.
    const [start, properties] = PROPERTIES.exec(html) ?? ["", ""];
    const text = textOf(html.slice(start.length) + properties);
    const names = [file.title, file.question ?? "", ...(file.aliases ?? [])].map(folded);
    const tags = (file.tags ?? []).map((tag) => `#${folded(tag)}/`);
    const named = [folded(file.path), ...names, ...tags].join("\n");
    entries.push({ file, html, text, names, tags, named, lower: text.toLowerCase() });
  }
  return entries;
}

export function prepareSearch() {
  searchable ??= readEverything();
  return searchable;
}

function termsOf(query) {
  const found = folded(query).matchAll(/"([^"]+)"|[^\s"]+/g);
  return [...found].map(([word, phrase]) => phrase ?? word.replace(/^tag:#?/, "#"));
}

// Zero if a term is missing. A name counts for more than the text.
function scoreOf({ file, names, tags, named, lower }, terms) {
  let score = names.includes(terms.join(" ")) ? 1000 : 0;
  for (const term of terms) {
    if (/^#\D/.test(term)) {
      if (!tags.some((tag) => tag.startsWith(`${term}/`))) return 0;
      score += 10;
    } else if (names.some((name) => name.includes(term))) score += 100;
    else if (named.includes(term)) score += 10;
    else if (lower.includes(term)) score += 5;
    else return 0;
  }
  return score + 1 - 1 / (2 + file.incoming.length);
}

function snippetOf({ file, html, text }, terms) {
  const pattern = new RegExp(
    `(${terms.map((term) => term.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|")})`,
    "i",
  );
  const at = text.search(pattern);
  const [start, end] = [Math.max(0, at - SNIPPET_MARGIN), Math.max(at, 0) + 2 * SNIPPET_MARGIN];
  const cut = `${start ? "…" : ""}${text.slice(start, end).trim()}${end < text.length ? "…" : ""}`;
  const pieces = cut.split(pattern).map((piece, n) => (n % 2 ? element("mark", {}, piece) : piece));
  const block =
    at < 0
      ? null
      : html
          .replace(PROPERTIES, "")
          .split(/(?=<\w+ data-line=)/)
          .find((part) => pattern.test(textOf(part)));
  const line = block && /^<\w+ data-line="(\d+)"/.exec(block);
  return (
    cut &&
    element(
      "a",
      { className: "context", href: placeUrl(file.path, line && `line=${line[1]}`) },
      pieces,
    )
  );
}

export async function searchView(query) {
  const terms = termsOf(query);
  if (!terms.length) return sheet("Search", quiet('Type words, a "phrase" or a #tag.', "p"));
  const found = (await prepareSearch())
    .map((entry) => [scoreOf(entry, terms), entry])
    .filter(([score]) => score)
    .sort(([a], [b]) => b - a)
    .map(([, entry]) => entry);
  const row = (entry) => [
    fileLink(entry.file.path),
    " ",
    quiet(entry.file.path),
    snippetOf(entry, terms),
  ];
  const status = element("p", {}, `${counted(found.length, "result")} for “${query}”`);
  status.setAttribute("role", "status");
  return sheet("Search", status, longList(found, row, { id: "found" }, 50));
}
