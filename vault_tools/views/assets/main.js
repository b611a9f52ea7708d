// Joins the data, the drawing and the controls.

const MOST_RESULTS = 100;
const MISSING = "missing file";
// Mostly exports for other programs, so they start hidden.
const UNLINKED = "unlinked attachment";
// Red is kept for what is broken.
const TYPE_COLOURS = [
  "#3b82d6", "#2fa56a", "#e0a020", "#9a66d8", "#22b0bd", "#d777b8",
  "#8a9a24", "#a07850", "#4448a8", "#1d6b52", "#8fc3ee", "#86407e",
];
const FIXED_COLOURS = new Map([
  ["note", "#7c8ba1"], ["canvas", "#5f9e9a"], ["attachment", "#c4b89c"], [UNLINKED, "#c4b89c"],
  [MISSING, themeColour("broken")],
]);

const byId = (id) => document.getElementById(id);
const folded = (text) => text.normalize("NFC").toLowerCase();
const data = JSON.parse(byId("data").textContent);
const nodes = data.nodes;
const edges = data.edges.map(([from, to, broken]) => ({ source: nodes[from], target: nodes[to], broken }));

for (const [number, node] of nodes.entries()) {
  node.title ??= node.path ?? "";
  Object.assign(node, {
    number, incoming: [], outgoing: [],
    searched: folded(`${node.path} ${node.words ?? ""}`),
    neighbourhood: () => [node, ...node.incoming.map((e) => e.source), ...node.outgoing.map((e) => e.target)],
  });
}
for (const edge of edges) {
  edge.source.outgoing.push(edge);
  edge.target.incoming.push(edge);
}
for (const node of nodes) {
  node.degree = node.incoming.length + node.outgoing.length;
  if (node.missing) node.group = MISSING;
  if (node.group === "attachment" && !node.degree) Object.assign(node, { group: UNLINKED, hidden: true });
}
const groups = d3.sort(d3.group(nodes, (node) => node.group), ([, members]) => -members.length);
const typeColour = d3.scaleOrdinal(TYPE_COLOURS);
for (const [group, members] of groups) {
  for (const node of members) node.colour = FIXED_COLOURS.get(group) ?? typeColour(group);
}

const drawing = new Drawing(byId("graph"), nodes, edges);

function select(node) {
  if (node?.hidden) document.getElementsByName(node.group)[0].click();
  drawing.selected = node;
  drawing.matches = null;
  showPanel(byId("panel"), node);
  drawing.redraw();
}

function goTo(node) {
  select(node);
  drawing.frame(node.neighbourhood());
}

function search() {
  const query = folded(byId("search").value.trim());
  const words = query.split(/\s+/);
  const found = drawing.byDegree.filter((node) => words.every((word) => node.searched.includes(word)));
  const ranked = d3.sort(found, (n) => folded(n.title) !== query, (n) => !folded(n.title).includes(query));
  drawing.matches = query ? new Set(found) : null;
  byId("results").replaceChildren(
    element("p", { className: "quiet" }, query ? counted(found.length, "result") : "Best connected"),
    fileList("found", ranked.slice(0, query ? MOST_RESULTS : 8)),
  );
  drawing.redraw();
  return ranked;
}

function legendRow([group, members]) {
  const box = element("input", { type: "checkbox", checked: !members[0].hidden, name: group });
  box.style.accentColor = members[0].colour;
  box.addEventListener("change", () => {
    for (const node of members) node.hidden = !box.checked;
    drawing.follow();
  });
  const size = element("span", { className: "quiet" }, members.length.toLocaleString("en"));
  return element("label", {}, box, group, size);
}

byId("legend").append(...groups.map(legendRow));
const brokenCount = edges.filter((edge) => edge.broken).length;
byId("summary").append(
  `${counted(nodes.filter((node) => !node.missing).length, "file")}, ${counted(edges.length, "connection")}`,
  brokenCount ? element("div", { className: "broken" }, `${brokenCount.toLocaleString("en")} broken`) : "",
);

byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", (event) => {
  const [best] = event.key === "Enter" ? search() : [];
  if (best) goTo(best);
});
byId("fit").addEventListener("click", () => drawing.frame(nodes));
byId("graph").addEventListener("click", (event) => select(drawing.nodeAt(d3.pointer(event))));
byId("graph").addEventListener("pointermove", (event) => {
  const node = event.buttons ? null : drawing.nodeAt(d3.pointer(event));
  if (node === drawing.hovered) return;
  drawing.hovered = node;
  event.target.classList.toggle("pointing", Boolean(node));
  drawing.moved();
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-node]");
  if (link) {
    event.preventDefault();
    goTo(nodes[link.dataset.node]);
  } else if (event.target.id === "close") {
    select(null);
  }
});
document.addEventListener("keydown", (event) => event.key === "Escape" && select(null));

search();
if (data.centre !== null) select(nodes[data.centre]);
drawing.arrange(() => (document.body.dataset.settled = "true"));
