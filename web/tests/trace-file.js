// Writes the trace of a made-up StarPU 1.4 job with CPU workers. Times are nanoseconds.

import { closeSync, openSync, writeSync } from "node:fs";
import { hostname } from "node:os";

const [SETUP, MASK, NODE, EVENT] = [0xffff, 0xfffe, 0x5122, 0x513c];
const [WORKER_START, WORKER_READY, THREAD_END, SLEEP, WAKE] = [
  0x5100, 0x5101, 0x5117, 0x5118, 0x5119,
];
const [COUNTED, SUBMIT, PUSH, POP] = [0x5106, 0x511a, 0x5104, 0x5105];
const [NAME, START, END, DONE] = [0x512b, 0x5102, 0x5103, 0x5125];
const [DEFAULT_MASK, PAUSED_MASK, CPU, MAIN_THREAD] = [0x7fcfffff, 1, 0x100, 999];

export class TraceFile {
  /** The time of the records that are added. It must not go back. */
  time;
  #file;
  #header;
  #written = 0;
  /** Two halves to a word. */
  #buffer = new Uint32Array(1 << 20);
  #filled = 0;
  #workers;

  /**
   * @param {string} path
   * @param {number} workers
   * @param {number} [pid] The process that the header names.
   */
  constructor(path, workers, pid = process.pid) {
    this.#header = header(pid);
    this.time = this.origin = Number(process.hrtime.bigint());
    this.#file = openSync(path, "w");
    this.#workers = workers;
    writeSync(this.#file, this.#header);
    this.#record(SETUP, DEFAULT_MASK);
    this.#record(NODE, 0);
    for (let id = 0; id < workers; id++) {
      this.#record(WORKER_START, CPU, id, id, 0, id, 1, thread(id));
      this.#record(WORKER_READY, thread(id), id);
    }
  }

  /** @param {number} seconds Since the first record. */
  at(seconds) {
    this.time = this.origin + Math.round(seconds * 1e9);
    return this;
  }

  /**
   * Submits a task that is ready at once.
   * @param {number} job
   */
  submit(job, iteration = -1) {
    this.#record(COUNTED, 0, MAIN_THREAD);
    this.#record(SUBMIT, job, iteration, -1, job, 0, 0, MAIN_THREAD);
    this.#record(PUSH, job, 0, MAIN_THREAD);
  }

  /** @param {number} job One that was submitted. */
  take(job) {
    this.#record(POP, job, 0, MAIN_THREAD);
  }

  /**
   * @param {number} job
   * @param {number} worker
   * @param {string} name
   */
  start(job, worker, name) {
    this.#record(NAME, job, thread(worker), name);
    this.#record(START, job, 0, worker, 0);
  }

  /**
   * @param {number} job
   * @param {number} worker
   */
  end(job, worker) {
    this.#record(END, job, 0, 0, worker);
    this.#record(DONE, job);
  }

  /**
   * @param {number} worker
   * @param {boolean} sleeps
   */
  rest(worker, sleeps) {
    this.#record(sleeps ? SLEEP : WAKE, thread(worker));
  }

  /** @param {boolean} on */
  switchTracing(on) {
    this.#record(MASK, on ? DEFAULT_MASK : PAUSED_MASK, MAIN_THREAD);
  }

  /** @param {string} text */
  event(text) {
    this.#record(EVENT, text);
  }

  shutDown() {
    for (let id = 0; id < this.#workers; id++) this.#record(THREAD_END, CPU, thread(id));
    this.flush();
    closeSync(this.#file);
  }

  /** Like FxT: first the records, then the size that declares them complete. */
  flush() {
    this.#written += writeSync(this.#file, this.#buffer.subarray(0, this.#filled));
    this.#filled = 0;
    const size = Buffer.alloc(8);
    size.writeBigUInt64LE(BigInt(16 + this.#written));
    writeSync(this.#file, size, 0, 8, this.#header.length - 16);
  }

  /**
   * @param {number} code
   * @param {(number | string)[]} parameters A text is ASCII.
   */
  #record(code, ...parameters) {
    if (this.#filled > this.#buffer.length - 256) this.flush();
    this.#put(this.time);
    this.#put(1);
    const head = this.#filled;
    this.#put(0);
    for (const parameter of parameters) {
      if (typeof parameter === "number") this.#put(parameter);
      else this.#putText(parameter);
    }
    this.#buffer[head] = code * 256 + (this.#filled - head) / 2;
  }

  /** @param {number} word */
  #put(word) {
    this.#buffer[this.#filled++] = word;
    this.#buffer[this.#filled++] = Math.floor(word / 2 ** 32);
  }

  /** @param {string} text */
  #putText(text) {
    const halves = 2 * (Math.floor(text.length / 8) + 1);
    this.#buffer.fill(0, this.#filled, this.#filled + halves);
    for (let at = 0; at < text.length; at++) {
      this.#buffer[this.#filled + (at >> 2)] |= text.charCodeAt(at) << (8 * (at % 4));
    }
    this.#filled += halves;
  }
}

/** @param {number} pid */
function header(pid) {
  const words = (/** @type {number[]} */ ...values) => Buffer.from(Uint32Array.from(values).buffer);
  const block = (/** @type {number} */ type, /** @type {Buffer[]} */ ...parts) => {
    const body = Buffer.concat(parts);
    return Buffer.concat([words(16 + body.length, 0, type, 0), body]);
  };
  const uname = Buffer.from(`Linux ${hostname()} 6`);
  const time = block(0x10, words(1, 0, pid, pid, Date.now() / 1000, 0));
  const info = block(0x1, time, block(0x11, words(uname.length), uname));
  return Buffer.concat([Buffer.from([0, 0, 0, 1]), info, block(0x201)]);
}

/** @param {number} worker */
function thread(worker) {
  return 1000 + worker;
}
