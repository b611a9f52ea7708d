// The graph of the whole page, and the small one beside a note.

import { byId, counted, element, figure, folded, pageHeading, quiet } from "./dom.js";
import { Drawing } from "./drawing.js";
import { filesNamed, placeUrl, vault } from "./vault.js";

const MOST_NEIGHBOURS = 40;
const MOST_CHOICES = 6;
const MISSING = "missing file";
// Mostly exports for other programs, so they start hidden.
const UNLINKED = "unlinked attachment";
// Red is kept for what is broken.
const TYPE_COLOURS = [
  "#3b82d6",
  "#2fa56a",
  "#e0a020",
  "#9a66d8",
  "#22b0bd",
  "#d777b8",
  "#8a9a24",
  "#a07850",
  "#4448a8",
  "#1d6b52",
  "#8fc3ee",
  "#86407e",
];
const FIXED_COLOURS = new Map([
  ["note", "#7c8ba1"],
  ["canvas", "#5f9e9a"],
  ["attachment", "#c4b89c"],
  [UNLINKED, "#c4b89c"],
  [MISSING, "#e02424"],
]);

export const drawings = { whole: null, local: null };
let wholeGraphPage = null;
let typeColour = null;

const degreeOf = (file) => file.incoming.length + file.outgoing.length;

function groupOf(file) {
  if (file.missing) return MISSING;
  return file.group === "attachment" && !degreeOf(file) ? UNLINKED : file.group;
}

function nodeOf(file) {
  typeColour ??= d3.scaleOrdinal(
    new Set(vault.files.map(groupOf).filter((group) => !FIXED_COLOURS.has(group))),
    TYPE_COLOURS,
  );
  const group = groupOf(file);
  const colour = FIXED_COLOURS.get(group) ?? typeColour(group);
  const title = file.question ?? file.title;
  return { file, group, colour, title, missing: file.missing, degree: degreeOf(file) };
}

// A missing file leads to its finding or, if that was silenced, to the first link to it.
function urlOf({ path, title, firstUse }) {
  if (!firstUse) return placeUrl(path);
  const [source, line] = firstUse;
  const there = vault.findings.filter((each) => each.path === source && each.line === line);
  const names = ({ message }) =>
    folded(message)
      .replace('.md"', '"')
      .includes(`${folded(title)}"`);
  const finding = there.find(names) ?? there[0];
  return finding
    ? `#findings/${vault.findings.indexOf(finding) + 1}`
    : placeUrl(source, `line=${line}`);
}

function draw(canvas, files) {
  const nodes = new Map(files.map((file) => [file, nodeOf(file)]));
  const edges = files
    .flatMap((file) => file.outgoing)
    .filter((edge) => nodes.has(edge.target))
    .map(({ source, target, broken }) => ({
      source: nodes.get(source),
      target: nodes.get(target),
      broken,
    }));
  const drawing = new Drawing(canvas, [...nodes.values()], edges);
  canvas.addEventListener("click", (event) => {
    const node = drawing.nodeAt(d3.pointer(event));
    if (node) location.hash = urlOf(node.file);
  });
  canvas.addEventListener("pointermove", (event) => {
    const node = event.buttons ? null : drawing.nodeAt(d3.pointer(event));
    if (node === drawing.hovered) return;
    drawing.hovered = node;
    canvas.classList.toggle("pointing", Boolean(node));
    drawing.moved();
  });
  return drawing;
}

function graphCanvas(id, label) {
  const canvas = element("canvas", { id });
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", label);
  return canvas;
}

function neighboursOf(file) {
  const near = new Set([
    ...file.outgoing.map((e) => e.target),
    ...file.incoming.map((e) => e.source),
  ]);
  near.delete(file);
  return near;
}

// Gives what to call whenever the file's view is shown. It draws after the note has been painted.
export function showLocalGraph(file) {
  let drawing = null;
  const start = (canvas) => {
    if (!canvas?.isConnected) return;
    if (!drawing) {
      drawing = draw(canvas, [file, ...[...neighboursOf(file)].slice(0, MOST_NEIGHBOURS)]);
      drawing.selected = drawing.nodes[0];
      drawing.arrange(() => canvas.classList.add("settled"));
    }
    drawings.local = drawing;
    drawing.resume();
  };
  return () => {
    const canvas = byId("local-graph");
    requestAnimationFrame(() => setTimeout(start, 0, canvas));
  };
}

