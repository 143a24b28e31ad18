// What things are called on the page.

/** @import { Trace } from "./messages.js" */

/** @type {Record<string, string>} */
const KINDS = { opencl: "OpenCL", mpi: "MPI_MS", tcpip: "TCPIP_MS", unknown: "Unknown" };

/** @param {string} kind */
export function kindName(kind) {
  return KINDS[kind] ?? kind.toUpperCase();
}

/** @param {Trace} trace */
export function jobName(trace) {
  return visible(trace.program ?? trace.file);
}

/**
 * A memory node goes by the workers that use it.
 * @param {Trace} trace
 * @param {number} node
 */
export function nodeName(trace, node) {
  if (node === 0) return "RAM";
  const worker = trace.worker_details.find((worker) => worker.memory_node === node);
  if (!worker) return `node ${node}`;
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
