// Builds the graph from the page's data and shows one step of it. All arithmetic was done in
// Python. Text reaches the page through append() and textContent alone, so it is never markup.

const byId = (id) => document.getElementById(id);
const { root, boxes, steps, layout } = JSON.parse(byId("data").textContent);
const lastStep = steps.length - 1;
const ZOOM = 1.25;
const TALLEST_SHELF = "34vh";
const LONGEST_CLICK = 5; // pixels; any further and it was a drag
let current = 0;

function element(className, ...children) {
  const made = document.createElement("div");
  made.className = className;
  made.append(...children);
  return made;
}

function grid(rows) {
  const cells = rows.flat().map((entry) => element("", entry));
  const made = element(cells.length > 1 ? "grid matrix" : "grid", ...cells);
  made.style.gridTemplateColumns = `repeat(${rows[0].length}, auto)`;
  return made;
}

function addBox(box, index) {
  const stepOf = (phase) => steps.findIndex((step) => step.box === index && step.phase === phase);
  // Each panel is filled from its step on. An input has no forward step, and so starts filled.
  const panels = [{ node: element("panel value", grid(box.value)), from: stepOf("forward") }];
  if (box.gradient) {
    panels.push({ node: element("panel gradient", grid(box.gradient)), from: stepOf("backward") });
  }
  const node = element(
    `box ${box.kind}`,
    ...["name", "formula", "note"].map((part) => element(part, box[part])),
    element(box.side_by_side ? "panels side-by-side" : "panels", ...panels.map(({ node }) => node)),
  );
  for (const [side, pixels] of Object.entries(layout.frames[index])) node.style[side] = `${pixels}px`;
  node.addEventListener("click", () => {
    const own = panels.map(({ from }) => from).filter((step) => step >= 0);
    if (own.length && view.dragged < LONGEST_CLICK) show(own.find((step) => step > current) ?? own[0]);
  });
  byId("world").append(node);
  return { node, panels };
}

function addArrow(arrow) {
  const node = document.createElementNS(byId("arrows").namespaceURI, "path");
  node.setAttribute("d", arrow.path);
  byId("arrows").append(node);
  return { ...arrow, node };
}

function show(wanted) {
  current = Math.min(Math.max(wanted, 0), lastStep);
  const step = steps[current];
  document.body.dataset.phase = step.phase;
  byId("slider").value = current;
  byId("counter").textContent = `Step ${current} of ${lastStep}`;
  byId("previous").disabled = current === 0;
  byId("next").disabled = current === lastStep;

  drawn.forEach(({ node, panels }, index) => {
    node.classList.toggle("active", index === step.box);
    for (const panel of panels) panel.node.classList.toggle("pending", current < panel.from);
  });
  // A value comes from its inputs, and a gradient from the values that use it.
  const end = step.phase === "forward" ? "target" : "source";
  for (const arrow of arrows) arrow.node.classList.toggle("lit", arrow[end] === step.box);

  writeCard(step);
  // At the start, look at where the first step will be.
  const focus = layout.frames[step.box ?? steps[1]?.box ?? 0];
  view.reveal(focus);
}

function writeCard({ phase, title, lines }) {
  byId("phase").textContent = phase;
  byId("title").textContent = title;
  const term = (part) => (typeof part === "string" ? part : grid(part));
  byId("arithmetic").replaceChildren(...lines.map((line) => element("line", ...line.map(term))));
  // Long arithmetic is set smaller, as far as it stays legible; then it wraps and scrolls.
  const card = byId("card");
  card.classList.remove("wrapped");
  for (const size of [1, 0.9, 0.8, 0.7]) {
    card.style.fontSize = `${size}rem`;
    if (card.scrollHeight <= card.clientHeight && card.scrollWidth <= card.clientWidth) return;
  }
  card.classList.add("wrapped");
}

// Room for the tallest card, so that the graph gets the rest and keeps still from step to step.
function sizeShelf() {
  const shelf = byId("shelf");
  shelf.style.height = TALLEST_SHELF;
  const heights = steps.map((step) => {
    writeCard(step);
    return byId("card").offsetHeight;
  });
  shelf.style.height = `${Math.max(...heights) + rem()}px`;
}

// The card hangs from the active box by a dotted line.
function placeCard() {
  const frame = layout.frames[steps[current].box];
  const [card, leader] = [byId("card"), byId("leader")];
  leader.hidden = !frame;
  let middle = innerWidth / 2;
  if (frame) {
    leader.style.left = `${frame.left + frame.width / 2}px`;
    leader.style.top = `${frame.top + frame.height}px`;
    middle = view.x + (frame.left + frame.width / 2) * view.scale;
  }
  const spare = innerWidth - 2 * rem() - card.offsetWidth;
  const left = middle - rem() - card.offsetWidth / 2;
  card.style.translate = `${Math.max(Math.min(left, spare), 0)}px`;
}

function rem() {
  return parseFloat(getComputedStyle(document.documentElement).fontSize);
}

// A graph too large to read when it is shown whole opens closer, and the view follows the steps.
function resetView() {
  sizeShelf();
  const tallest = Math.max(...layout.frames.map((frame) => frame.height));
  const readable = Math.max(rem() / 22, 0.7);
  view.fit(Math.min(readable, view.scaleFor({ width: 1, height: tallest })));
  show(current);
}

const drawn = boxes.map(addBox);
const arrows = layout.arrows.map(addArrow);
const view = new View(byId("stage"), byId("world"), layout, placeCard);

const controls = [
  { button: "next", keys: ["ArrowRight", "PageDown", " "], act: () => show(current + 1) },
  { button: "previous", keys: ["ArrowLeft", "PageUp"], act: () => show(current - 1) },
  { keys: ["Home"], act: () => show(0) },
  { keys: ["End"], act: () => show(lastStep) },
  { button: "zoom-in", keys: ["+", "="], act: () => view.zoom(ZOOM) },
  { button: "zoom-out", keys: ["-"], act: () => view.zoom(1 / ZOOM) },
  { button: "fit", keys: ["0"], act: () => view.fit() },
];
for (const { button, act } of controls) {
  if (button) byId(button).addEventListener("click", act);
}
addEventListener("keydown", (event) => {
  const control = controls.find(({ keys }) => keys.includes(event.key));
  const pressesButton = event.key === " " && event.target.matches("button:enabled");
  if (!control || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault(); // or a slider with the focus would take a step of its own
  control.act();
});
byId("slider").max = lastStep;
byId("slider").addEventListener("input", (event) => show(event.target.valueAsNumber));
addEventListener("resize", resetView);

document.title = `${root}, step by step`;
resetView();
