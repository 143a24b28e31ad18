// Replays the rows of trace.html. Parts are numbered in order of appearance; -1 is outside.
//   ["part", rank, name]   ["link", parent, child]
//   ["push" or "pull", milliseconds, from, to, priority, ready, submitted, task]

/** @typedef {[string, number, number, number, number, number, number, string]} Move */
/** @typedef {{name: string, root: HTMLElement, box: HTMLElement, count: HTMLElement, children: HTMLElement, held: number}} Part */

const FRAME_MILLISECONDS = 120;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} className @param {...(Node | string)} content */
function element(tag, className, ...content) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...content);
  return made;
}

/** @type {Part[]} */
const parts = [];
/** @type {Move[]} */
const moves = [];
for (const row of JSON.parse(byId("rows").textContent ?? "[]")) {
  if (row[0] === "part") {
    const name = row[1] < 0 ? row[2] : `rank ${row[1]}: ${row[2]}`;
    const count = element("b", "");
    const [box, children] = [element("div", "box", name, count), element("div", "children")];
    const root = byId("tree").appendChild(element("div", "part", box, children));
    parts.push({ name, root, box, count, children, held: 0 });
  } else if (row[0] === "link") {
    // A part with several parents is drawn once, under the first.
    const [parent, child] = [parts[row[1]], parts[row[2]]];
    if (parent && child?.root.parentElement === byId("tree") && !child.root.contains(parent.root)) {
      parent.children.append(child.root);
    }
  } else if (row[0] !== "start") {
    moves.push(row);
  }
}
moves.sort((a, b) => a[1] - b[1]);

const slider = /** @type {HTMLInputElement} */ (byId("step"));
slider.max = String(moves.length);
let applied = 0;

/** @param {Move | undefined} move @param {number} direction */
function apply(move, direction) {
  const [from, to] = [parts[move?.[2] ?? -1], parts[move?.[3] ?? -1]];
  if (from) from.held -= direction;
  if (to) to.held += direction;
}

/** @param {Move} move */
function describe([verb, time, from, to, priority, ready, submitted, task]) {
  const route = `from ${parts[from]?.name ?? "the application"} to ${parts[to]?.name ?? "a worker"}`;
  return `${time.toFixed(3)} ms: ${verb} of task ${task} (priority ${priority}) ${route}. ${ready} ready, ${submitted} submitted.`;
}

function show() {
  while (applied < slider.valueAsNumber) apply(moves[applied++], 1);
  while (applied > slider.valueAsNumber) apply(moves[--applied], -1);
  const move = moves[applied - 1];
  parts.forEach((part, index) => {
    part.count.textContent = String(Math.max(part.held, 0));
    part.box.classList.toggle("from", move?.[2] === index);
    part.box.classList.toggle("to", move?.[3] === index);
  });
  const idle = parts.length ? `${moves.length} moves.` : "This job did not use a modular scheduler.";
  byId("caption").textContent = move ? describe(move) : idle;
}

let timer = 0;
function togglePlay() {
  window.clearInterval(timer);
  timer = timer ? 0 : window.setInterval(advance, FRAME_MILLISECONDS);
  byId("play").textContent = timer ? "Pause" : "Play";
}

function advance() {
  slider.stepUp();
  show();
  if (applied === moves.length) togglePlay();
}

slider.addEventListener("input", show);
byId("play").addEventListener("click", togglePlay);
show();
