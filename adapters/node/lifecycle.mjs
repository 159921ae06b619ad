// Runs, before the command, the scripts that `npm ci` would run for the project in the current folder and its members.

import { spawnSync } from "node:child_process";
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, rmSync, symlinkSync, writeSync } from "node:fs";
import { join } from "node:path";
import { hasAddon, listedMembers, lockFile, MEMBER_EVENTS, membersOf, ROOT_EVENTS, readJson } from "./own-scripts.mjs";
import { DETAIL_CHARACTERS, Records } from "./records.mjs";

/** @typedef {import("./own-scripts.mjs").Manifest} Manifest */
/** @typedef {{ name: string, words: string[] }} Step */

const HOOK_INSTALLERS = ["husky", "lefthook", "simple-git-hooks", "pre-commit"];
const INSTALLS_HOOKS = new RegExp(
  `^(npx( -\\S+)* )?(${HOOK_INSTALLERS.join("|")})( [\\w ./=-]*)?$|^git config (--local )?core\\.hooksPath [\\w./"'-]+$`,
);
const DOES_NOTHING = /^(true|:|exit 0|is-ci|)$/;

/** Git hooks cannot matter to a test, and each start of npm is slow. @param {string | undefined} script */
function matters(script) {
  const commands = String(script ?? "").split(/&&|\|\||[;\n]/);
  return commands.some((command) => !INSTALLS_HOOKS.test(command.trim()) && !DOES_NOTHING.test(command.trim()));
}

/** Whatever reads a broken file next will say so. @param {string | undefined} path */
function readIfWhole(path) {
  try {
    return readJson(path) ?? {};
  } catch {
    return {};
  }
}

/** `npm rebuild` does for a link what `npm ci` does, and then links the programs that were built. @returns {Step[]} */
function stepsOfMembers() {
  const members = membersOf(readIfWhole(lockFile() ?? "node_modules/.package-lock.json")).filter(
    ({ place, folder }) => {
      /** @type {Manifest} */
      const manifest = readIfWhole(join(folder, "package.json"));
      const hasWork = hasAddon(folder, manifest) || MEMBER_EVENTS.some((event) => matters(manifest.scripts?.[event]));
      return hasWork && existsSync(place);
    },
  );
  if (members.length === 0) return [];
  const places = members.map(({ place }) => `./${place}`);
  return [{ name: "npm rebuild", words: ["rebuild", "--foreground-scripts", "--install-links=false", ...places] }];
}

/** @param {string} folder @returns {Step[]} */
function stepsIn(folder) {
  /** @type {Manifest} */
  const manifest = readIfWhole(join(folder, "package.json"));
  const there = folder === "." ? [] : [`--prefix=./${folder}`];
  const due = ROOT_EVENTS.filter((event) => matters(manifest.scripts?.[event]));
  // `npm run` runs a script's `pre` and `post` with it.
  const alone = due.filter((event) => !due.some((other) => [`pre${other}`, `post${other}`].includes(event)));
  const steps = alone.map((event) => ({ name: `npm run ${event}`, words: [...there, "run", event] }));
  const addon = { name: "node-gyp rebuild", words: [...there, "exec", "--call", "node-gyp rebuild"] };
  return hasAddon(folder, manifest) ? [addon, ...steps] : steps;
}

function ignoresScripts() {
  const settings = [existsSync(".npmrc") ? readFileSync(".npmrc", "utf8") : "", ...Object.keys(process.env)];
  if (!settings.some((text) => /ignore.scripts/i.test(text))) return false;
  return spawnSync("npm", ["config", "get", "ignore-scripts"], { encoding: "utf8" }).stdout?.trim() === "true";
}

/** What the step printed, if it failed. @param {Step} step @returns {string | undefined} */
function failureOf({ words }) {
  const scratch = mkdtempSync("/var/tmp/.scripts-");
  // Last on the path, for a script that also builds something where the installer is not there.
  for (const name of HOOK_INSTALLERS) symlinkSync("/bin/true", join(scratch, name));
  const env = { ...process.env, HUSKY: "0", PATH: `${process.env.PATH}:${scratch}` };
  // A file, since a pipe would be waited on for as long as anything that the script left running.
  const log = openSync(join(scratch, "log"), "w");
  const { status, error } = spawnSync("npm", ["--logs-max=0", ...words], { env, stdio: ["ignore", log, log] });
  closeSync(log);
  const printed = error ? "sh: 1: npm: not found" : readFileSync(join(scratch, "log"), "utf8").trim();
  rmSync(scratch, { recursive: true });
  return status === 0 ? undefined : printed;
}

/** @param {Step[]} steps */
function runAll(steps) {
  // Open from the start, so that tests which a script runs are not taken for the command's.
  const records = new Records();
  for (const step of steps) {
    const printed = failureOf(step);
    if (printed === undefined) continue;
    const message = `\`${step.name}\` failed, as it would in \`npm ci\`.`;
    const detail = printed.slice(-DETAIL_CHARACTERS);
    writeSync(2, `${detail}\n${message}\n`);
    records.send({ event: "start", runner: "install" });
    const cause = {
      kind: "install_script",
      script: step.name,
      installer: "npm ci",
      how_to_skip: "commit `ignore-scripts=true` in .npmrc",
    };
    records.send({ event: "result", id: "build", outcome: "load_failed", message, detail, cause });
    records.send({ event: "finish", satisfied: true });
    // A tree that is only surveyed still shows which tests it has.
    process.exitCode = existsSync("/run/reprove/survey") ? 0 : 1;
    return;
  }
}

const steps = [...stepsOfMembers(), ...[...listedMembers(), "."].flatMap(stepsIn)];
if (steps.length > 0 && !ignoresScripts()) runAll(steps);
