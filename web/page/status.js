// The first screen: how the job is doing and why, and the same for the run that is shown.

import { h, withCode } from "./dom.js";
import { duration, instant } from "./format.js";
import { assignments, partName, programName, rankList, visible } from "./names.js";
import { faultingStack, hangStacks } from "./stacks.js";
import { isOver, stateName } from "./states.js";
import { jobTiles, runTiles } from "./tiles.js";

/** @import { Feed } from "./connection.js" */
/** @import { Child } from "./dom.js" */
/** @import { Diagnosis, Job, Trace, WaitsFor } from "./messages.js" */

/** @type {Record<string, string>} */
const WAITS = {
  tag: "a tag that no task carries",
  cycle: "a ring of dependencies",
  data: "data that the application holds",
  message: "an MPI message",
  pause: "starpu_resume",
};

/** @param {Trace} trace */
export function identity(trace) {
  const details = [
    trace.rank !== null && `rank ${trace.rank}${trace.ranks ? ` of ${trace.ranks}` : ""}`,
    trace.user ? `${trace.user}@${trace.host}` : trace.host,
    `pid ${trace.pid}`,
    trace.hpc_job && `job ${trace.hpc_job}`,
    trace.path,
  ];
  const text = visible(details.filter(Boolean).join(" · "));
  return [h("b", {}, programName(trace)), h("span", { title: text }, text)];
}

/** @param {Job} job */
export function jobSetup({ id, setup, labels }) {
  return facts({
    Job: id,
    Command: setup && setup.command.join(" "),
    Settings: setup && assignments(setup.variables),
    Labels: assignments(labels),
  });
}

/** @param {Record<string, string | false | null>} values Those that are empty are left out. */
function facts(values) {
  return Object.entries(values).map(
    ([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, visible(value))),
  );
}

/**
 * @param {Job} job One of several ranks.
 * @param {Feed} feed
 */
export function jobStatus(job, feed) {
  const hasEnded = job.ending !== null || job.severity === "finished" || job.severity === "aborted";
  const state =
    feed.state === "disconnected" && !hasEnded ? "last known" : stateName(job, feed.now);
  const missing =
    job.missing_ranks.length > 0 ? [`Missing ranks: ${rankList(job.missing_ranks)}.`] : [];
  return [
    verdict(h("span.badge", { id: "job-badge" }, state), [
      h("h1", { id: "job-headline" }, visible(job.headline)),
      faultingStack(job.ending),
      ...findings(job, [...missing, ...job.notes]),
      job.graph &&
        h(
          "p.advice",
          { id: "job-graph" },
          visible(`${job.graph.sentence} ${job.graph.chain.sentence}`),
        ),
    ]),
    h("dl.tiles", {}, jobTiles(job)),
  ];
}

/**
 * @param {Trace} trace
 * @param {Feed} feed
 * @param {Job | undefined} job The job that is shown above, if it has several ranks.
 */
export function runStatus(trace, feed, job) {
  // The command of a job's one run may have failed after that had ended well.
  const own = feed.jobs.find(({ traces, ranks }) => ranks === 1 && traces.join() === trace.id);
  const judged = own?.severity === "aborted" ? { ...trace, severity: own.severity } : trace;
  const headline = own?.severity === "aborted" ? own.headline : trace.headline;
  const state =
    feed.state === "disconnected" && !isOver(trace) ? "last known" : stateName(judged, feed.now);
  const figures = job?.rank_figures.find((part) => part.trace === trace.id);
  const name = figures && h("span.lead", {}, partName(figures));
  const outlook = [trace.forecast?.sentence, trace.iterations?.sentence].filter(Boolean).join(" ");
  return [
    verdict(h("span.badge", { id: "badge" }, state), [
      h(job ? "h2" : "h1", { id: "headline" }, name, visible(headline)),
      !job && faultingStack(trace.ending),
      ...findings(trace, trace.notes, job?.diagnoses[0]),
      outlook && h("p.advice", { id: "outlook" }, withCode(visible(outlook))),
      history(trace),
    ]),
    h("dl.tiles", {}, runTiles(trace, feed)),
  ];
}

/**
 * @param {HTMLElement} badge
 * @param {Child[]} lines
 */
function verdict(badge, lines) {
  return h("div.verdict", {}, badge, h("div", {}, lines));
}

/**
 * The worst diagnosis is explained at once if the headline is about it. The others can be opened.
 * @param {Job | Trace} judged
 * @param {string[]} notes
 * @param {Diagnosis} [given] The job's, whose advice stands above and is the only one to follow.
 */
function findings({ severity, diagnoses }, notes, given) {
  const inHeadline = ["critical", "slow", "aborted", "finished"].includes(severity);
  const [worst, ...others] = inHeadline ? diagnoses : [undefined, ...diagnoses];
  const explain = (
    /** @type {Diagnosis} */ { waits_for: root, stacks, advice, gain_seconds: gain },
  ) => [
    root && waitsFor(root),
    !given && hangStacks(stacks ?? []),
    advice &&
      h(
        "p.advice",
        {},
        withCode(visible(advice)),
        gain !== null && ` Removing this loss would save at most ${duration(gain)}.`,
      ),
  ];
  const further = (/** @type {Diagnosis | undefined} */ also) =>
    also &&
    h("details", { "data-key": also.name }, h("summary", {}, visible(also.message)), explain(also));
  return [
    ...(worst && (!given || (worst.critical && worst.advice !== given.advice))
      ? explain(worst)
      : []),
    ...others.map(further),
    ...notes.map((note) => h("p.note", {}, withCode(visible(note)))),
  ];
}

/** @param {WaitsFor} root */
function waitsFor(root) {
  const values = {
    "Waits for": WAITS[root.kind],
    "Began on": root.rank !== null && `rank ${root.rank}`,
    "Last heard from": root.last_heard_from !== null && `rank ${root.last_heard_from}`,
    Tags: root.tags.join(", "),
    Data: root.data,
    Task: root.task,
    [`StarPU’s task ${root.jobs.length > 1 ? "numbers" : "number"}`]: root.jobs.join(", "),
    Source: root.source,
    "Stuck since": `${instant(root.since_seconds, 0.1)} into the run`,
  };
  return h("dl.waits-for", {}, facts(values));
}

/** @param {Trace} trace */
function history({ past_diagnoses: all }) {
  const past = all.filter(({ end_seconds: end }) => end !== null);
  const entry = (/** @type {Trace["past_diagnoses"][number]} */ diagnosis) => {
    const range = [diagnosis.start_seconds, diagnosis.end_seconds ?? 0];
    const times = range.map((time) => instant(time, 0.1)).join(" to ");
    return h(
      "li",
      {},
      h("button.link", { "data-range": range.join() }, times),
      ` ${visible(diagnosis.message)}`,
    );
  };
  const title = h(
    "summary",
    {},
    `Earlier in the run: ${past.length} ${past.length === 1 ? "diagnosis" : "diagnoses"}`,
  );
  return (
    past.length > 0 &&
    h("details", { "data-key": "past" }, title, h("ul.advice", {}, past.map(entry)))
  );
}
