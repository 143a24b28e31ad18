// What the page says when it has no job to show, or no fxtail to ask.

import { h, withCode } from "./dom.js";
import { age, counted } from "./format.js";
import { visible } from "./names.js";
import { namedInAddress } from "./selection.js";
import { isOver } from "./states.js";

/** @import { Feed } from "./connection.js" */
/** @import { Trace } from "./messages.js" */
/** @import { Selection } from "./selection.js" */

/** @param {Feed} feed */
export function allAreOver({ traces }) {
  return traces.size > 0 && [...traces.values()].every(isOver);
}

/**
 * The line at the foot of the window, while what is shown cannot be brought up to date.
 * @param {Feed} feed
 * @param {Selection} selection
 */
export function outage(feed, { trace, isGone }) {
  const say = (/** @type {string} */ lead, /** @type {import("./dom.js").Child[]} */ ...rest) => [
    h("b", {}, `${lead} `),
    ...rest,
  ];
  if (feed.state !== "disconnected") {
    return trace && isGone && say("fxtail no longer lists this run.", ...howToOpen(trace));
  }
  if (feed.refusal === "token") {
    return say(
      "fxtail’s token has changed.",
      h("a", { href: `./?${location.hash}` }, "Enter the new one."),
    );
  }
  if (feed.refusal === "viewers") {
    const advice = "This page waits for one to leave. The limit is `server.max_viewers`.";
    return say("fxtail has too many viewers.", ...withCode(advice));
  }
  if (feed.refusal === "forbidden") {
    return say("fxtail refuses this address.", ...withCode("See `server.allowed_hosts`."));
  }
  if (trace && allAreOver(feed)) {
    const fate = feed.refusal === "stopped" ? "has stopped" : "no longer answers";
    return say(`The job is over, and fxtail ${fate}.`, ...howToOpen(trace));
  }
  if (feed.refusal === "stopped")
    return say("fxtail has stopped.", "The page goes on if it starts again.");
  const heard =
    feed.silence < Infinity ? `Nothing heard for ${age(feed.silence)}` : "It does not answer";
  return say("Disconnected from fxtail.", `${heard}; trying again.`);
}

/**
 * The output folder holds all the ranks of the run's job.
 * @param {Trace} trace
 */
function howToOpen({ output, path }) {
  const place = output.folder?.replace(/\/[^/]+\/?$/, "") || path;
  const quoted = /^[\w./+-]+$/.test(place) ? place : `'${place.replaceAll("'", "'\\''")}'`;
  return ["To see all of it, run ", h("code", {}, `fxtail open ${visible(quoted)}`)];
}

/** @param {Feed} feed */
export function hiddenJobs({ hiddenJobs }) {
  const verb = hiddenJobs === 1 ? "is" : "are";
  const rule = "each user sees only their own";
  return hiddenJobs > 0 && [`${counted(hiddenJobs, "job")} ${verb} hidden from you: ${rule}.`];
}

/** @param {Feed} feed */
export function unreadable({ unreadable }) {
  return unreadable.length > 0 && unreadable.map((why) => h("p", {}, `Not shown: ${visible(why)}`));
}

/** The address names a job that is not there. No other job takes its place. */
export function notFound() {
  const { job, trace } = namedInAddress();
  const advice =
    "If fxtail finds it among its older results, it opens in a few seconds. It may have run elsewhere, or its results may have been removed. `fxtail open` shows any output folder or trace.";
  return [
    h("h1", {}, "This job is not here"),
    h("code", {}, visible(trace ?? job ?? "")),
    h("p", {}, withCode(advice)),
    h("a", { href: "#" }, "Show the jobs that are here"),
  ];
}

/** @param {string[]} hints */
export function waiting(hints) {
  const reasons = hints.map((hint) => h("li", {}, withCode(visible(hint))));
  return [
    h("div.pulse", {}, h("i"), h("i"), h("i")),
    h("h1", {}, "Waiting for a trace"),
    h(
      "p",
      {},
      "A job appears here as soon as it writes one. To see it from its first task, start it with",
    ),
    h("code", {}, "fxtail run -- ./your-program"),
    hints.length > 0 && h("ul.card", {}, reasons),
  ];
}
