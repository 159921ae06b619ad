// Readies the sandbox's copy of a pnpm or Yarn project for an installation from registry.mjs.
//
// Usage: node manager-settings.mjs FOLDER_OF_TARBALLS

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { listedMembers, REGISTRY, removeScripts, tarballFor } from "./own-scripts.mjs";

/** @param {string} path @param {RegExp} pattern @param {string} replacement */
function edit(path, pattern, replacement) {
  if (existsSync(path)) writeFileSync(path, readFileSync(path, "utf8").replace(pattern, replacement));
}

/** Yarn 1 fetches the packages of every platform, and only this one's were downloaded. @param {string} lock */
function withoutOtherPlatforms(lock) {
  const isAbsent = (/** @type {string} */ url) => !existsSync(join(process.argv[2], tarballFor(url)));
  const entries = [...lock.matchAll(/^"?(@?[^@\s]+)@.*:\r?\n.*\r?\n {2}resolved "?([^"\s]+)/gm)];
  const absent = new Set(entries.filter(([, , url]) => isAbsent(url)).map(([, name]) => name));
  return lock.replace(/^ {4}"?([^"\s]+)"? .*\r?\n/gm, (line, name) => (absent.has(name) ? "" : line));
}

if (existsSync("yarn.lock")) {
  const lock = withoutOtherPlatforms(readFileSync("yarn.lock", "utf8"));
  writeFileSync("yarn.lock", lock.replace(/^ {2}optionalDependencies:\r?\n(?! {4})/gm, ""));
}
edit("yarn.lock", /^( {2}resolved "?)https?:\/\/[^/]+/gm, `$1${REGISTRY}`);
edit("pnpm-lock.yaml", /(tarball: '?)https?:\/\/[^/]+/g, `$1${REGISTRY}`);
edit(".npmrc", /^\S*registry\s*=.*/gm, "");
edit(".yarnrc", /^"?(\S*registry|yarn-offline-mirror).*/gm, "");
edit(".yarnrc.yml", /(npmRegistryServer:).*/g, `$1 ${REGISTRY}`);
for (const folder of [".", ...listedMembers()]) removeScripts(join(folder, "package.json"));
