// Readies the sandbox's copy of a project for an `npm ci` that gets the downloaded tarballs from registry.mjs.
//
// Usage: node lock.mjs FOLDER_OF_TARBALLS

import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { lockFile, membersOf, REGISTRY, readJson, removeScripts } from "./own-scripts.mjs";

/** @typedef {import("./own-scripts.mjs").Entry} Entry */
/** @typedef {{ file: string, hashes: string[] }} Tarball */

/** The strongest first. npm goes by the strongest that an entry has. */
const ALGORITHMS = ["sha512", "sha384", "sha256", "sha1"];

const folder = process.argv[2];
/** @type {Map<string, Tarball>} By file name, and by each hash. */
const tarballs = new Map();
const fromElsewhere = new Set();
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

/** @param {Record<string, Entry>} entries */
function pointAtRegistry(entries) {
  for (const [place, entry] of Object.entries(entries)) {
    if (entry.link || !place.includes("node_modules/")) continue;
    const name = place.replace(/.*node_modules\//, "");
    // The hash of a commit is of the tarball that npm once made of it.
    if (entry.resolved?.startsWith("git")) entry.integrity = undefined;
    const tarball = tarballOf(entry.name ?? name, entry);
    if (!tarball) continue;
    if (entry.resolved && !/^http.*\/-\/(?!archive\/)/.test(entry.resolved)) fromElsewhere.add(name);
    entry.integrity = tarball.hashes[0];
    entry.resolved = `${REGISTRY}/any/-/${tarball.file}`;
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

/** npm would go to a URL or a repository that a manifest names, whatever the lock file says. @param {Record<string, unknown>} asker */
function withoutAddresses(asker) {
  for (const kind of ["dependencies", "devDependencies", "optionalDependencies"]) {
    const asked = /** @type {Record<string, string>} */ (asker[kind] ?? {});
    for (const name of Object.keys(asked)) if (fromElsewhere.has(name)) asked[name] = "*";
  }
  return asker;
}

/**
 * The lock file has placed each package. npm would resolve again where its own release finds a range unmet.
 *
 * @param {Record<string, unknown>} entry @param {(name: string) => boolean} isPlaced
 */
function withoutRanges(entry, isPlaced) {
  for (const kind of ["dependencies", "optionalDependencies", "peerDependencies"]) {
    const asked = /** @type {Record<string, string>} */ (entry[kind] ?? {});
    for (const name of Object.keys(asked)) {
      // `--legacy-peer-deps` leaves peers out.
      if (kind === "peerDependencies" && !isPlaced(name)) delete asked[name];
      else asked[name] = "*";
    }
  }
}

/** @type {import("./own-scripts.mjs").Lock} */
const lock = readJson(lockFile());
if (lock.packages) pointAtRegistry(lock.packages);
else pointAtFiles(lock.dependencies ?? {});

/** @param {string} place @param {string} name @returns {boolean} */
function isFoundFrom(place, name) {
  const isHere = join(place, "node_modules", name) in (lock.packages ?? {});
  return isHere || (dirname(place) !== place && isFoundFrom(dirname(place), name));
}

for (const [place, entry] of Object.entries(lock.packages ?? {})) {
  if (place.includes("node_modules/")) withoutRanges(entry, (name) => isFoundFrom(place, name));
  else withoutAddresses(entry);
}
writeFileSync(lockFile(), JSON.stringify(lock));
for (const own of [".", ...membersOf(lock).map((member) => member.folder)]) {
  const path = join(own, "package.json");
  removeScripts(path);
  if (fromElsewhere.size > 0) writeFileSync(path, JSON.stringify(withoutAddresses(readJson(path))));
}
