// Where the time went: the parts of the run, and the shares of its computation.

import { GREY, PALETTE } from "./colours.js";
import { h, meter, swatch } from "./dom.js";
import { counted, duration, instant, percent } from "./format.js";
import { kindName } from "./names.js";

/** @import { Account, KindAccount } from "./messages.js" */

/** A smaller share is not listed. */
const VISIBLE_SHARE = 0.005;

const [BLUE, ORANGE, PINK, VIOLET, CYAN, YELLOW, RED, GREEN, PURPLE, SKY, BROWN, LAST] = PALETTE;
/**
 * The parts of the workers' time, as the account and the curves call them.
 * @type {Record<string, [label: string, colour: string]>}
 */
export const PARTS = {
  executing: ["busy", BLUE],
  submission: ["slow submission", PINK],
  throttled: ["throttled", BROWN],
  synchronisation: ["synchronisation", PURPLE],
  imbalance: ["imbalance", RED],
  low_parallelism: ["low parallelism", YELLOW],
  mpi_wait: ["MPI wait", VIOLET],
  transfers: ["transfers", CYAN],
  starpu_pause: ["starpu_pause", SKY],
  overhead: ["overhead", ORANGE],
  data_locks: ["locks on data", GREEN],
  tracing: ["tracing", LAST],
  unexplained: ["unexplained", GREY],
};

/** @param {Account} account */
export function accountCard(account) {
  const parts = Object.entries({
    "before the first task": account.start_up_seconds,
    "of computation": account.computation_seconds,
    "after the last": account.ending_seconds,
    "with tracing off": account.untraced_seconds,
  });
  const times = parts.filter(([, seconds]) => seconds > 0);
  const phase = (/** @type {Account["phases"][number]} */ own) =>
    h(
      "li",
      {},
      h(
        "button.link",
        { "data-range": [own.start_seconds, own.start_seconds + own.seconds].join() },
        `From ${instant(own.start_seconds, own.seconds / 100)}`,
      ),
      ` ${counted(own.tasks, "task")} in ${duration(own.seconds)}, `,
      `${percent(own.shares["executing"])} busy`,
    );
  return h(
    "div.card",
    { id: "account" },
    h("h2", {}, "Where the time went"),
    h("p", {}, `${times.map(([when, seconds]) => `${duration(seconds)} ${when}`).join(", ")}.`),
    account.kinds.flatMap(shares),
    account.phases.length > 0 && h("ul.advice", {}, account.phases.map(phase)),
  );
}

/** @param {KindAccount} account */
function shares({ kind, shares: all }) {
  const row = (/** @type {[string, number]} */ [part, share]) => {
    const [label, colour] = PARTS[part] ?? [part, GREY];
    return h(
      "p.bar-row",
      { "data-part": `${kind} ${part}` },
      h("span", {}, swatch(colour), `${kindName(kind)} ${label}`),
      meter(share),
      percent(share),
    );
  };
  const parts = Object.entries(all).filter(([, share]) => share >= VISIBLE_SHARE);
  return parts.sort((a, b) => b[1] - a[1]).map(row);
}
