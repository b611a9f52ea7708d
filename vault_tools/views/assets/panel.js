// The lists and the side panel. Only a preview is set as HTML; all else from the vault is text.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function fileList(id, nodes, isBroken = (node) => node.missing) {
  const list = element("ul", { id, className: "files" });
  for (const node of nodes) {
    const link = element("a", { title: node.path, className: isBroken(node) ? "broken" : "" }, node.title);
    const dot = element("span", { className: "dot" });
    if (node.number !== undefined) {
      link.href = "#";
      link.dataset.node = node.number;
      dot.style.background = node.colour;
    }
    list.append(element("li", {}, dot, link));
  }
  return list;
}

function linkSection(id, heading, edges, end, afar = []) {
  const broken = new Set(edges.filter((edge) => edge.broken).map((edge) => edge[end]));
  const nodes = [
    ...d3.sort(edges.map((edge) => edge[end]), (node) => !broken.has(node), (node) => node.title),
    ...afar.map((path) => ({ path, title: path })),
  ];
  return [
    element("h3", {}, `${heading} (${nodes.length.toLocaleString("en")})`),
    fileList(id, nodes, (node) => broken.has(node)),
  ];
}

function propertyTable(properties) {
  const rows = properties.map(([key, value]) =>
    element("tr", {}, element("th", {}, key), element("td", {}, value)));
  const summary = element("summary", {}, `Properties (${rows.length})`);
  return element("details", { id: "properties" }, summary, element("table", {}, ...rows));
}

function showPanel(panel, node) {
  panel.hidden = !node;
  if (!node) return;
  const problem = node.missing ? "No file has this name." : node.problem && `No preview: ${node.problem}`;
  panel.replaceChildren(
    element("button", { id: "close", type: "button", ariaLabel: "Close" }, "×"),
    element("h2", {}, node.title),
    element("p", { className: "quiet" }, node.path),
    problem ? element("p", { className: "broken" }, problem) : "",
    ...linkSection("backlinks", "Backlinks", node.incoming, "source", node.linkedFromAfar),
    ...(node.outgoing.length ? linkSection("links", "Links", node.outgoing, "target") : []),
    node.properties ? propertyTable(node.properties) : "",
    element("div", { id: "preview", innerHTML: node.preview ?? "" }),
  );
  panel.scrollTop = 0;
}
