// What things are called on the page.

import { h } from "./dom.js";

/** @import { Trace } from "./messages.js" */

/** A name that is too long for its place keeps this many of its last characters. */
const NAME_END = 10;

/** @type {Record<string, string>} */
const KINDS = { opencl: "OpenCL", mpi: "MPI_MS", tcpip: "TCPIP_MS", unknown: "Unknown" };

/** @param {string} kind */
export function kindName(kind) {
  return KINDS[kind] ?? kind.toUpperCase();
}

/** @param {Trace} trace */
export function programName(trace) {
  return visible(trace.program ?? trace.file);
}

/**
 * A task's name that loses its middle when there is no room, since names often differ at the end.
 * @param {string} name
 */
export function taskName(name) {
  const characters = [...visible(name)];
  const end = characters.splice(-NAME_END);
  const parts = [characters, end].map((part) => h("span", {}, part.join("")));
  return h("span.task-name", { title: visible(name) }, parts);
}

/**
 * "0–3, 7"
 * @param {number[]} ranks In rising order.
 */
export function rankList(ranks) {
  const follows = (/** @type {number} */ at) => ranks[at] === ranks[at - 1] + 1;
  const part = (/** @type {number} */ rank, /** @type {number} */ at) =>
    !follows(at) ? `, ${rank}` : follows(at + 1) ? "" : `–${rank}`;
  return ranks.map(part).join("").slice(2);
}

/**
 * A memory node goes by the workers that use it.
 * @param {Trace} trace
 * @param {number} node
 */
export function nodeName(trace, node) {
  if (node === 0) return "RAM";
  const worker = trace.worker_details.find((worker) => worker.memory_node === node);
  // The trace does not tell which of the two a node without workers is.
  if (!worker) return `disk/RAM ${node}`;
  return worker.kind === "cpu" ? `RAM ${node}` : worker.name.replace(/_\d+$/, "");
}

/**
 * @param {Trace} trace
 * @param {number[]} link Source and destination.
 */
export function linkName(trace, link) {
  return link.map((node) => nodeName(trace, node)).join(" → ");
}

/**
 * Text from a trace, with the characters that would hide or reorder it spelled out.
 * @param {string} text
 */
export function visible(text) {
  const escape = (/** @type {string} */ found) => `\\u{${found.charCodeAt(0).toString(16)}}`;
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, escape);
}

/**
 * "Rank 2", or "Process 4711 (solve)".
 * @param {{ name: string }} part
 */
export function partName({ name }) {
  return visible(name.charAt(0).toUpperCase() + name.slice(1));
}

/**
 * A rank that waits for a message is not to blame for that.
 * @param {{ culprit_only_waits: boolean }} job
 */
export function culpritTitle(job) {
  return job.culprit_only_waits ? "Stopped first" : "Culprit";
}

/**
 * "a=1 b=2"
 * @param {Record<string, string | undefined>} values
 */
export function assignments(values) {
  return Object.entries(values)
    .map((pair) => pair.join("="))
    .join(" ");
}
