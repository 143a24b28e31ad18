// Writes the dashboards to ../../dashboards/grafana, or to the folder that is given.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import cluster from "./cluster.js";
import daemon from "./daemon.js";
import job from "./job.js";

const folder =
  process.argv[2] ?? fileURLToPath(new URL("../../dashboards/grafana", import.meta.url));
for (const dashboard of [cluster, daemon, job]) {
  writeFileSync(join(folder, `${dashboard.uid}.json`), `${JSON.stringify(dashboard, null, 2)}\n`);
}
