// Readies the sandbox's copy of a project for an `npm ci` that has the downloaded tarballs and no registry.
//
// Usage: node lock.mjs FOLDER_OF_TARBALLS

import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { lockFile, membersOf, ROOT_EVENTS, readJson } from "./own-scripts.mjs";

/** @typedef {import("./own-scripts.mjs").Entry} Entry */
/** @typedef {{ file: string, hashes: string[] }} Tarball */

/** The strongest first. npm goes by the strongest that an entry has, and its cache by the first of these. */
const ALGORITHMS = ["sha512", "sha384", "sha256", "sha1"];

const folder = process.argv[2];
/** @type {Map<string, Tarball>} By file name, and by each hash. */
const tarballs = new Map();
for (const file of readdirSync(folder)) {
  if (!file.endsWith(".tgz")) continue;
  const content = readFileSync(join(folder, file));
  const hashes = ALGORITHMS.map((name) => `${name}-${createHash(name).update(content).digest("base64")}`);
  for (const key of [file, ...hashes]) tarballs.set(key, { file, hashes });
}

/** Only an entry with no hash is matched by its name. @param {string} name @param {Entry} entry */
function tarballOf(name, { integrity, version }) {
  if (!integrity?.trim()) {
    const release = version?.startsWith("npm:") ? version.slice(4) : `${name}@${version}`;
    return tarballs.get(`${release.replace(/^@/, "").replace(/[/@]/g, "-")}.tgz`);
  }
  const hashes = integrity.split(/\s+/).map((hash) => hash.split("?")[0]);
  const byAlgorithm = ALGORITHMS.map((algorithm) => hashes.filter((hash) => hash.startsWith(`${algorithm}-`)));
  const strongest = byAlgorithm.find((some) => some.length > 0) ?? [];
  return strongest.map((hash) => tarballs.get(hash)).find(Boolean);
}

/** npm looks in its cache only for an entry that has an address and a SHA-512. @param {Record<string, Entry>} entries */
function pointAtCache(entries) {
  for (const [place, entry] of Object.entries(entries)) {
    if (entry.link || !place.includes("node_modules/")) continue;
    const tarball = tarballOf(entry.name ?? place.replace(/.*node_modules\//, ""), entry);
    if (!tarball) continue;
    entry.integrity = tarball.hashes[0];
    entry.resolved ||= `https://registry.invalid/-/${tarball.file}`;
  }
}

/** Version 1 lacks each package's manifest, which npm can read from a file. @param {Record<string, Entry>} entries */
function pointAtFiles(entries) {
  for (const [name, entry] of Object.entries(entries)) {
    const tarball = tarballOf(name, entry);
    if (tarball) entry.resolved = `file:${join(folder, tarball.file)}`;
    pointAtFiles(entry.dependencies ?? {});
  }
}

/** Each run has these from its own tree, so nothing that the base's would make may get into the image. @param {string} path */
function removeScripts(path) {
  if (!existsSync(path)) return;
  const manifest = readJson(path);
  for (const event of ROOT_EVENTS) delete manifest.scripts?.[event];
  writeFileSync(path, JSON.stringify({ ...manifest, gypfile: false }));
}

/** @type {import("./own-scripts.mjs").Lock} */
const lock = readJson(lockFile());
if (lock.packages) pointAtCache(lock.packages);
else pointAtFiles(lock.dependencies ?? {});
writeFileSync(lockFile(), JSON.stringify(lock));
for (const own of [".", ...membersOf(lock).map((member) => member.folder)]) removeScripts(join(own, "package.json"));
