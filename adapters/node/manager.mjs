// Runs the pnpm or Yarn that the image has.
//
// Usage: node manager.mjs pnpm|yarn ARGUMENT...

import { runMain } from "node:module";
import { join } from "node:path";
import process from "node:process";
import { readJson } from "./own-scripts.mjs";

const FOLDER = "/var/tmp/.env/manager";

const [name, ...words] = process.argv.slice(2);
process.argv = [process.execPath, join(FOLDER, readJson(join(FOLDER, "package.json")).bin[name]), ...words];
// Yarn starts each script's programs with this, which would otherwise go round the shim and so round the adapters.
process.execPath = "/run/reprove/bin/node";
runMain();
