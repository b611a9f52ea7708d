// The views that list things: files, findings, and what the page leaves out.

import { byName, counted, element, figure, longList, quiet, sheet } from "./dom.js";
import { fileLink, placeUrl, vault } from "./vault.js";

export function findingRow({ path, line, severity, rule, message, hint }) {
  const place = `${path}:${line}`;
  return [
    vault.byPath.has(path) ? element("a", { href: placeUrl(path, `line=${line}`) }, place) : place,
    " ",
    element("span", { className: `badge ${severity}` }, `${severity} ${rule}`),
    element("div", {}, message),
    hint && quiet(hint, "div"),
  ];
}

// `#findings/3` marks the third.
export function findingsView(number) {
  const { findings, whole } = vault;
  const errors = findings.filter((finding) => finding.severity === "error").length;
  const kinds = `${counted(errors, "error")}, ${counted(findings.length - errors, "warning")}`;
  const elsewhere = whole.findings - findings.length;
  const list = longList(findings, findingRow, { id: "finding-list" }, Math.max(2000, +number || 0));
  const view = sheet(
    "Findings",
    element(
      "p",
      {},
      `${counted(findings.length, "finding")}: ${kinds}.`,
      elsewhere &&
        ` The vault has ${figure(whole.findings)}; ${figure(elsewhere)} in other files left out.`,
    ),
    list,
  );
  return { ...view, place: list.firstChild.children[number - 1] };
}

const isTurn = (file) => file.question && !file.at;

// A folder is listed when it is opened. One that holds a turn shows its question.
function folderList(files, prefix, wanted) {
  const folders = new Map();
  const own = [];
  for (const file of files) {
    const end = file.path.indexOf("/", prefix.length);
    const folder = file.path.slice(0, end + 1);
    if (end < 0) own.push(file.path);
    else if (folders.has(folder)) folders.get(folder).push(file);
    else folders.set(folder, [file]);
  }
  const folderRow = ([folder, inside]) => {
    const turn = inside.find((file) => isTurn(file) && !file.path.includes("/", folder.length));
    const name = folder.slice(prefix.length, -1);
    const summary = element(
      "summary",
      {},
      name,
      " ",
      turn?.question ?? quiet(figure(inside.length)),
    );
    const details = element("details", {}, summary);
    const fill = () => {
      if (details.children.length === 1) details.append(folderList(inside, folder, wanted));
    };
    details.addEventListener("toggle", fill);
    if (wanted.startsWith(folder) || (!turn && folders.size === 1)) {
      details.open = true;
      fill();
    }
    if (wanted === folder) summary.id = "wanted-folder";
    return details;
  };
  const row = (item) => (Array.isArray(item) ? folderRow(item) : fileLink(item));
  const sorted = [...folders].sort(([a], [b]) => byName(a.slice(0, -1), b.slice(0, -1)));
  const stem = (path) => path.replace(/\.\w+$/, "");
  own.sort((a, b) => byName(stem(a), stem(b)));
  const step = Math.max(500, sorted.findIndex(([folder]) => wanted.startsWith(folder)) + 1);
  return longList([...sorted, ...own], row, { className: "tree" }, step);
}

export function filesView(folder) {
  const turns = vault.files
    .filter(isTurn)
    .map((file) => file.path)
    .sort(byName);
  const view = sheet(
    "Files",
    folderList(vault.files, "", `${folder}/`),
    turns.length && [
      element("h2", {}, `Turns (${figure(turns.length)})`),
      longList(turns, fileLink, { id: "turns" }),
    ],
  );
  return { ...view, place: view.content.querySelector("#wanted-folder") };
}

export function summaryOfPage() {
  const { files, whole, user, isPart, start, imagesLeftOut } = vault;
  const size = isPart
    ? `${figure(files.length)} of ${counted(whole.files, "file")}, around ${files[start].path}; ${figure(whole.files - files.length)} left out`
    : counted(files.length, "file");
  const images = imagesLeftOut.length ? ` ${counted(imagesLeftOut.length, "image")} left out.` : "";
  return `${size}.${user === null ? "" : ` As seen by the user ${user}.`}${images}`;
}

export function aboutView() {
  const [budget, largest] = vault.imageLimits.map((bytes) => `${bytes / 1e6} MB`);
  const { files, systemPrompts } = vault.withheld;
  const imageRow = ([path, why]) => [
    element("a", { href: placeUrl(path) }, path),
    quiet(`: ${why}`),
  ];
  return sheet(
    "What this page holds",
    element("p", {}, summaryOfPage()),
    element(
      "p",
      {},
      "It is a copy of the vault as it was when the page was made, without the notes' comments.",
    ),
    element(
      "p",
      { id: "withheld" },
      `Left out: ${counted(files, "file")} that Obsidian excludes or git ignores, and ${counted(systemPrompts, "system prompt")}.`,
    ),
    element(
      "p",
      {},
      `Images are included up to ${budget} in all, and ${largest} each. Those on the web are never fetched.`,
    ),
    vault.imagesLeftOut.length && [
      element("h2", {}, "Images left out"),
      longList(vault.imagesLeftOut, imageRow, { id: "left-out" }),
    ],
  );
}
