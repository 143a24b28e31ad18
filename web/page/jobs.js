// The list of jobs, worst first.

import { h } from "./dom.js";
import { count, counted, date, duration } from "./format.js";
import { assignments, visible } from "./names.js";
import { addressOf, keyOf } from "./selection.js";
import { severityOf, stateName } from "./states.js";

/** @import { Feed } from "./connection.js" */
/** @import { Job } from "./messages.js" */

/** Where each job stood last. @type {Map<string | undefined, number>} */
let places = new Map();

/**
 * @param {Feed} feed
 * @param {Job | undefined} shown
 * @param {boolean} keepsOrder The pointer is over the list, which must not move under it.
 */
export function jobList({ jobs: worstFirst, traces, now }, shown, keepsOrder) {
  const place = (/** @type {Job} */ job) => places.get(keyOf(job)) ?? places.size;
  const jobs = keepsOrder ? [...worstFirst].sort((a, b) => place(a) - place(b)) : worstFirst;
  places = new Map(jobs.map((job, at) => [keyOf(job), at]));
  const entry = (/** @type {Job} */ job) => {
    const first = traces.get(job.traces[0]);
    const ranks = job.ranks_seen < job.ranks ? `${count(job.ranks_seen)} of ` : "";
    const facts = [
      job.user,
      job.hpc_job
        ? `job ${job.hpc_job}`
        : first && job.processes === 1 && job.ranks === 1 && `pid ${first.pid}`,
      job.ranks > 1 && `${ranks}${counted(job.ranks, "rank")}`,
      job.processes > job.ranks && `${count(job.processes)} processes`,
      date(job.start_time),
      job.ending && duration(job.elapsed_seconds),
    ];
    const setup = [job.setup?.command.slice(1).join(" "), assignments(job.labels)].filter(Boolean);
    const hasNamesake = jobs.some(({ id, owner }) => id === job.id && owner !== job.owner);
    const name = { job: job.id, ...(hasNamesake && { owner: String(job.owner) }) };
    const link = {
      href: addressOf(Math.max(job.ranks, job.traces.length) > 1 ? name : { trace: job.traces[0] }),
      "aria-current": String(keyOf(job) === keyOf(shown)),
      "data-state": severityOf(job, now),
    };
    return h(
      "li",
      { "data-key": keyOf(job) ?? "" },
      h(
        "a.job.card",
        link,
        h("b", {}, visible(job.program ?? first?.file ?? job.id)),
        h("span.badge", {}, stateName({ status: first?.status, ...job }, now)),
        h("small", {}, visible(facts.filter(Boolean).join(" · "))),
        setup.length > 0 && h("small.setup", {}, visible(setup.join(" · "))),
        h("p", {}, visible(job.headline)),
      ),
    );
  };
  const section = (
    /** @type {string} */ key,
    /** @type {Job[]} */ some,
    /** @type {string} */ title,
  ) =>
    some.length > 0 &&
    h("div", { "data-key": key }, h("h2", {}, title), h("ul", {}, some.map(entry)));
  const [current, past] = [false, true].map((isPast) =>
    jobs.filter((job) => job.is_past === isPast),
  );
  return [
    section("current", current, `${counted(current.length, "job")}, worst first`),
    section("past", past, counted(past.length, "earlier job")),
  ];
}
