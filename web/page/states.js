// The one word for how a run or a job is doing. fxtail judges; the page only watches the clock.

/** @import { Severity, Trace } from "./messages.js" */
/** @typedef {{ severity: Severity, stale_at?: number | null, status?: string }} Judged */

/** @param {Trace} trace */
export function isOver(trace) {
  return trace.status === "finished" || trace.status === "aborted";
}

/** @param {Judged} judged */
export function isUrgent({ severity }) {
  return severity === "critical" || severity === "aborted";
}

/**
 * Good news turns stale at the time that came with it, also when no newer message says so.
 * @param {Judged} judged
 * @param {number} now
 * @returns {Severity}
 */
export function severityOf(judged, now) {
  return judged.severity === "healthy" && now > (judged.stale_at ?? Infinity)
    ? "stale"
    : judged.severity;
}

/**
 * @param {Judged} judged
 * @param {number} now
 */
export function stateName(judged, now) {
  const severity = severityOf(judged, now);
  if (severity === "unknown") return judged.status ?? "running";
  return severity === "critical" ? "stuck" : severity;
}
