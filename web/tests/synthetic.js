// A made-up job with more workers than a test machine has, traced in real time.

import { spawn } from "node:child_process";

import { TraceFile } from "./trace-file.js";

const NAMES = ["gemm", "trsm", "syrk", "potrf"];
/** Records are in order to within this many nanoseconds. */
const SLICE = 100_000;
/** On a loaded machine the job falls behind, and does not keep Node from all else. */
const MAX_STRIDE = 250_000_000;
const FLUSH_MILLISECONDS = 50;

export class SyntheticJob {
  tasks = 0;
  /** It stands for the job, whose identity is its process. It ends when its input closes. */
  #process = spawn("cat", { stdio: ["pipe", "ignore", "ignore"] });
  #trace;
  #workers;
  #meanNanoseconds;
  #timer;

  /**
   * @param {string} path
   * @param {number} workers
   * @param {number} tasksPerSecond
   */
  constructor(path, workers, tasksPerSecond) {
    this.#trace = new TraceFile(path, workers, this.#process.pid);
    this.#meanNanoseconds = (0.95e9 * workers) / tasksPerSecond;
    this.#workers = Array.from({ length: workers }, (_, id) => ({ id, job: 0, due: 0 }));
    this.#timer = setInterval(() => this.#catchUp(), FLUSH_MILLISECONDS).unref();
  }

  /** Records nothing more, as a job does whose buffer is not full yet. */
  fallSilent() {
    clearInterval(this.#timer);
  }

  /** Ends the job with no shutdown in its trace. */
  kill() {
    this.fallSilent();
    this.#process.kill();
  }

  shutDown() {
    this.fallSilent();
    for (const worker of this.#workers) this.#endTask(worker);
    this.#trace.shutDown();
    this.kill();
  }

  #catchUp() {
    const trace = this.#trace;
    const end = Math.min(Number(process.hrtime.bigint()), trace.time + MAX_STRIDE);
    for (; trace.time < end; trace.time += SLICE) {
      for (const worker of this.#workers) if (worker.due <= trace.time) this.#advance(worker);
    }
    trace.flush();
  }

  /**
   * Names sweep over the workers in waves, and each wave ends with a rest.
   * @param {{ id: number, job: number, due: number }} worker
   */
  #advance(worker) {
    const trace = this.#trace;
    const wave =
      ((trace.time - trace.origin) / 1.3e9 + 1 - worker.id / this.#workers.length / 2) % 1;
    const [ran, rests] = [worker.job !== 0, wave > 0.95];
    this.#endTask(worker);
    if (ran === rests) trace.rest(worker.id, rests);
    if (rests) return;
    worker.job = ++this.tasks;
    const spread = ((worker.job * 0.618034) % 1) - 0.5;
    worker.due = trace.time - SLICE / 2 + this.#meanNanoseconds * (1 + spread);
    trace.start(
      worker.job,
      worker.id,
      NAMES[Math.floor((wave + spread / 5 + 1) * NAMES.length) % NAMES.length],
    );
  }

  /** @param {{ id: number, job: number }} worker */
  #endTask(worker) {
    if (worker.job !== 0) this.#trace.end(worker.job, worker.id);
    worker.job = 0;
  }
}
