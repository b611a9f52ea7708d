// Shows what the URL names, and leaves history, scrolling and focus as a browser would.

import { byId, element, figure } from "./dom.js";
import { drawings, graphView } from "./graph.js";
import { aboutView, filesView, findingsView, summaryOfPage } from "./lists.js";
import { hasMemory, memoryView } from "./memory.js";
import { absentView, noteView } from "./note.js";
import { prepareSearch, searchView } from "./search.js";
import { openVault, vault } from "./vault.js";

const VIEWS = new Map([
  [
    "",
    (address) =>
      address || vault.start !== null
        ? noteView(address || vault.files[vault.start].path)
        : filesView(""),
  ],
  ["memory", memoryView],
  ["files", filesView],
  ["findings", findingsView],
  ["graph", graphView],
  ["search", searchView],
  ["about", aboutView],
]);
const vaultName = document.title;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
// The views of recent entries in the history are kept whole, so that Back finds them as they were.
const MOST_KEPT_VIEWS = 100;
const keptViews = new Map();
let latestVisit = 0;
let shownView = null;
let shownUrl = null;
let scrollTimer = null;

const newEntry = () => ({ key: `${performance.timeOrigin} ${Math.random()}` });

function currentRoute() {
  const [, name, rest] = /^#?([^/]*)\/?(.*)$/s.exec(location.hash);
  try {
    return [name, decodeURIComponent(rest)];
  } catch {
    return [name, rest]; // A typed `%` that encodes nothing.
  }
}

// Opens the folds around a place, and marks it. A line within a paragraph is known by its break.
function markPlace(place) {
  const marked = place.matches("br")
    ? (place.parentElement.closest("[data-line]") ?? place.parentElement)
    : place;
  marked.classList.add("marked");
  for (let fold = place.closest("details"); fold; fold = fold.parentElement.closest("details"))
    fold.open = true;
  if (marked.tabIndex < 0) marked.tabIndex = -1;
  return marked;
}

function scrollToPlace(place, marked) {
  const isTall = marked.offsetHeight > innerHeight / 2;
  const top = (isTall ? place : marked).getBoundingClientRect().top;
  scrollBy(0, top - byId("bar").offsetHeight - 48);
}

// An element forgets how far it was scrolled when it leaves the document.
function leave(view) {
  const panes = [...view.content.querySelectorAll("aside, #legend, pre, .wide, .math")];
  view.panes = panes.map((pane) => [pane, pane.scrollLeft, pane.scrollTop]);
  view.scrolled = scrollY;
  view.left?.();
}

function comeBack(view) {
  for (const [pane, left, top] of view.panes) pane.scrollTo(left, top);
  (view.focused?.isConnected ? view.focused : byId("title")).focus({ preventScroll: true });
  scrollTo(0, view.scrolled);
}

// A jump within a note leaves its folds and its side pane as they are.
function carryOver(previous, view) {
  const [before, after] = [previous, view].map(({ content }) =>
    content.querySelectorAll("details"),
  );
  for (const [at, fold] of after.entries()) fold.open = before[at]?.open ?? fold.open;
  const [, , top] = previous.panes.find(([pane]) => pane.matches("aside"));
  view.content.querySelector("aside").scrollTop = top;
}

function arrive(view, previous, isTyping) {
  if (view.file && view.file === previous?.file) carryOver(previous, view);
  const marked = view.place && markPlace(view.place);
  if (!isTyping) (marked || byId("title")).focus({ preventScroll: true });
  const scrolled = history.state?.scrolled; // From before a reload.
  scrollTo(0, scrolled ?? 0);
  if (marked && scrolled === undefined) scrollToPlace(view.place, marked);
  if (!history.state?.key) history.replaceState(newEntry(), "");
  view.key = history.state.key;
}

