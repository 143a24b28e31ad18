// Checks dashboard files against Grafana's schema, as its Foundation SDK publishes it in types.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

import { Ajv } from "ajv";
import { createGenerator } from "ts-json-schema-generator";

const ajv = new Ajv({ allErrors: true, strict: false });

/**
 * Fails the run unless `value` is of a type of one of the SDK's modules, with no unknown key.
 * @type {(module: string, type: string, value: unknown, place: string) => void}
 */
function check(module, type, value, place) {
  const key = `${module}.${type}`;
  if (!ajv.getSchema(key)) ajv.addSchema(schemaOf(module, type), key);
  if (!ajv.validate(key, value)) {
    console.error(ajv.errorsText(ajv.errors, { dataVar: `${place}: ${key}`, separator: "\n" }));
    process.exitCode = 1;
  }
}

/** @type {(module: string, type: string) => object} */
function schemaOf(module, type) {
  const entry = createRequire(import.meta.url).resolve(`@grafana/grafana-foundation-sdk/${module}`);
  const path = join(dirname(entry), "types.gen.d.ts");
  return createGenerator({ path, skipTypeCheck: true, jsDoc: "none" }).createSchema(type);
}

for (const file of process.argv.slice(2)) {
  const { panels, ...dashboard } = JSON.parse(readFileSync(file, "utf8"));
  check("dashboard", "Dashboard", dashboard, file);
  // What a panel's options and queries may hold depends on its type and its data source.
  for (const { targets = [], ...panel } of panels) {
    const place = `${file}: ${panel.title}`;
    check("dashboard", panel.type === "row" ? "RowPanel" : "Panel", panel, place);
    const custom = panel.fieldConfig?.defaults.custom;
    const module = panel.type.replace("-", "");
    if (panel.options) check(module, "Options", panel.options, place);
    if (custom) check(module, "FieldConfig", custom, place);
    for (const target of targets) check("prometheus", "Dataquery", target, place);
  }
}
