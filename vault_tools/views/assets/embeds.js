// Puts the content of embedded notes, images and bases in their places.

import { element, quiet } from "./dom.js";
import { extentOf, findPlace } from "./places.js";
import { recordOf } from "./vault.js";

// Notes that each embed the next twice would otherwise grow without end.
const MOST_NESTED_EMBEDS = 300;

export function bodyOf(record) {
  return element("div", { className: "body", innerHTML: record.html ?? "" });
}

export function imageOf(record, alt, width) {
  return element("img", { src: record.image, alt, ...(width && { width }) });
}

function embeddedPart(record, fragment) {
  const body = bodyOf(record);
  body.querySelector(".properties")?.remove();
  if (!fragment) return [...body.childNodes];
  const place = findPlace(body, record, fragment);
  if (place?.matches("li")) return [element(place.parentNode.localName, {}, place)];
  return place ? extentOf(place) : [quiet("This place is in a comment.")];
}

// `within` names the places that enclose `root`, none of which may be embedded again.
export async function fillEmbeds(root, within, budget = { left: MOST_NESTED_EMBEDS }) {
  for (const embed of root.querySelectorAll(".embed")) {
    const { record: number, fragment = "", alt, width } = embed.dataset;
    const record = await recordOf(Number(number));
    const name = `${number}#${fragment}`;
    if (record.image) {
      embed.replaceWith(imageOf(record, alt, width));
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
