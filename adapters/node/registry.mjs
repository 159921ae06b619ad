// Runs a package manager, and serves it the downloaded tarballs on the sandbox's own loopback.
//
// Usage: node registry.mjs FOLDER_OF_TARBALLS PROGRAM ARGUMENT...

import { spawn } from "node:child_process";
import { createReadStream, existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import process from "node:process";
import { URL } from "node:url";
import { REGISTRY, tarballFor } from "./own-scripts.mjs";

const [folder, program, ...words] = process.argv.slice(2);
const { hostname, port } = new URL(REGISTRY);

/** @param {{ url: string }} request @param {{ writeHead(status: number): { end(): void } }} response */
function answer(request, response) {
  const file = join(folder, tarballFor(request.url));
  if (existsSync(file)) createReadStream(file).pipe(response);
  else response.writeHead(404).end();
}

function install() {
  const env = {
    ...process.env,
    REPROVE_INSTALLING: "1",
    NPM_CONFIG_OFFLINE: "false",
    npm_config_registry: REGISTRY,
    pnpm_config_registry: REGISTRY,
    // pnpm 11 would ask the registry about each locked release.
    pnpm_config_minimum_release_age: "0",
    pnpm_config_trust_policy: "off",
    YARN_NPM_REGISTRY_SERVER: REGISTRY,
    YARN_UNSAFE_HTTP_WHITELIST: hostname,
  };
  /** @param {number | null} status */
  const end = (status) => process.exit(status ?? 1);
  spawn(program, words, { env, stdio: "inherit" }).on("exit", end);
}

createServer(answer).listen(Number(port), hostname, install);
