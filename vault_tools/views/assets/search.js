// Lists the notes that fit a query, each with the block that fits it best.

import { counted, element, longList, quiet, sheet } from "./dom.js";
import { bodyOf, stateBadge } from "./embeds.js";
import { Ranking } from "./ranking.js";
import { Analyser, plainLetters } from "./terms.js";
import { fileLink, filesNamed, placeUrl, recordOf, searchIndex, vault } from "./vault.js";

const SNIPPET_MARGIN = 90;
let searcher = null;

export function prepareSearch() {
  searcher ??= searchIndex().then((index) => [new Analyser(index), new Ranking(index)]);
  return searcher;
}

function hasProperty(record, name, wanted) {
  const head = /^<details class="properties".*?<\/details>/s.exec(record.html ?? "")?.[0];
  const row = [...bodyOf({ html: head }).querySelectorAll("tr")].find(
    ({ cells }) => plainLetters(cells[0].textContent) === name.trim(),
  );
  const spaced = (text) => ` ${text.replace(/(?<=\d)t(?=\d\d:)|[^\p{L}\p{N}]+/gu, " ").trim()} `;
  const [, sign, limit] = /^([<>]=?)\s*(.+)/.exec(wanted) ?? [];
  const value = row && plainLetters(row.cells[1].textContent);
  if (!row || !sign) return Boolean(row) && (!wanted || spaced(value).includes(spaced(wanted)));
  const isNumber = Number.isFinite(Number(limit));
  const [own, other] = isNumber ? [+value, +limit] : [value.slice(0, limit.length), limit];
  return own === other ? sign.endsWith("=") : sign[0] === "<" ? own < other : own > other;
}

function passes({ file, record }, { operator, name, value }) {
  if (operator === "path") return plainLetters(file.path).includes(value.replace(/^\.\//, ""));
  if (operator !== "tag") return hasProperty(record, name, value);
  const wanted = `${value.replace(/^#+|[/,]+$/g, "")}/`;
  return (file.tags ?? []).some((tag) => `${plainLetters(tag)}/`.startsWith(wanted));
}

// Each block's line with its own text, without the blocks inside it and the page's remarks.
function blocksOf(analyser, record) {
  const body = bodyOf(record);
  for (const remark of body.querySelectorAll(".quiet, .state, .properties > summary"))
    remark.remove();
  for (const part of body.querySelectorAll("td, th, br")) part.after(" ");
  const texts = new Map();
  const walker = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const block = walker.currentNode.parentElement.closest("[data-line]");
    if (block) texts.set(block, (texts.get(block) ?? "") + walker.currentNode.data);
  }
  return [...texts].map(([block, text]) => ({
    line: Number(block.dataset.line),
    text: text.replace(/\s+/g, " ").trim(),
    letters: analyser.encode(text),
    isHeading: /^H\d$/.test(block.tagName),
    isProperty: Boolean(block.closest(".properties")),
    isEnded: Boolean(block.closest("[data-state=ended]")),
  }));
}

// The one with most of the terms. Of equals, the first from the best section on.
function bestBlock(analyser, { record, section }, terms) {
  const worth = ({ line, letters, isProperty, isEnded }) => {
    const held = d3.sum(terms, (term) => letters.includes(term));
    return 4 * held + 2 * !(isProperty || isEnded) + (line >= section.line);
  };
  record.searched ??= blocksOf(analyser, record);
  return d3.greatest(record.searched, worth);
}

function snippetOf(analyser, text, terms) {
  const tokens = analyser.tokensIn(text);
  const letters = tokens.map(([token]) => analyser.letterOf(token));
  const marks = [];
  for (const term of terms.map((each) => [...each])) {
    for (const [at, { index }] of tokens.entries()) {
      const last = tokens[at + term.length - 1];
      if (term.every((letter, n) => letter === letters[at + n]))
        marks.push([index, last.index + last[0].length]);
    }
  }
  marks.sort(([a], [b]) => a - b);
  const first = marks[0]?.[0] ?? 0;
  const end = first + 2 * SNIPPET_MARGIN;
  let at = Math.min(first, text.lastIndexOf(" ", first - SNIPPET_MARGIN) + 1);
  at = Math.max(at, first - 2 * SNIPPET_MARGIN);
  const pieces = [at > 0 && "…"];
  for (const [from, to] of marks) {
    if (from < at || from >= end) continue;
    pieces.push(text.slice(at, from), element("mark", {}, text.slice(from, to)));
    at = to;
  }
  return [...pieces, text.slice(at, end), end < text.length && "…"];
}

function resultRow(analyser, result, terms) {
  const { file, section } = result;
  const block = bestBlock(analyser, result, terms);
  const fragment = block && terms.length ? `line=${block.line}` : "";
  const isNamed = terms.every((term) => section.names.includes(term));
  const context = { className: "context", href: placeUrl(file.path, fragment) };
  // Below an exchange's heading stands only its speaker's name.
  const below =
    !file.at && block?.isHeading && result.record.searched.find(({ line }) => line > block.line);
  const text = below ? `${block.text} · ${below.text}` : block?.text;
  return [
    fileLink(file.path, isNamed && !file.question ? "" : fragment),
    !file.question && quiet(` ${file.path}`),
    text &&
      element("a", context, block.isEnded && stateBadge("ended"), snippetOf(analyser, text, terms)),
  ];
}

export async function searchView(text) {
  const [analyser, ranking] = await prepareSearch();
  const { words, phrases, common, filters } = analyser.parse(text);
  if (!text.trim()) {
    const help = 'Type words or a question, with any of "a phrase", tag:NAME and path:TEXT.';
    return sheet("Search", quiet(help, "p"));
  }
  const terms = [...phrases, ...words].filter((term) => !term.includes("?"));
  const isEmpty = !(words.length || phrases.length || filters.length);
  const ranked = await Promise.all(
    (isEmpty ? [] : ranking.rank({ words, phrases, common })).map(async (section) => ({
      section,
      file: vault.files[section.file],
      record: await recordOf(section.file),
    })),
  );
  const found = ranked.filter((each) => filters.every((f) => passes(each, f) !== f.isNegated));
  const listed = new Set(found.map(({ file }) => file));
  // The index knows neither parts of words nor attachments.
  const named = filesNamed(vault.files, text).filter((file) => !listed.has(file));
  return sheet(
    "Search",
    element("p", { role: "status" }, `${counted(found.length, "result")} for “${text}”`),
    longList(found, (result) => resultRow(analyser, result, terms), { id: "found" }, 20),
    named.length && [
      element("h2", {}, "Files with this in their names"),
      longList(named, ({ path }) => fileLink(path), { id: "named" }, 20),
    ],
  );
}
