// The part of an adapter that is the same for every runner whose plugin leaves notes: options, records and planting.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { DETAIL_CHARACTERS, Records, WORKSPACE } from "./records.mjs";

/**
 * @typedef {{ message: string, detail: string, at: string, place: string }} Failure
 * @typedef {{ id: string, file?: string, outcome: string, failure?: Partial<Failure> }} Result
 * @typedef {{ isSurvey: boolean, only?: string[] }} Options
 * @typedef {{ code: number, results: Result[], hasEnded: boolean }} Run
 *
 * @typedef {object} Adapter
 * @property {(path: string) => boolean} canRun Whether a held-out file is one of the runner's tests.
 * @property {(options: Options) => Run} run
 * @property {(source: string, token: string) => string} withPlantedTests
 * @property {(files: string[], token: string) => { how: string, failed: boolean }[]} runPlanted
 */

const SCRIPT_FILE = /\.[cm]?[jt]sx?$/;
const MAX_PLANTED_FILES = 6;

export const [runner, nodeFlags, script, ...words] = process.argv.slice(2);
export const records = new Records();

/** @param {string} name @returns {string | undefined} */
function option(name) {
  return existsSync(`/run/reprove/${name}`) ? readFileSync(`/run/reprove/${name}`, "utf8") : undefined;
}

/** @param {string[]} all @param {object} [options] @returns {number} */
export function startNode(all, options) {
  // The user's flags may end with a program that loads the script, so they come after ours.
  const first = all.findIndex((word) => !word.startsWith("-"));
  const flagged = [...all.slice(0, first), ...JSON.parse(nodeFlags), ...all.slice(first)];
  return spawnSync(process.execPath, flagged, { stdio: "inherit", ...options }).status ?? 1;
}

/**
 * The plugin finds its orders in `REPROVE_ORDERS`, and appends one JSON note a line to their `notesFile`.
 * @param {string[]} all @param {object} orders @returns {{ code: number, notes: any[] }}
 */
export function startWithPlugin(all, orders, stdio = "inherit") {
  const notesFile = `/var/tmp/.reprove-${process.pid}.jsonl`;
  writeFileSync(notesFile, "");
  const REPROVE_ORDERS = JSON.stringify({ ...orders, script: realpathSync(script), notesFile });
  const code = startNode(all, { stdio, env: { ...process.env, REPROVE_ORDERS } });
  /** @type {string[]} */
  const lines = readFileSync(notesFile, "utf8").split("\n");
  rmSync(notesFile);
  // What follows the last newline is empty, or was cut short by a kill.
  return { code, notes: lines.slice(0, -1).map((line) => JSON.parse(line)) };
}

/** @param {string} error Its type and message. @param {string} more @param {string} [file] @param {number} [line] @returns {Failure} */
export function explain(error, more, file, line) {
  const detail = stripVTControlCharacters(`${error}\n${more}`).trim().slice(0, DETAIL_CHARACTERS);
  const message = detail.split("\n")[0];
  const at = file && line ? `${relative(WORKSPACE, file)}:${line}` : "";
  return { message, detail, at, place: at ? `${message.split(":")[0]} ${at}` : message };
}

/** @param {Adapter} adapter @param {Result[]} results @param {string} token */
function plant(adapter, results, token) {
  const passed = results.flatMap(({ file, outcome }) => (outcome === "passed" && file) || []);
  const passing = [...new Set(passed)].filter((file) => file.startsWith(`${WORKSPACE}/`) && SCRIPT_FILE.test(file));
  const files = passing.sort().filter((_, index) => index % Math.ceil(passing.length / MAX_PLANTED_FILES) === 0);
  if (files.length === 0) return;
  const before = new Map(files.map((file) => [file, readFileSync(file)]));
  try {
    for (const [file, bytes] of before) writeFileSync(file, adapter.withPlantedTests(String(bytes), token));
    for (const planted of adapter.runPlanted(files, token)) records.send({ event: "planted", runner, ...planted });
  } finally {
    for (const [file, bytes] of before) writeFileSync(file, bytes);
  }
}

/** Runs one session, and gives the exit status. @param {Adapter} adapter */
export function drive(adapter) {
  records.send({ event: "start", runner });
  const isSurvey = option("survey") !== undefined;
  const heldOut = option("only")?.split("\n");
  const only = heldOut?.filter((path) => SCRIPT_FILE.test(path) && adapter.canRun(path));
  if (only?.length === 0) {
    records.send({ event: "finish", satisfied: true });
    return 0;
  }

  const { code, results, hasEnded } = adapter.run({ isSurvey, only: only?.map((path) => `${WORKSPACE}/${path}`) });
  for (const { id, outcome, failure } of results) records.send({ event: "result", id, outcome, ...failure });
  const hasFailure = results.some(({ outcome }) => outcome.endsWith("failed"));
  const satisfied = code === 0 && !hasFailure;
  const token = option("plant");
  if (token && (satisfied || isSurvey)) plant(adapter, results, token);
  if (hasEnded) records.send({ event: "finish", satisfied });
  return isSurvey && hasFailure ? 0 : code;
}
