// What an agent knew: conversations by date, and facts as current or ended.

import { counted, element, longList, sheet } from "./dom.js";
import { bodyOf, stateBadge } from "./embeds.js";
import { blockElements, linkTo } from "./places.js";
import { fileLink, placeUrl, recordOf, vault } from "./vault.js";

export const hasMemory = () => vault.files.some((file) => file.at || file.states);

export function memoryView() {
  const facts = vault.files.filter((file) => file.states);
  const talks = d3.sort(
    vault.files.filter((file) => file.at),
    (file) => -Date.parse(file.at),
  );
  return sheet(
    "Memory",
    facts.length && [
      element("h2", {}, "Facts"),
      longList(facts, ({ path }) => fileLink(path), { id: "facts" }),
    ],
    element("h2", {}, counted(talks.length, "conversation")),
    longList(talks, ({ path }) => fileLink(path), { id: "conversations" }),
  );
}

// The facts that name a file as their source.
export async function factsFrom(file) {
  const sources = file.incoming.map(({ source }) => source).filter(({ states }) => states);
  const rows = [];
  for (const source of sources) {
    const record = await recordOf(source.number);
    const body = bodyOf(record);
    for (const [name, state] of Object.entries(record.states ?? {})) {
      const [fact] = blockElements(body, name);
      const citation = fact && linkTo(fact, file.path);
      if (!citation) continue;
      const href = placeUrl(source.path, name.startsWith("line=") ? name : `^${name}`);
      const said = fact.cloneNode(true);
      for (const detail of said.querySelectorAll("ul, ol, .state")) detail.remove();
      rows.push([
        stateBadge(state),
        element("a", { href, className: state }, said.textContent.trim()),
        element("a", { href: citation.getAttribute("href"), className: "quiet" }, "source"),
      ]);
    }
  }
  return rows;
}
