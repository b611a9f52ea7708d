// From a fragment to the element that it names, by the rules that `check` applies to links.

import { element, folded } from "./dom.js";
import { placeUrl } from "./vault.js";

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
  const views = ownElements(body, "[data-view]");
  if (views.length) {
    // The lines of a base that are in no view are about all of it.
    const holds = (lines) => lines[0] <= line && line <= lines.at(-1);
    return views.find((view) => holds(JSON.parse(view.dataset.lines))) ?? body;
  }
  let best = null;
  for (const node of ownElements(body, "[data-line]")) {
    if (lineOf(node) <= line && (!best || lineOf(node) >= lineOf(best))) best = node;
  }
  return best ?? body.firstElementChild;
}

export const blockElements = (body, id) => ownElements(body, `[data-block~="${CSS.escape(id)}"]`);

// An id may name several elements, such as a list's items or an exchange's messages.
function blockElement(body, record, id) {
  const [first, ...others] = blockElements(body, id);
  // A comment that opens in an earlier block has joined this one to it.
  if (!first && Object.hasOwn(record.blocks ?? {}, id))
    return elementAtLine(body, record.blocks[id])?.closest(":not(br)");
  if (!others.length) return first;
  if (first.matches("li")) return first.parentNode;
  const range = new Range();
  range.setStartBefore(first);
  range.setEndAfter(others.at(-1));
  const whole = element("div", { className: "passage" }, range.extractContents());
  range.insertNode(whole);
  return whole;
}

const leadsTo = (link, path) =>
  `${link.getAttribute("href")}%23`.startsWith(`${placeUrl(path)}%23`);

export const linkTo = (root, path) =>
  [...root.querySelectorAll("a")].find((link) => leadsTo(link, path));

// A canvas's lines are those of its JSON, so a card is known by the file that it links to.
function cardLinkingTo(body, path) {
  return ownElements(body, ".card").find((card) => linkTo(card, path));
}

export function findPlace(body, record, fragment) {
  const line = /^line=(\d+)$/.exec(fragment);
  if (line) return elementAtLine(body, Number(line[1]));
  if (fragment.startsWith("card=")) return cardLinkingTo(body, fragment.slice("card=".length));
  const block = /^[\s#]*\^([^#]*?)[\s#]*$/.exec(fragment);
  if (block) return blockElement(body, record, block[1].toLowerCase());
  const footnote = /^\s*\[\^([^\]]+)\]?\s*$/.exec(fragment);
  const named = (key, name) =>
    ownElements(body, `[data-${key}]`).find((node) => folded(node.dataset[key]) === folded(name));
  if (footnote) return named("footnote", footnote[1]);
  const heading = headingLine(record, fragment);
  return heading ? elementAtLine(body, heading) : named("view", fragment);
}

// The text that a line of the note is shown as, and where in it the first link to `path` starts.
export function textOfLine(body, line, path) {
  const place = elementAtLine(body, line);
  if (!place) return ["", 0];
  const walker = document.createTreeWalker(place.closest(":not(br)[data-line]") ?? place);
  let [text, linkAt] = ["", null];
  walker.currentNode = place;
  for (let node = walker.nextNode(); node && !node.dataset?.line; node = walker.nextNode()) {
    if (node.nodeType === Node.TEXT_NODE)
      text += node.parentElement.matches(".state") ? `${node.data}: ` : node.data;
    else if (node.matches("td, th") && text) text += place.closest(".properties") ? ": " : " | ";
    else if (node.matches("a") && leadsTo(node, path)) linkAt ??= text.length;
  }
  return [text, linkAt ?? 0];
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

// Each heading's element, with a fragment that reaches it and no namesake.
export function outlineOf(body, record) {
  const shown = new Map(ownElements(body, HEADINGS).map((node) => [lineOf(node), node]));
  const seen = new Set();
  return (record.headings ?? []).map(([line, level, source]) => {
    const key = headingKey(source);
    const fragment = key && !seen.has(key) ? spaced(source, /[#|^:\\[\]`$<]/g) : `line=${line}`;
    seen.add(key);
    const node = shown.get(line);
    return { level, fragment, node, text: (node?.textContent ?? source).trim() };
  });
}
