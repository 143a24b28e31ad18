// The socket, kept open, and the runs as it last told them.

/** @import { Message, Trace, Update } from "./messages.js" */

/** Updates come several times a second, so silence means that the daemon or the link is down. */
const SILENT_SECONDS = 5;
const ABANDON_SECONDS = 15;
const FIRST_RETRY_SECONDS = 0.5;
const LAST_RETRY_SECONDS = 4;

export class Connection {
  /** Worst first. @type {Trace[]} */
  traces = [];
  /** @type {string[]} */
  hints = [];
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

  get state() {
    if (this.#open && this.silence < SILENT_SECONDS) return "connected";
    return this.#failures === 0 && this.silence === Infinity ? "connecting" : "disconnected";
  }

  /** Seconds since the latest message. */
  get silence() {
    return clock() - this.#heardAt;
  }

  /** The daemon's time. The browser's clock may be wrong, so only its pace is used. */
  get now() {
    return clock() + this.#offset;
  }

  /** @param {object} request */
  send(request) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(request));
  }

  #connect() {
    const url = new URL("ws", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    this.#openedAt = clock();
    this.#socket = new WebSocket(url);
    this.#socket.onclose = () => this.#retry();
    this.#socket.onmessage = ({ data }) => {
      const message = /** @type {Message} */ (JSON.parse(data));
      this.#heardAt = clock();
      if (message.type === "snapshot" || message.type === "update") this.#absorb(message);
      this.#onMessage(message);
    };
  }

  #retry() {
    if (this.#socket) Object.assign(this.#socket, { onclose: null, onmessage: null }).close();
    [this.#socket, this.#open] = [undefined, false];
    const wait = Math.min(FIRST_RETRY_SECONDS * 2 ** this.#failures++, LAST_RETRY_SECONDS);
    setTimeout(() => this.#connect(), 1000 * wait * (0.75 + Math.random() / 2));
  }

  /** @param {Update} update */
  #absorb({ type, time, hints, order, traces }) {
    if (type === "snapshot") [this.#open, this.#failures, this.traces] = [true, 0, []];
    this.#offset = Math.max(time - clock(), type === "snapshot" ? -Infinity : this.#offset);
    const known = new Map([...this.traces, ...traces].map((trace) => [trace.id, trace]));
    this.traces = order.flatMap((id) => known.get(id) ?? []);
    this.hints = hints;
  }
}

function clock() {
  return performance.now() / 1000;
}