export function localGraph(file) {
  const near = neighboursOf(file);
  if (!near.size) return null;
  const canvas = graphCanvas("local-graph", "The files that are listed under Backlinks and Links");
  const shown =
    near.size > MOST_NEIGHBOURS ? `${MOST_NEIGHBOURS} of ${counted(near.size, "neighbour")}. ` : "";
  const wider = element(
    "a",
    { href: `#graph/${encodeURIComponent(file.path)}` },
    "Show in the whole graph",
  );
  return [canvas, element("p", { className: "quiet" }, shown, wider)];
}

function legendRow([group, members]) {
  const box = element("input", { type: "checkbox", checked: group !== UNLINKED, name: group });
  box.style.accentColor = members[0].colour;
  const apply = () => {
    for (const node of members) node.hidden = !box.checked;
  };
  apply();
  box.addEventListener("change", () => {
    apply();
    drawings.whole.follow();
  });
  return element("label", {}, box, group, quiet(figure(members.length)));
}

function select(file) {
  const drawing = drawings.whole;
  drawing.selected = drawing.nodes.find((node) => node.file === file);
  if (drawing.selected) drawing.selected.hidden = false;
  drawing.frame(drawing.selected ? drawing.neighbourhood(drawing.selected) : drawing.nodes);
}

// Finds a file by its name and shows it among its neighbours.
function graphSearch() {
  const label = "Find in the graph";
  const input = element("input", { id: "graph-search", type: "search", placeholder: label });
  const list = element("div", { id: "graph-found", role: "status" });
  input.ariaLabel = label;
  const choice = (file) => {
    const button = element("button", { type: "button" }, file.question ?? file.title);
    button.addEventListener("click", () => select(file));
    return button;
  };
  input.addEventListener("input", () => {
    const found = filesNamed(vault.nodes, input.value);
    const none = input.value.trim() && !found.length ? [quiet("No file has this name.")] : [];
    list.replaceChildren(...found.slice(0, MOST_CHOICES).map(choice), ...none);
    select(found[0]);
  });
  input.addEventListener("keydown", ({ key }) => {
    if (key === "Enter" && drawings.whole.selected)
      location.hash = urlOf(drawings.whole.selected.file);
  });
  return [input, list];
}

function makeWholeGraph() {
  const canvas = graphCanvas("graph", "The link graph. The Files view lists the same files");
  drawings.whole = draw(canvas, vault.nodes);
  drawings.whole.allowGestures();
  const groups = d3.sort(
    d3.group(drawings.whole.nodes, (node) => node.group),
    ([, all]) => -all.length,
  );
  const fit = element("button", { id: "fit", type: "button" }, "Fit to window");
  fit.addEventListener("click", () => drawings.whole.frame(drawings.whole.nodes));
  const legend = element(
    "div",
    { id: "legend" },
    pageHeading("Graph"),
    graphSearch(),
    groups.map(legendRow),
    fit,
  );
  return element(
    "div",
    { className: "whole-graph" },
    legend,
    element("div", { className: "stage" }, canvas),
  );
}

// Every visit shares one layout, and keeps its own way of looking at it.
export function graphView(path) {
  wholeGraphPage ??= makeWholeGraph();
  const drawing = drawings.whole;
  const boxes = [...wholeGraphPage.querySelectorAll("[type=checkbox]")];
  let kept = null;
  const left = () => {
    const { transform, steered, subject, selected } = drawing;
    kept = {
      look: { transform, steered, subject, selected },
      checked: boxes.map((box) => box.checked),
      hidden: drawing.nodes.map((node) => node.hidden),
      query: byId("graph-search").value,
      choices: [...byId("graph-found").children],
    };
  };
  const shown = () => {
    if (drawing.resume) drawing.resume();
    else drawing.arrange(() => byId("graph").classList.add("settled"));
    byId("graph-search").value = kept?.query ?? "";
    byId("graph-found").replaceChildren(...(kept?.choices ?? []));
    drawing.hovered = null;
    if (!kept) return select(vault.byPath.get(path));
    for (const [at, box] of boxes.entries()) box.checked = kept.checked[at];
    for (const [at, node] of drawing.nodes.entries()) node.hidden = kept.hidden[at];
    drawing.lookAs(kept.look);
  };
  return { title: "Graph", content: wholeGraphPage, shown, left };
}
