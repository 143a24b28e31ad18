// Loads files into Perfetto's own trace processor, which is WebAssembly, and queries them.
//
// Usage: node trace-processor.mjs VIEWER_FOLDER TRACE... -- QUERY...
// Each query gives one text. For each trace, a line is printed with a JSON array of those.

import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { createContext, runInContext } from "node:vm";

const APPEND = 1;
const FINISH = 2;
const QUERY = 3;

const separator = process.argv.indexOf("--");
const [viewer, ...traces] = process.argv.slice(2, separator);
const queries = process.argv.slice(separator + 1);

// Optimising all the engine's code would take longer than these small traces do.
setFlagsFromString("--wasm-lazy-compilation");
setFlagsFromString("--no-wasm-dynamic-tiering");
setFlagsFromString("--no-wasm-tier-up");

/** @param {number} value */
function varint(value) {
  const bytes = [];
  for (; value > 127; value = Math.floor(value / 128)) bytes.push((value % 128) | 128);
  return Buffer.from([...bytes, value]);
}

/** Encodes one protobuf field. @param {number} tag @param {number | Buffer} value */
function field(tag, value) {
  if (typeof value === "number") return Buffer.concat([varint(tag * 8), varint(value)]);
  return Buffer.concat([varint(tag * 8 + 2), varint(value.length), value]);
}

/** The values of a message's fields that have this tag and hold bytes. */
function fieldsOf(/** @type {Buffer} */ message, /** @type {number} */ tag) {
  let at = 0;
  const number = () => {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      more = message[at] > 127;
      value += (message[at++] & 127) * scale;
    }
    return value;
  };
  const found = [];
  while (at < message.length) {
    const key = number();
    const value = number();
    if (key % 8 !== 2) continue;
    if (key === tag * 8 + 2) found.push(message.subarray(at, at + value));
    at += value;
  }
  return found;
}

/** The engine expects to be a web worker, which fetches its WebAssembly and is sent a port. */
async function startEngine() {
  class FileRequest {
    open(/** @type {string} */ _method, /** @type {string} */ url) {
      this.path = join(viewer, basename(url));
    }
    send() {
      this.status = 200;
      this.response = new Uint8Array(readFileSync(this.path)).buffer;
    }
  }
  const quiet = () => {};
  const worker = createContext({
    WorkerGlobalScope: class {},
    XMLHttpRequest: FileRequest,
    location: { href: "file:///engine_bundle.js" },
    console: { log: quiet, debug: quiet, info: quiet, warn: quiet, error: quiet },
    ...{ TextDecoder, URL, Uint8Array, performance, crypto, setTimeout, clearTimeout },
  });
  runInContext("self = globalThis", worker);
  runInContext(readFileSync(join(viewer, "engine_bundle.js"), "utf8"), worker);
  const port = { answers: [], postMessage: (bytes) => port.answers.push(Buffer.from(bytes)) };
  worker.onmessage({ data: port });
  while (!port.onmessage) await setImmediate();
  return port;
}

const port = await startEngine();
let serial = 0;

/** Gives the answers. @param {number} method @param {Buffer[]} parameters */
function call(method, ...parameters) {
  port.answers = [];
  const request = Buffer.concat([field(1, serial++), field(2, method), ...parameters]);
  port.onmessage({ data: new Uint8Array(field(1, request)) });
  return fieldsOf(Buffer.concat(port.answers), 1);
}

function fail(/** @type {Buffer[]} */ errors) {
  if (errors.some((error) => error.length > 0)) throw new Error(errors.join("; "));
}

function ask(/** @type {string} */ query) {
  const answers = call(QUERY, field(103, field(1, Buffer.from(query))));
  const results = answers.flatMap((answer) => fieldsOf(answer, 203));
  fail(results.flatMap((result) => fieldsOf(result, 2)));
  const texts = results.flatMap((result) => fieldsOf(result, 3)).flatMap((it) => fieldsOf(it, 5));
  return texts.join("").replaceAll("\0", "");
}

for (const trace of traces) {
  // Bytes that come after the end of a trace start a new one.
  const answers = call(APPEND, field(101, readFileSync(trace)));
  fail(answers.flatMap((answer) => fieldsOf(answer, 201)).flatMap((it) => fieldsOf(it, 2)));
  call(FINISH);
  console.log(JSON.stringify(queries.map(ask)));
}
