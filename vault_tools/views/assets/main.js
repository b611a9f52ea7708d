// Shows what the URL names, and leaves history, scrolling and focus as a browser would.

import { byId, element, figure } from "./dom.js";
import { drawings, graphView } from "./graph.js";
import { aboutView, filesView, findingsView, summaryOfPage } from "./lists.js";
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
  ["files", filesView],
  ["findings", findingsView],
  ["graph", graphView],
  ["search", searchView],
  ["about", aboutView],
]);
const vaultName = document.title;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let latestVisit = 0;
let shownUrl = null;
let scrollTimer = null;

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
  const marked = place.matches("br") ? place.parentElement.closest("[data-line]") : place;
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

async function showRoute({ isTyping = false } = {}) {
  const visit = ++latestVisit;
  const [name, rest] = currentRoute();
  shownUrl = null;
  byId("main").setAttribute("aria-busy", "true");
  const view = await (VIEWS.has(name) ? VIEWS.get(name)(rest) : absentView(location.hash));
  if (visit !== latestVisit) return;
  shownUrl = location.href;
  byId("main").replaceChildren(view.content);
  byId("main").setAttribute("aria-busy", "false");
  document.title = `${view.title} · ${vaultName}`;
  const marked = view.place && markPlace(view.place);
  if (!isTyping) {
    byId("search").value = name === "search" ? rest : "";
    (marked || byId("title")).focus({ preventScroll: true });
  }
  scrollTo(0, history.state?.scrolled ?? 0);
  if (marked && !history.state) scrollToPlace(view.place, marked);
  view.shown?.();
}

function rememberScroll() {
  clearTimeout(scrollTimer);
  if (location.href === shownUrl) history.replaceState({ scrolled: scrollY }, "");
}

// One search is one step in the history, however many keys it took.
function searchAsTyped() {
  const url = `#search/${encodeURIComponent(byId("search").value.toWellFormed())}`;
  if (currentRoute()[0] === "search") {
    history.replaceState(null, "", url);
  } else {
    rememberScroll();
    history.pushState(null, "", url);
  }
  return showRoute({ isTyping: true });
}

async function onSearchKey({ key, isComposing }) {
  if (isComposing || !byId("search").value || !["Enter", "ArrowDown"].includes(key)) return;
  await searchAsTyped();
  const best = document.querySelector("#found a");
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
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search") || event.ctrlKey || event.metaKey)
      return;
    event.preventDefault();
    byId("search").focus();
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
  byId("summary").append(
    summaryOfPage(),
    " ",
    element("a", { href: "#about" }, "What this page holds"),
  );
  listen();
  await (byId("search").value && !location.hash ? searchAsTyped() : showRoute());
}

startReader().catch((error) => {
  byId("main").textContent =
    `This page could not be opened (${error}). Try a current browser, or make it again.`;
  throw error;
});
