// The graph of the whole page, and the small one beside a note.

import { byId, counted, element, figure, pageHeading, quiet } from "./dom.js";
import { Drawing } from "./drawing.js";
import { placeUrl, vault } from "./vault.js";

const MOST_NEIGHBOURS = 40;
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
    if (node) location.hash = node.missing ? "#findings" : placeUrl(node.file.path);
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

export function localGraph(file) {
  const near = new Set([
    ...file.outgoing.map((e) => e.target),
    ...file.incoming.map((e) => e.source),
  ]);
  near.delete(file);
  if (!near.size) return null;
  const canvas = graphCanvas("local-graph", "The files that are listed under Backlinks and Links");
  // After the note has been painted.
  requestAnimationFrame(() =>
    setTimeout(() => {
      if (!canvas.isConnected) return;
      drawings.local?.resizing.disconnect();
      drawings.local = draw(canvas, [file, ...[...near].slice(0, MOST_NEIGHBOURS)]);
      drawings.local.selected = drawings.local.nodes[0];
      drawings.local.arrange(() => canvas.classList.add("settled"));
    }),
  );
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
  const legend = element("div", { id: "legend" }, pageHeading("Graph"), groups.map(legendRow), fit);
  return element(
    "div",
    { className: "whole-graph" },
    legend,
    element("div", { className: "stage" }, canvas),
  );
}

export function graphView(path) {
  wholeGraphPage ??= makeWholeGraph();
  const shown = () => {
    const drawing = drawings.whole;
    if (drawing.resume) drawing.resume();
    else drawing.arrange(() => byId("graph").classList.add("settled"));
    drawing.selected = drawing.nodes.find((node) => node.file.path === path);
    drawing.frame(drawing.selected ? drawing.neighbourhood(drawing.selected) : drawing.nodes);
  };
  return { title: "Graph", content: wholeGraphPage, shown };
}
