// The socket, kept open, and the jobs and runs as it last told them.

/** @import { Job, Sweep, Trace, Update, ViewerMessage, ViewerRequest } from "./messages.js" */
/** @typedef {Update | ViewerMessage} Message */
/**
 * Where the page gets its figures: from a `Connection`, or in a report from a `Recording`.
 * @typedef {object} Feed
 * @property {"connecting" | "connected" | "disconnected" | "report"} state
 * @property {Job[]} jobs Worst first.
 * @property {Map<string, Trace>} traces By id. With many runs, some come later than their jobs.
 * @property {string[]} hints
 * @property {string[]} unreadable The runs that could not be read, a sentence each.
 * @property {Sweep} [sweep]
 * @property {number} hiddenJobs How many jobs of other users fxtail leaves out.
 * @property {number} now fxtail's time, in Unix seconds.
 * @property {number} silence Seconds since the latest message.
 * @property {Refusal} [refusal] Why the socket does not open, if that is known.
 * @property {(request: ViewerRequest) => void} send
 */
/** @typedef {"stopped" | "token" | "viewers" | "forbidden"} Refusal */

/** Updates come several times a second, so silence means that the daemon or the link is down. */
const SILENT_SECONDS = 5;
const ABANDON_SECONDS = 15;
const FIRST_RETRY_SECONDS = 0.5;
const LAST_RETRY_SECONDS = 4;
/** The code with which fxtail closes its sockets when it stops. */
const GOING_AWAY = 1001;
/** @type {Record<number, Refusal>} */
const REFUSALS = { 401: "token", 403: "forbidden", 503: "viewers" };

/** @implements {Feed} */
export class Connection {
  /** @type {Job[]} */
  jobs = [];
  /** @type {Map<string, Trace>} */
  traces = new Map();
  /** @type {string[]} */
  hints = [];
  /** @type {string[]} */
  unreadable = [];
  /** @type {Sweep | undefined} */
  sweep;
  hiddenJobs = 0;
  /** @type {Refusal | undefined} */
  refusal;
  /** @type {WebSocket | undefined} */
  #socket;
  #open = false;
  #failures = 0;
  #heardAt = -Infinity;
  #openedAt = 0;
  /** The daemon's clock minus ours. Its largest value belongs to the least delayed message. */
  #offset = 0;
  #onMessage;

  /** @param {(message: Message) => void} onMessage */
  constructor(onMessage) {
    this.#onMessage = onMessage;
    this.#connect();
    setInterval(() => {
      const quiet = clock() - Math.max(this.#heardAt, this.#openedAt);
      if (this.#socket && quiet > ABANDON_SECONDS) this.#retry();
    }, 1000);
  }

  /** @returns {Feed["state"]} */
  get state() {
    if (this.#open && this.silence < SILENT_SECONDS) return "connected";
    return this.#failures === 0 && this.silence === Infinity ? "connecting" : "disconnected";
  }

  get silence() {
    return clock() - this.#heardAt;
  }

  /** The browser's clock may be wrong, so only its pace is used. */
  get now() {
    return clock() + this.#offset;
  }

  /** @param {ViewerRequest} request */
  send(request) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(request));
  }

  #connect() {
    const url = new URL("ws", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    this.#openedAt = clock();
    this.#socket = new WebSocket(url);
    this.#socket.onclose = ({ code }) => {
      if (code === GOING_AWAY) this.refusal = "stopped";
      else if (!this.#open) this.#askWhy();
      this.#retry();
    };
    this.#socket.onmessage = ({ data }) => {
      const message = /** @type {Message} */ (JSON.parse(data));
      this.#heardAt = clock();
      if (message.type === "snapshot" || message.type === "update") this.#absorb(message);
      this.#onMessage(message);
    };
  }

  /** A browser hides why a socket was refused, but not why a plain request was. */
  async #askWhy() {
    const answer = await fetch("ws").catch(() => undefined);
    // A proxy answers 503 too, when it cannot reach fxtail.
    const isProxys =
      answer?.status === 503 && !(await answer.text().catch(() => "")).includes("max_viewers");
    if (this.#open) return;
    if (answer && !isProxys) this.refusal = REFUSALS[answer.status];
    else if (this.refusal !== "stopped") this.refusal = undefined;
  }

  #retry() {
    if (this.#socket) Object.assign(this.#socket, { onclose: null, onmessage: null }).close();
    this.#socket = undefined;
    this.#open = false;
    const wait = Math.min(FIRST_RETRY_SECONDS * 2 ** this.#failures++, LAST_RETRY_SECONDS);
    setTimeout(() => this.#connect(), 1000 * wait * (0.75 + Math.random() / 2));
  }

  /** @param {Update} update */
  #absorb({ type, time, hints, unreadable, sweep, hidden_jobs, order, jobs, traces }) {
    if (type === "snapshot") {
      this.#open = true;
      this.#failures = 0;
      this.#offset = -Infinity;
      this.refusal = undefined;
      this.sweep = sweep;
      this.traces.clear();
    }
    this.#offset = Math.max(time - clock(), this.#offset);
    for (const trace of traces) this.traces.set(trace.id, trace);
    const listed = new Set(order);
    for (const id of this.traces.keys()) if (!listed.has(id)) this.traces.delete(id);
    this.jobs = jobs ?? this.jobs;
    this.hints = hints;
    this.unreadable = unreadable;
    this.hiddenJobs = hidden_jobs;
  }
}

function clock() {
  return performance.now() / 1000;
}
