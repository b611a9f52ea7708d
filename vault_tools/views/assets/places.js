// From a fragment to the element that it names, by the rules that `check` applies to links.

import { folded } from "./dom.js";

const HEADINGS = "h1, h2, h3, h4, h5, h6";
const lineOf = (node) => Number(node.dataset.line);
const spaced = (text, marks) => text.replace(marks, " ").trim().replace(/\s+/g, " ");
const headingKey = (text) => spaced(folded(text), /[!"#$%&()*+,.:;<=>?@^`{|}~/[\]\\]/g);

// What an embed brought along has the lines of another note.
function ownElements(body, selector) {
  return [...body.querySelectorAll(selector)].filter((node) => !node.closest(".embedded"));
}

// Each part of `a#b` is later and deeper than the one before.
function headingLine(record, fragment) {
  let [line, level] = [0, 0];
  for (const part of fragment.split("#").filter((text) => text.trim())) {
    const key = headingKey(part);
    const found = record.headings?.find(
      (h) => h[0] > line && h[1] > level && headingKey(h[2]) === key,
    );
    if (!found) return null;
    [line, level] = found;
  }
  return line;
}

function elementAtLine(body, line) {
  let best = null;
  for (const node of ownElements(body, "[data-line]")) {
    if (lineOf(node) <= line && (!best || lineOf(node) >= lineOf(best))) best = node;
  }
  return best ?? body.firstElementChild;
}

function blockElement(body, record, id) {
  if (!Object.hasOwn(record.blocks ?? {}, id)) return null;
  const [line, isOutermost] = record.blocks[id];
  const starting = ownElements(body, `[data-line="${line}"]:not(br)`);
  const item = isOutermost ? null : starting.findLast((node) => node.matches("li"));
  return item ?? starting[0] ?? elementAtLine(body, line)?.closest(":not(br)");
}

export function findPlace(body, record, fragment) {
  const line = /^line=(\d+)$/.exec(fragment);
  if (line) return elementAtLine(body, Number(line[1]));
  const block = /^[\s#]*\^([^#]*?)[\s#]*$/.exec(fragment);
  if (block) return blockElement(body, record, block[1].toLowerCase());
  const footnote = /^\s*\[\^([^\]]+)\]?\s*$/.exec(fragment);
  const named = (key, name) =>
    ownElements(body, `[data-${key}]`).find((node) => folded(node.dataset[key]) === folded(name));
  if (footnote) return named("footnote", footnote[1]);
  const heading = headingLine(record, fragment);
  return heading ? elementAtLine(body, heading) : named("view", fragment);
}

// A heading stands for its section, and any other place for itself.
export function extentOf(place) {
  const nodes = [place];
  if (!place.matches(HEADINGS)) return nodes;
  for (let next = place.nextElementSibling; next; next = next.nextElementSibling) {
    if (next.matches(".footnotes") || (next.matches(HEADINGS) && next.tagName <= place.tagName))
      break;
    nodes.push(next);
  }
  return nodes;
}

// Each heading with its text as shown, and a fragment that reaches it and no namesake.
export function outlineOf(body, record) {
  const shown = new Map(
    ownElements(body, HEADINGS).map((node) => [lineOf(node), node.textContent]),
  );
  const seen = new Set();
  return (record.headings ?? []).map(([line, level, source]) => {
    const key = headingKey(source);
    const fragment = key && !seen.has(key) ? spaced(source, /[#|^:\\[\]`$<]/g) : `line=${line}`;
    seen.add(key);
    return { level, fragment, text: (shown.get(line) ?? source).trim() };
  });
}
