// Paints the graph on a canvas. D3 places the nodes, and turns gestures into a transform.

import { themeColour } from "./dom.js";

const MOST_LABELS = 120;
const MOST_EDGES_IN_MOTION = 3000;

export class Drawing {
  constructor(canvas, nodes, edges) {
    Object.assign(this, { canvas, nodes, edges });
    canvas.drawing = this;
    this.byDegree = d3.sort(nodes, (node) => -node.degree);
    this.transform = d3.zoomIdentity;
    this.selected = this.hovered = null;
    this.labels = [];
    this.small = nodes.length < 100;
    this.steered = false;
    this.zoom = d3
      .zoom()
      .scaleExtent([0.01, 12])
      .clickDistance(4)
      .on("zoom", (event) => {
        this.transform = event.transform;
        this.steered ||= Boolean(event.sourceEvent);
        this.moved();
      });
    this.resizing = new ResizeObserver(() => this.follow());
    this.resizing.observe(canvas);
  }

  allowGestures() {
    d3.select(this.canvas).call(this.zoom);
  }

  // A few ticks at a time, so that the page answers while a large graph settles.
  arrange(onSettled) {
    const large = this.nodes.length > 1500;
    const links = this.edges.filter((edge) => edge.source !== edge.target).map((e) => ({ ...e }));
    const pull = (node) => (node.degree ? 0.05 : 0.11);
    const layout = d3
      .forceSimulation(this.byDegree)
      .stop()
      .alphaDecay(large ? 0.045 : 0.02)
      .force("link", d3.forceLink(links).distance(large ? 30 : 70))
      .force(
        "charge",
        d3
          .forceManyBody()
          .strength(large ? -40 : -260)
          .theta(large ? 1.5 : 0.9),
      )
      .force("x", d3.forceX().strength(pull))
      .force("y", d3.forceY().strength(pull));
    const unsettled = () => layout.alpha() > (large ? 0.01 : 0.001);
    // It rests while another view is shown, and `resume` takes it up again.
    this.resume = () => {
      clearTimeout(this.nextStep);
      if (!this.canvas.isConnected) return;
      const until = performance.now() + 80;
      while (unsettled() && performance.now() < until) layout.tick();
      this.follow();
      if (unsettled()) this.nextStep = setTimeout(this.resume);
      else onSettled();
    };
    this.resume();
  }

  // Until the reader pans or zooms, the view keeps what matters in sight.
  follow() {
    if (!this.steered) this.fit(this.subject ?? this.nodes);
    this.moved();
  }

  frame(nodes) {
    this.subject = nodes;
    this.steered = false;
    this.follow();
  }

  lookAs({ transform, ...rest }) {
    Object.assign(this, rest);
    d3.select(this.canvas).call(this.zoom.transform, transform);
  }

  fit(nodes) {
    const shown = nodes.filter((node) => !node.hidden);
    if (!shown.length) return;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const [left, right] = d3.extent(shown, (node) => node.x);
    const [top, bottom] = d3.extent(shown, (node) => node.y);
    const scale = Math.min(
      2,
      (0.8 * width) / (right - left + 1),
      (0.88 * height - 30) / (bottom - top + 1),
    );
    const view = d3.zoomIdentity
      .translate(width / 2, height / 2)
      .scale(scale || 1)
      .translate(-(left + right) / 2, -(top + bottom) / 2);
    d3.select(this.canvas).call(this.zoom.transform, view);
  }

  neighbourhood(node) {
    const own = this.edges.filter(({ source, target }) => source === node || target === node);
    return [node, ...own.flatMap(({ source, target }) => [source, target])];
  }

  radius(node) {
    const size = Math.min(4 + 0.8 * Math.sqrt(node.degree), 26);
    return Math.max(size * this.transform.k ** 0.7, node.missing ? 2.5 : 1.3);
  }

  // A label is painted over the nodes around it, so it comes first.
  nodeAt(point) {
    const label = this.labels.find(
      ({ x, y, half }) => Math.abs(point[0] - x) <= half && point[1] >= y && point[1] <= y + 13,
    );
    if (label) return label.node;
    const gap = (node) => {
      const [x, y] = this.transform.apply([node.x, node.y]);
      return Math.hypot(x - point[0], y - point[1]) - this.radius(node);
    };
    const nearest = d3.least(
      this.nodes.filter((node) => !node.hidden),
      gap,
    );
    return nearest && gap(nearest) < 5 ? nearest : null;
  }

