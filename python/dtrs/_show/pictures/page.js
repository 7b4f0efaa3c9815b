"use strict";

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const stage = document.querySelector("main");
const svg = stage.querySelector("svg");
const tree = svg.querySelector(".tree[data-gap]"); // Only the layout "right" collapses.

function create(parent, tag, attributes) {
  const element = document.createElementNS(svg.namespaceURI, tag);
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  return parent.appendChild(element);
}

// Zooming and panning

svg.removeAttribute("viewBox");
svg.firstElementChild.remove(); // The paper, which would not follow the tree's size.
const parts = [...svg.children];
const scene = create(svg, "g", { id: "scene" });
scene.append(...parts);
const view = { x: 0, y: 0, scale: 1 };

function pan(dx, dy) {
  view.x += dx;
  view.y += dy;
  scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
}

function zoom(factor, x = innerWidth / 2, y = innerHeight / 2) {
  factor = clamp(view.scale * factor, 0.001, 8) / view.scale;
  view.scale *= factor;
  pan((x - view.x) * (1 - factor), (y - view.y) * (1 - factor));
}

function fit() {
  const box = scene.getBBox();
  view.scale = Math.min(1.25, (innerWidth - 48) / box.width, (innerHeight - 84) / box.height);
  view.x = (innerWidth - box.width * view.scale) / 2 - box.x * view.scale;
  view.y = 24 - box.y * view.scale;
  pan(0, 0);
}

let pointer = null;
let dragged = 0;
stage.onpointerdown = (event) => {
  pointer = event;
  dragged = 0;
};
onpointerup = onpointercancel = () => (pointer = null);
onpointermove = (event) => {
  showHint(event);
  if (pointer?.pointerId !== event.pointerId) return;
  const [dx, dy] = [event.clientX - pointer.clientX, event.clientY - pointer.clientY];
  pan(dx, dy);
  dragged += Math.hypot(dx, dy);
  pointer = event;
};
stage.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), event.clientX, event.clientY);
};
byId("zoom-in").onclick = () => zoom(1.3);
byId("zoom-out").onclick = () => zoom(1 / 1.3);
byId("fit").onclick = fit;

// Hovering

for (const title of svg.querySelectorAll("title")) {
  title.parentNode.setAttribute("aria-label", title.textContent);
  title.parentNode.classList.add("hinted");
  title.remove(); // The browser would show it too, a second later.
}

function showHint(event) {
  const [hint, target] = [byId("hint"), event.target.closest(".hinted")];
  hint.hidden = !target;
  if (!target) return;
  hint.textContent = target.getAttribute("aria-label");
  hint.style.left = "0"; // Near an edge it would wrap before it is measured.
  hint.style.left = `${clamp(event.clientX + 14, 0, innerWidth - hint.offsetWidth - 8)}px`;
  hint.style.top = `${clamp(event.clientY + 14, 0, innerHeight - hint.offsetHeight - 8)}px`;
}

// Collapsing. `stack` and `ribbon` do what those of layout.py do.

const nodes = new Map(); // In preorder.
for (const element of tree?.querySelectorAll(".node") ?? []) {
  const data = element.dataset;
  const parent = nodes.get(data.parent);
  const height = Number(data.height) + Number(tree.dataset.gap);
  nodes.set(data.node, { element, parent, height, children: [], open: !("collapsed" in data) });
  parent?.children.push(nodes.get(data.node));
}
for (const branch of tree?.querySelectorAll(".branch") ?? []) {
  nodes.get(branch.dataset.node).branch = branch;
}

function stack(shown) {
  const children = (node) => (node.open ? node.children : []);
  const upwards = [...shown].reverse();
  for (const node of upwards) {
    node.below = children(node).reduce((sum, child) => sum + child.band, 0);
    node.band = Math.max(node.height, node.below);
  }
  shown[0].top = 0;
  for (const node of shown) {
    let top = node.top + (node.band - node.below) / 2;
    for (const child of children(node)) {
      child.top = top;
      top += child.band;
    }
  }
  for (const node of upwards) {
    const [half, below] = [node.height / 2, children(node)];
    const wanted = below.length ? (below[0].middle + below.at(-1).middle) / 2 : 0;
    node.middle = clamp(wanted, node.top + half, node.top + node.band - half);
  }
}

function ribbon([bend, straight, right], start, end, upper, lower) {
  const lean = clamp((start - end) / (straight - bend) / 2, -0.9, 0.9);
  const [a, b] = [upper, lower].map((offset) => (bend + straight) / 2 + lean * offset);
  return (
    `M${bend} ${start + upper}C${a} ${start + upper} ${a} ${end + upper} ` +
    `${straight} ${end + upper}H${right}V${end + lower}H${straight}` +
    `C${b} ${end + lower} ${b} ${start + lower} ${bend} ${start + lower}Z`
  );
}

function arrange() {
  for (const node of nodes.values()) {
    node.shown = !node.parent || (node.parent.shown && node.parent.open);
    node.element.style.display = node.shown ? "" : "none";
    if (node.branch) node.branch.style.display = node.element.style.display;
    if (node.children.length) node.element.setAttribute("aria-expanded", node.open);
  }
  const shown = [...nodes.values()].filter((node) => node.shown);
  stack(shown);
  for (const { element, branch, parent, middle } of shown) {
    element.setAttribute("transform", `translate(0 ${middle})`);
    if (!branch) continue;
    const xs = branch.dataset.xs.split(" ").map(Number);
    const start = parent.middle + Number(branch.dataset.offset);
    for (const stripe of branch.children) {
      const { upper, lower } = stripe.dataset;
      stripe.setAttribute("d", ribbon(xs, start, middle, Number(upper), Number(lower)));
    }
  }
}

function toggle(node) {
  const before = node.middle;
  node.open = !node.open;
  arrange();
  pan(0, (before - node.middle) * view.scale); // The card stays under the pointer,
  if (!node.open) return; // unless what it opens would be out of sight.
  const right = Math.max(...node.children.map((c) => c.element.getBoundingClientRect().right));
  pan(Math.min(0, innerWidth - 16 - right), 0);
}

function openAll(open) {
  for (const node of nodes.values()) node.open = open || !node.parent;
  arrange();
  fit();
}

for (const node of nodes.values()) {
  if (!node.children.length) continue;
  const x = node.children[0].branch.dataset.xs.split(" ")[0];
  const sign = create(node.element, "g", { class: "toggle", transform: `translate(${x} 0)` });
  create(sign, "circle", { r: 7.5 });
  create(sign, "path", { d: "M-4 0H4" });
  create(sign, "path", { d: "M0 -4V4", class: "upright" });
  node.element.setAttribute("role", "button");
  node.element.setAttribute("tabindex", 0);
  node.element.onclick = () => {
    if (dragged < 5) toggle(node);
  };
  node.element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" || event.key === " ") toggle(node);
  });
}
byId("expand").onclick = () => openAll(true);
byId("collapse").onclick = () => openAll(false);
byId("expand").hidden = byId("collapse").hidden = nodes.size < 2;

if (tree) arrange();
fit();
