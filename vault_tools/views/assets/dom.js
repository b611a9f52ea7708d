// Small pieces of the page. Only a record's `html` is ever set as HTML; all else is text.

export const byId = (id) => document.getElementById(id);

export const folded = (text) => text.normalize("NFC").toLowerCase();

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

export const quiet = (text, tag = "span") => element(tag, { className: "quiet" }, text);

export const pageHeading = (text) => element("h1", { id: "title", tabIndex: -1 }, text);

export function sheet(title, ...children) {
  return {
    title,
    content: element("div", { className: "sheet" }, pageHeading(title), ...children),
  };
}

// As people sort: without regard to case, and 2 before 10.
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export const figure = (number) => number.toLocaleString("en");

export function counted(number, noun) {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// A long list is made a step at a time.
export function longList(items, row, properties = {}, step = 200) {
  const list = element("ul", { className: "rows", ...properties });
  const more = element("button", { type: "button" });
  const extend = () => {
    const done = list.children.length;
    const rows = items.slice(done, done + step).map((item) => element("li", {}, row(item)));
    list.append(...rows);
    more.textContent = `Show more (${figure(items.length - list.children.length)} left)`;
    if (list.children.length === items.length) more.remove();
    return rows[0];
  };
  more.addEventListener("click", () => extend().querySelector("a, summary")?.focus());
  const whole = element("div", {}, list, more);
  extend();
  return whole;
}