  // In motion only a sample of a large graph's edges is painted.
  moved() {
    clearTimeout(this.moving);
    this.moving = setTimeout(() => {
      this.moving = null;
      this.redraw();
    }, 300);
    this.redraw();
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = null;
      this.paint();
    });
  }

  paint() {
    const { canvas, transform } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    for (const node of this.nodes) {
      node.px = transform.applyX(node.x);
      node.py = transform.applyY(node.y);
      node.inSight =
        !node.hidden &&
        node.px > -30 &&
        node.px < width + 30 &&
        node.py > -30 &&
        node.py < height + 30;
    }
    const lit = this.selected && new Set(this.neighbourhood(this.selected));
    this.paintEdges(pen, lit);
    this.paintNodes(pen, lit);
    this.paintLabels(pen, lit);
  }

  paintEdges(pen, lit) {
    const stroke = (edges, colour, alpha, lineWidth) => {
      Object.assign(pen, { strokeStyle: themeColour(colour), globalAlpha: alpha, lineWidth });
      // One path each: a single path of many crossing lines is far slower to fill in.
      for (const { source, target } of edges) {
        pen.beginPath();
        pen.moveTo(source.px, source.py);
        pen.lineTo(target.px, target.py);
        pen.stroke();
      }
    };
    const shown = this.edges.filter(
      ({ source, target }) =>
        !source.hidden && !target.hidden && (source.inSight || target.inSight),
    );
    const stride = this.moving ? Math.ceil(shown.length / MOST_EDGES_IN_MOTION) : 1;
    const alpha = Math.max(0.07, Math.min(0.5, 12 / Math.sqrt(shown.length))) * (lit ? 0.6 : 1);
    const thin = 1 / devicePixelRatio;
    const own = shown.filter((edge) => [edge.source, edge.target].includes(this.selected));
    stroke(
      shown.filter((edge, at) => !edge.broken && at % stride === 0),
      "edge",
      alpha,
      thin,
    );
    stroke(
      own.filter((edge) => !edge.broken),
      "accent",
      own.length > 200 ? 0.2 : 0.7,
      thin,
    );
    const broken = shown.filter((edge) => edge.broken);
    stroke(broken, "broken", lit || broken.length > 300 ? 0.35 : 0.9, 1.3);
    stroke(
      own.filter((edge) => edge.broken),
      "broken",
      1,
      1.5,
    );
  }

  paintNodes(pen, lit) {
    const disc = (node, margin) => {
      pen.beginPath();
      pen.arc(node.px, node.py, this.radius(node) + margin, 0, 2 * Math.PI);
    };
    for (const node of this.nodes) {
      if (!node.inSight) continue;
      pen.globalAlpha = !lit || lit.has(node) ? 1 : this.small ? 0.55 : 0.22;
      pen.fillStyle = node.colour;
      disc(node, 0);
      pen.fill();
    }
    Object.assign(pen, { globalAlpha: 1, lineWidth: 2, strokeStyle: themeColour("text") });
    for (const node of [this.selected, this.hovered]) {
      if (!node?.inSight) continue;
      disc(node, 3);
      pen.stroke();
    }
  }

  // The best linked come first, and a label that would cover another is left out.
  paintLabels(pen, lit) {
    Object.assign(pen, {
      font: "12px system-ui, sans-serif",
      textAlign: "center",
      textBaseline: "top",
      lineJoin: "round",
      lineWidth: 3,
      strokeStyle: themeColour("page"),
    });
    const [plain, broken] = ["text", "broken"].map(themeColour);
    const others = this.byDegree.filter((node) => node.inSight && (!lit || lit.has(node)));
    if (lit && this.small) others.push(...this.byDegree);
    const most = others.length > 1500 ? MOST_LABELS / 4 : MOST_LABELS;
    const longest = this.canvas.clientWidth < 400 ? 20 : 36;
    this.labels = [];
    for (const node of new Set([this.hovered, this.selected, ...others.slice(0, most)])) {
      if (!node?.inSight) continue;
      const label =
        node.title.length > longest ? `${node.title.slice(0, longest - 1)}…` : node.title;
      const box = {
        node,
        x: node.px,
        y: node.py + this.radius(node) + 4,
        half: pen.measureText(label).width / 2,
      };
      box.x = Math.max(box.half, Math.min(box.x, this.canvas.clientWidth - box.half));
      const covers = (other) =>
        Math.abs(other.y - box.y) < 14 && Math.abs(other.x - box.x) < other.half + box.half + 4;
      if (this.labels.some(covers)) continue;
      this.labels.push(box);
      pen.fillStyle = node.missing ? broken : plain;
      pen.strokeText(label, box.x, box.y);
      pen.fillText(label, box.x, box.y);
    }
  }
}
