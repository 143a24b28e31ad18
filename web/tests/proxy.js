// A reverse proxy on loopback.

import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { connect } from "node:net";

/**
 * Serves the daemon under a prefix, and nothing else. Returns its port.
 * @param {string} prefix
 * @param {number} port
 */
export async function startProxy(prefix, port) {
  const host = "127.0.0.1";
  const inner = (url = "") => (url.startsWith(prefix) ? url.slice(prefix.length) : "/outside");
  const server = createServer(({ url, headers }, response) => {
    forward({ host, port, path: inner(url), headers }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    }).end();
  });
  server.on("upgrade", ({ url, headers }, socket) => {
    const daemon = connect(port, host);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    daemon.write(`GET ${inner(url)} HTTP/1.1\r\n${lines.join("")}\r\n`);
    daemon
      .on("error", () => socket.destroy())
      .pipe(socket.on("error", () => daemon.destroy()))
      .pipe(daemon);
  });
  await once(server.unref().listen(0, host), "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}