async function showRoute({ isTyping = false } = {}) {
  const visit = ++latestVisit;
  const [name, rest] = currentRoute();
  if (shownUrl) leave(shownView);
  shownUrl = null;
  byId("main").setAttribute("aria-busy", "true");
  const kept = keptViews.get(history.state?.key);
  const view =
    kept ?? (await (VIEWS.has(name) ? VIEWS.get(name)(rest) : absentView(location.hash)));
  if (visit !== latestVisit) return;
  const previous = shownView;
  [shownView, shownUrl] = [view, location.href];
  byId("main").replaceChildren(view.content);
  byId("main").setAttribute("aria-busy", "false");
  document.title = `${view.title} · ${vaultName}`;
  if (!isTyping) byId("search").value = name === "search" ? rest : "";
  view.shown?.();
  if (kept) comeBack(view);
  else arrive(view, previous, isTyping);
  view.focused = document.activeElement;
  keptViews.delete(view.key);
  keptViews.set(view.key, view);
  if (keptViews.size > MOST_KEPT_VIEWS) keptViews.delete(keptViews.keys().next().value);
}

function rememberScroll() {
  clearTimeout(scrollTimer);
  if (location.href === shownUrl) history.replaceState({ ...history.state, scrolled: scrollY }, "");
}

// One search is one step in the history, however many keys it took.
function searchAsTyped() {
  const url = `#search/${encodeURIComponent(byId("search").value.toWellFormed())}`;
  if (currentRoute()[0] === "search") {
    keptViews.delete(history.state?.key);
    history.replaceState(newEntry(), "", url);
  } else {
    rememberScroll();
    history.pushState(newEntry(), "", url);
  }
  return showRoute({ isTyping: true });
}

async function onSearchKey({ key, isComposing }) {
  if (isComposing || !byId("search").value || !["Enter", "ArrowDown"].includes(key)) return;
  await searchAsTyped();
  const best = document.querySelector("#found a, #named a");
  if (key === "Enter") best?.click();
  else best?.focus();
}

function onClick(event) {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.href === location.href) {
    event.preventDefault();
    history.replaceState(null, "");
    showRoute();
  } else {
    rememberScroll();
  }
}

function onShortcut(event) {
  if (event.target.matches("[type=search]") || event.ctrlKey || event.metaKey || event.altKey)
    return;
  if (event.key === "b") byId("to-backlinks")?.click();
  if (event.key !== "/") return;
  event.preventDefault();
  (byId("graph-search") ?? byId("search")).focus();
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  for (const drawing of Object.values(drawings)) drawing?.redraw();
}

function listen() {
  addEventListener("hashchange", () => showRoute());
  addEventListener("scroll", () => {
    clearTimeout(scrollTimer);
    scrollTimer = setTimeout(rememberScroll, 100);
  });
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", onShortcut);
  document.addEventListener("focusin", ({ target }) => {
    if (location.href === shownUrl) shownView.focused = target;
  });
  byId("search").addEventListener("focus", prepareSearch);
  byId("search").addEventListener("input", searchAsTyped);
  byId("search").addEventListener("keydown", onSearchKey);
  byId("skip").addEventListener("click", () => byId("title").focus());
  byId("theme").addEventListener("click", () =>
    setTheme(document.documentElement.dataset.theme !== "dark"),
  );
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
}

async function startReader() {
  setTheme(prefersDark.matches);
  history.scrollRestoration = "manual";
  await openVault();
  const { findings, whole, isPart } = vault;
  byId("count").textContent =
    figure(findings.length) + (isPart ? ` of ${figure(whole.findings)}` : "");
  byId("count").className = findings.length ? "badge error" : "badge";
  byId("memory-link").hidden = !hasMemory();
  const [day, time, offset] = /(.*)T(.{5})(.*)/.exec(byId("made").dateTime).slice(1);
  byId("made").textContent = `${day} ${time} UTC${offset === "+00:00" ? "" : offset}`;
  byId("summary").prepend(summaryOfPage(), " Made ");
  byId("summary").append(". ", element("a", { href: "#about" }, "What this page holds"));
  listen();
  await (byId("search").value && !location.hash ? searchAsTyped() : showRoute());
}

startReader().catch((error) => {
  byId("main").textContent =
    `This page could not be opened (${error}). Try a current browser, or make it again.`;
  throw error;
});
