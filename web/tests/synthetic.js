// A made-up StarPU 1.4 job with more workers than a test machine has, traced in real time.

import { closeSync, openSync, writeSync } from "node:fs";
import { hostname } from "node:os";

const [SETUP, NODE, WORKER_START, WORKER_READY, THREAD_END] = [
  0xffff, 0x5122, 0x5100, 0x5101, 0x5117,
];
const [NAME, START, END, DONE, SLEEP, WAKE] = [0x512b, 0x5102, 0x5103, 0x5125, 0x5118, 0x5119];
const [DEFAULT_MASK, CPU] = [0x7fcfffff, 0x100];
const NAMES = ["gemm", "trsm", "syrk", "potrf"].map((name) =>
  Buffer.from(name.padEnd(6, "\0")).readUIntLE(0, 6),
);
/** Records are in order to within this many nanoseconds. */
const SLICE = 100_000;
/** On a loaded machine the job falls behind, and does not keep Node from all else. */
const MAX_STRIDE = 250_000_000;
const FLUSH_MILLISECONDS = 50;

export class SyntheticJob {
  tasks = 0;
  #file;
  #header = header();
  #written = 0;
  /** Two halves to a word. */
  #buffer = new Uint32Array(1 << 20);
  #filled = 0;
  #time = now();
  #origin = this.#time;
  #workers;
  #meanNanoseconds;
  #timer;

  /**
   * @param {string} path
   * @param {number} workers
   * @param {number} tasksPerSecond
   */
  constructor(path, workers, tasksPerSecond) {
    this.#file = openSync(path, "w");
    writeSync(this.#file, this.#header);
    this.#meanNanoseconds = (0.95e9 * workers) / tasksPerSecond;
    this.#workers = Array.from({ length: workers }, (_, id) => ({ id, job: 0, due: 0 }));
    this.#record(SETUP, DEFAULT_MASK);
    this.#record(NODE, 0);
    for (const { id } of this.#workers) {
      this.#record(WORKER_START, CPU, id, id, 0, id, 1, thread(id));
      this.#record(WORKER_READY, thread(id), id);
    }
    this.#timer = setInterval(() => this.#runUntil(now()), FLUSH_MILLISECONDS).unref();
  }

  /** Records nothing more, as a job does whose buffer is not full yet. */
  fallSilent() {
    clearInterval(this.#timer);
  }

  shutDown() {
    this.fallSilent();
    for (const worker of this.#workers) this.#endTask(worker);
    for (const { id } of this.#workers) this.#record(THREAD_END, CPU, thread(id));
    this.#flush();
    closeSync(this.#file);
  }

  /** @param {number} until */
  #runUntil(until) {
    const end = Math.min(until, this.#time + MAX_STRIDE);
    for (; this.#time < end; this.#time += SLICE) {
      for (const worker of this.#workers) if (worker.due <= this.#time) this.#advance(worker);
    }
    this.#flush();
  }

  /**
   * Names sweep over the workers in waves, and each wave ends with a rest.
   * @param {{ id: number, job: number, due: number }} worker
   */
  #advance(worker) {
    const wave =
      ((this.#time - this.#origin) / 1.3e9 + 1 - worker.id / this.#workers.length / 2) % 1;
    const [ran, rests] = [worker.job !== 0, wave > 0.95];
    this.#endTask(worker);
    if (ran === rests) this.#record(rests ? SLEEP : WAKE, thread(worker.id));
    if (rests) return;
    worker.job = ++this.tasks;
    const spread = ((worker.job * 0.618034) % 1) - 0.5;
    worker.due = this.#time - SLICE / 2 + this.#meanNanoseconds * (1 + spread);
    const name = NAMES[Math.floor((wave + spread / 5 + 1) * NAMES.length) % NAMES.length];
    this.#record(NAME, worker.job, thread(worker.id), name);
    this.#record(START, worker.job, 0, worker.id, 0);
  }

  /** @param {{ id: number, job: number }} worker */
  #endTask(worker) {
    if (worker.job === 0) return;
    this.#record(END, worker.job, 0, 0, worker.id);
    this.#record(DONE, worker.job);
    worker.job = 0;
  }

  /**
   * @param {number} code
   * @param {number[]} parameters
   */
  #record(code, ...parameters) {
    if (this.#filled > this.#buffer.length - 256) this.#flush();
    this.#put(this.#time);
    this.#put(1);
    this.#put(code * 256 + parameters.length + 1);
    for (const word of parameters) this.#put(word);
  }

  /** @param {number} word */
  #put(word) {
    this.#buffer[this.#filled++] = word;
    this.#buffer[this.#filled++] = word / 2 ** 32;
  }

  /** Like FxT: first the records, then the size that declares them complete. */
  #flush() {
    this.#written += writeSync(this.#file, this.#buffer.subarray(0, this.#filled));
    this.#filled = 0;
    const size = Buffer.alloc(8);
    size.writeBigUInt64LE(BigInt(16 + this.#written));
    writeSync(this.#file, size, 0, 8, this.#header.length - 16);
  }
}

function header() {
  const words = (/** @type {number[]} */ ...values) => Buffer.from(Uint32Array.from(values).buffer);
  const block = (/** @type {number} */ type, /** @type {Buffer[]} */ ...parts) => {
    const body = Buffer.concat(parts);
    return Buffer.concat([words(16 + body.length, 0, type, 0), body]);
  };
  const uname = Buffer.from(`Linux ${hostname()} 6`);
  const time = block(0x10, words(1, 0, process.pid, process.pid, Date.now() / 1000, 0));
  const info = block(0x1, time, block(0x11, words(uname.length), uname));
  return Buffer.concat([Buffer.from([0, 0, 0, 1]), info, block(0x201)]);
}

/** @param {number} worker */
function thread(worker) {
  return 1000 + worker;
}

function now() {
  return Number(process.hrtime.bigint());
}
