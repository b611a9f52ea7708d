// Puts the content of embedded notes, images and bases in their places.

import { element, quiet } from "./dom.js";
import { blockElements, extentOf, findPlace } from "./places.js";
import { recordOf, vault } from "./vault.js";

// Notes that each embed the next twice would otherwise grow without end.
const MOST_NESTED_EMBEDS = 300;

export const stateBadge = (state) =>
  element("span", { className: `badge state ${state}` }, state === "ended" ? "Ended" : "Current");

// A fact cites a conversation by its long path and an id, where a reader wants its title.
function nameSources(fact) {
  for (const link of fact.querySelectorAll("a.internal")) {
    const path = link.textContent.split(" > ")[0];
    const file = vault.byPath.get(path) ?? vault.byPath.get(`${path}.md`);
    if (file?.question) link.textContent = file.question;
  }
}

export function bodyOf(record) {
  const body = element("div", { className: "body", innerHTML: record.html ?? "" });
  for (const [id, state] of Object.entries(record.states ?? {})) {
    const [fact] = blockElements(body, id);
    if (!fact) continue;
    fact.dataset.state = state;
    (fact.querySelector(":scope > p:first-child") ?? fact).prepend(stateBadge(state));
    nameSources(fact);
  }
  return body;
}

export function imageOf(record, alt, width) {
  return element("img", { src: record.image, alt, ...(width && { width }) });
}

function embeddedPart(record, fragment) {
  const body = bodyOf(record);
  body.querySelector(".properties")?.remove();
  if (!fragment) return [...body.childNodes];
  const place = findPlace(body, record, fragment);
  if (place?.matches("li")) {
    const list = place.parentNode;
    const start = place.value || list.start + [...list.children].indexOf(place);
    return [element(list.localName, { start }, place)];
  }
  return place ? extentOf(place) : [quiet("This place is in a comment.")];
}

// `within` names the places that enclose `root`, none of which may be embedded again.
export async function fillEmbeds(root, within, budget = { left: MOST_NESTED_EMBEDS }) {
  for (const embed of root.querySelectorAll(".embed")) {
    const { record: number, fragment = "", alt, width } = embed.dataset;
    const record = await recordOf(Number(number));
    const name = `${number}#${fragment}`;
    if (record.image) {
      const link = embed.querySelector("a");
      embed.className = "picture";
      (link ?? embed).replaceChildren(imageOf(record, alt, width));
    } else if (record.problem) {
      embed.append(quiet(` (left out: ${record.problem})`));
    } else if (within.includes(name)) {
      embed.append(quiet(" (not repeated: it embeds itself)"));
    } else if (within.length > 1 && budget.left-- <= 0) {
      embed.append(quiet(" (not shown here: too many embeds within embeds)"));
    } else {
      const content = element("div", { className: "embedded" }, embeddedPart(record, fragment));
      await fillEmbeds(content, [...within, name], budget);
      embed.classList.add("filled");
      embed.append(content);
    }
  }
}
