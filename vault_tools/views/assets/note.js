// One file to read, with its outline, its neighbours and what `check` says of it.

import { byId, counted, element, figure, longList, pageHeading, quiet } from "./dom.js";
import { bodyOf, fillEmbeds, imageOf } from "./embeds.js";
import { localGraph, showLocalGraph } from "./graph.js";
import { findingRow } from "./lists.js";
import { factsFrom } from "./memory.js";
import { findPlace, outlineOf, textOfLine } from "./places.js";
import { dateAndUser, fileLink, placeUrl, recordOf, vault } from "./vault.js";

const CONTEXT = 120; // characters before a backlink
const QUOTED_AT_ONCE = 10;

// A file's own name may hold a `#`, and a typed address may lack the `.md`.
function splitAddress(address) {
  for (let end = address.length; end > 0; end = address.lastIndexOf("#", end - 1)) {
    const path = address.slice(0, end);
    const file = vault.byPath.get(path) ?? vault.byPath.get(`${path}.md`);
    if (file) return [file, address.slice(end + 1)];
  }
  return [];
}

function sideSection(id, heading, content) {
  return content && element("section", { id }, element("h2", {}, heading), content);
}

function outlineList(file, body, record) {
  const headings = outlineOf(body, record).filter(({ text }) => text);
  for (const { node, fragment, text } of headings) {
    const href = placeUrl(file.path, fragment);
    node?.append(element("a", { href, className: "anchor", ariaLabel: `Link to “${text}”` }));
  }
  const highest = headings.reduce((least, { level }) => Math.min(least, level), 6);
  const row = ({ level, fragment, text }) =>
    element(
      "a",
      { href: placeUrl(file.path, fragment), className: `depth-${level - highest}` },
      text,
    );
  return headings.length ? longList(headings, row, { className: "outline" }) : null;
}

// Each line is quoted from its own note, whose record may first have to be unpacked.
async function quoteLines(file, source, links) {
  const body = bodyOf(await recordOf(source.number));
  for (const [line, link] of links) {
    const [text, at] = textOfLine(body, line, file.path);
    const [start, end] = [Math.max(0, at - CONTEXT), at + 2 * CONTEXT];
    link.append(start ? "…" : "", text.slice(start, end).trim(), end < text.length ? "…" : "");
  }
}

// `quoting` gets a promise for each row. The later rows wait until the note has been painted.
function backlinkRow(file, [path, lines], quoting) {
  const source = vault.byPath.get(path);
  if (!source) return fileLink(path);
  if (/\.canvas$/i.test(path)) return fileLink(path, `card=${file.path}`);
  const links = lines.map((line) => {
    const href = placeUrl(path, `line=${line}`);
    return [line, element("a", { className: "context", href }, quiet(`${line} `))];
  });
  const isLate = quoting.length >= QUOTED_AT_ONCE;
  const turn = Promise.resolve(quoting.at(-1)).then(
    () => isLate && new Promise((go) => setTimeout(go)),
  );
  quoting.push(turn.then(() => quoteLines(file, source, links)));
  return [fileLink(path), ...links.map(([, link]) => link)];
}

function sideOf(file, body, record, facts, quoting) {
  const { backlinks = [], links = [], inComments } = record;
  const hidden = inComments === 1 ? "link is in a comment" : "links are in comments";
  const commented = inComments && quiet(`${figure(inComments)} more ${hidden}.`, "p");
  const findings = vault.findings.filter((finding) => finding.path === file.path);
  const listed = (id, heading, items, row, note) => {
    const outside = items.filter((item) => !vault.byPath.has([item].flat()[0])).length;
    const remark =
      row !== findingRow && outside && quiet(`${counted(outside, "file")} left out`, "p");
    return sideSection(id, `${heading} (${figure(items.length)})`, [
      remark,
      note,
      longList(items, row, {}, 100),
    ]);
  };
  return element(
    "aside",
    { ariaLabel: "About this file" },
    facts.length &&
      sideSection(
        "own-facts",
        "Facts from here",
        longList(facts, (row) => row),
      ),
    sideSection("outline", "Outline", outlineList(file, body, record)),
    findings.length && listed("own-findings", "Findings", findings, findingRow),
    sideSection("near", "Local graph", localGraph(file)),
    listed(
      "backlinks",
      "Backlinks",
      backlinks,
      (each) => backlinkRow(file, each, quoting),
      commented,
    ),
    links.length && listed("links", "Links", links, (path) => fileLink(path)),
  );
}

function trailOf(path) {
  const names = path.split("/");
  const folders = names.slice(0, -1).flatMap((name, at) => {
    const folder = names.slice(0, at + 1).join("/");
    return [element("a", { href: `#files/${encodeURIComponent(folder)}` }, name), "/"];
  });
  return element("p", { className: "quiet trail" }, folders, names.at(-1));
}

// One step from the title, by keyboard or on a phone, however long the note is.
function shortcutsOf(file, record) {
  const label = `Backlinks (${figure(record.backlinks?.length ?? 0)})`;
  const jump = element("button", { id: "to-backlinks", type: "button", title: "Key: b" }, label);
  jump.addEventListener("click", () => {
    const section = byId("backlinks");
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    const isBeside = getComputedStyle(section.parentNode).position === "sticky";
    if (isBeside) section.parentNode.scrollTop = section.offsetTop;
    else section.scrollIntoView();
  });
  return element("p", { className: "quiet byline" }, dateAndUser(file), jump);
}

export function absentView(address) {
  const why = vault.isPart
    ? "This page holds only a part of the vault. "
    : "It may have been moved. ";
  const files = element("a", { href: "#files" }, "See the files that are here.");
  const content = element(
    "div",
    { className: "sheet" },
    pageHeading("Not on this page"),
    element("p", {}, `There is no “${address}” here. `, why, files),
  );
  return { title: "Not on this page", content };
}

export async function noteView(address) {
  const [file, fragment] = splitAddress(address);
  if (!file) return absentView(address);
  const record = await recordOf(file.number);
  const body = bodyOf(record);
  if (record.image) body.append(imageOf(record, file.title));
  else if (record.problem) body.append(quiet(`Left out: ${record.problem}.`, "p"));
  else if (!record.html) body.append(quiet("This file has no text.", "p"));
  let place = fragment ? findPlace(body, record, fragment) : null;
  if (file.at) {
    body.classList.add("conversation");
    body.querySelector(".properties")?.removeAttribute("open");
  }
  const title = file.question ?? file.title;
  const heading = pageHeading(title);
  // Many notes open with their own name, which need not stand twice.
  const opening = body.querySelector(":scope > :not(.properties)");
  if (opening?.matches("h1") && opening.innerHTML.trim() === heading.innerHTML) {
    opening.remove();
    if (place === opening) place = heading;
  }
  const quoting = [];
  const side = sideOf(file, body, record, await factsFrom(file), quoting);
  await Promise.all(quoting.slice(0, QUOTED_AT_ONCE));
  await fillEmbeds(body, [`${file.number}#`]);
  // Their heights must be known before the page scrolls to a place below them.
  await Promise.allSettled([...body.querySelectorAll("img")].map((image) => image.decode()));
  const lost =
    fragment &&
    !place &&
    element("p", { className: "notice" }, `There is no place “${fragment}” to show in this file.`);
  const head = [trailOf(file.path), heading, shortcutsOf(file, record), lost];
  const article = element("article", { id: "note" }, head, body);
  const content = element("div", { className: "reading" }, article, side);
  return { title, file, place, content, shown: showLocalGraph(file) };
}
