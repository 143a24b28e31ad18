// The colours of tasks and curves. Each reads well on light and on dark.

export const PALETTE = [
  "#4c8df6",
  "#f5a13a",
  "#e8618c",
  "#9a7bf0",
  "#2bb8c9",
  "#e9cd45",
  "#e8664a",
  "#48b88a",
  "#c86fd6",
  "#8fc7f7",
  "#b08a62",
  "#a3c455",
];
/** The first few are the easiest to tell apart, and none of them is red or green. */
const DISTINCT = 4;
export const GREY = "#8d97a8";

const OTHER = "(other)";

/** @type {Map<string, string>} */
const given = new Map([[OTHER, GREY]]);

/** Another job starts afresh, so that its few names get the most distinct colours too. */
export function forgetColours() {
  given.clear();
  given.set(OTHER, GREY);
}

/**
 * A name's colour comes from its hash. If another name has that one, it takes the next that is
 * free, so that a job's few names never look alike. A colour, once given, is kept.
 * @param {string} name
 */
export function giveColour(name) {
  let colour = given.get(name);
  if (!colour) {
    const hash = fnv1a(name);
    const turned = [PALETTE.slice(0, DISTINCT), PALETTE.slice(DISTINCT)].flatMap((tier) =>
      tier.map((_, index) => tier[(hash + index) % tier.length]),
    );
    const taken = new Set(given.size <= PALETTE.length ? given.values() : PALETTE);
    colour = turned.find((candidate) => !taken.has(candidate)) ?? mixed(hash);
    given.set(name, colour);
  }
  return colour;
}

/**
 * Only the timeline gives colours, in the order in which the names first ran, so that all
 * viewers of a run see the same.
 * @param {string} name
 */
export function colourOf(name) {
  return given.get(name) ?? GREY;
}

/** @param {number} index */
export function nthColour(index) {
  return PALETTE[index % PALETTE.length];
}

/** @param {string} text */
function fnv1a(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x1000193);
  return hash >>> 0;
}

/**
 * Any hue, vivid enough to stand out from faded tasks, and neither too dark nor too pale.
 * @param {number} hash
 */
function mixed(hash) {
  const [low, high] = [48 + (hash % 48), 192 + ((hash >>> 6) % 48)];
  const between = low + ((hash >>> 12) % (high - low));
  const channels = (hash >>> 20) % 2 ? [low, between, high] : [high, between, low];
  const turned = channels.map((_, at) => channels[(at + (hash >>> 24)) % 3]);
  return `#${turned.map((channel) => channel.toString(16)).join("")}`;
}
