// Runs mocha with `mocha-plugin.mjs` loaded, and sends the results that the plugin noted.
//
// Usage: mocha.mjs mocha NODE_FLAGS_AS_JSON SCRIPT ARGUMENT...

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { assertionsIn } from "./assertions.mjs";
import { Records, WORKSPACE } from "./records.mjs";

/**
 * @typedef {import("./mocha-plugin.mjs").Orders} Orders
 * @typedef {import("./mocha-plugin.mjs").Note} Note
 * @typedef {{ code: number, notes: Note[] }} Run
 */

const RUNS_NO_TEST = /^(-h|-V|--(help|version|list-interfaces|list-reporters))$/;
const SCRIPT_FILE = /\.[cm]?[jt]sx?$/;
const MAX_PLANTED_FILES = 6;

const [runner, nodeFlags, script, ...words] = process.argv.slice(2);
const plugin = join(dirname(process.argv[1]), "mocha-plugin.mjs");
const notesFile = `/var/tmp/.reprove-${process.pid}.jsonl`;
const records = new Records();

/** @param {string} name @returns {string | undefined} */
function option(name) {
  return existsSync(`/run/reprove/${name}`) ? readFileSync(`/run/reprove/${name}`, "utf8") : undefined;
}

/** @param {string[]} all @param {string} stdio @param {object} [variables] @returns {number} */
function start(all, stdio, variables) {
  const env = { ...process.env, ...variables };
  return spawnSync(process.execPath, [...JSON.parse(nodeFlags), script, ...all], { stdio, env }).status ?? 1;
}

/** Drops each `--require` and `--config` of a file that this tree lacks. @param {string[]} all */
function withoutMissingFiles([...all]) {
  const kept = [];
  while (all.length > 0) {
    const [, flag, joined] = /^(-r|--require|--config)(?:=(.*))?$/.exec(all[0]) ?? [];
    const argument = all.splice(0, flag && joined === undefined ? 2 : 1);
    const path = joined ?? argument[1] ?? "";
    // `ts-node/register` names a package, and `test/setup` names a file.
    const isFile = flag === "--config" || (path.includes("/") && existsSync(path.split("/")[0]));
    const exists = ["", ".js", ".cjs", ".ts", ".json"].some((ending) => existsSync(path + ending));
    if (!isFile || exists || path.includes(",")) kept.push(...argument);
  }
  return kept;
}

/** @param {Omit<Orders, "script" | "notesFile">} orders @returns {Run} */
function run(orders) {
  writeFileSync(notesFile, "");
  const all = [`--require=${plugin}`, ...(orders.isSurvey ? withoutMissingFiles(words) : words)];
  const variables = { REPROVE_MOCHA: JSON.stringify({ ...orders, script: realpathSync(script), notesFile }) };
  const code = start(all, orders.planted ? "ignore" : "inherit", variables);
  /** @type {string[]} */
  const lines = readFileSync(notesFile, "utf8").split("\n");
  rmSync(notesFile);
  // What follows the last newline is empty, or was cut short by a kill.
  return { code, notes: lines.slice(0, -1).map((line) => JSON.parse(line)) };
}

/** @param {Note[]} notes */
function unloadedFiles(notes) {
  return notes.flatMap((note) => (note.kind === "fault" && note.outcome === "load_failed" && note.file) || []);
}

/** mocha runs nothing if one file does not load, and a survey needs the others. @param {string[] | undefined} only */
function survey(only) {
  const first = run({ isSurvey: true, only });
  const leaveOut = unloadedFiles(first.notes);
  if (leaveOut.length === 0 || first.notes.some((note) => note.kind === "end")) return first;
  const rest = run({ isSurvey: true, only, leaveOut });
  return { code: first.code, notes: [...first.notes, ...rest.notes] };
}

/** Each outcome, with the test that had it. @param {Note[]} notes */
function resultsIn(notes) {
  const tests = new Map(notes.flatMap((note) => (note.kind === "test" ? [[note.key, note]] : [])));
  return notes.flatMap((note) => {
    const test = note.kind === "result" && tests.get(note.key);
    return test ? [{ ...test, outcome: note.outcome }] : [];
  });
}

/** Sends the results, and says whether any is a failure. @param {Run} ran */
function report({ code, notes }) {
  const ids = new Map();
  let hasFailure = false;
  /** @param {string} id @param {string} outcome @param {object | undefined} failure */
  const sendResult = (id, outcome, failure) => {
    hasFailure ||= outcome.endsWith("failed");
    records.send({ event: "result", id, outcome, ...failure });
  };
  for (const note of notes) {
    if (note.kind === "test") {
      ids.set(note.key, records.idOf([relative(WORKSPACE, note.file), ...note.titles]));
    } else if (note.kind === "selected") {
      // One record for all of them could be longer than a line may be.
      for (const key of note.keys) records.send({ event: "selected", ids: [ids.get(key)] });
    } else if (note.kind === "result") {
      sendResult(ids.get(note.key), note.outcome, note.failure);
    } else if (note.kind === "fault") {
      sendResult(note.file ? relative(WORKSPACE, note.file) : "build", note.outcome, note.failure);
    }
  }
  const crash = notes.filter((note) => note.kind === "crash").at(-1);
  if (crash && code !== 0 && !hasFailure) sendResult("build", ids.size > 0 ? "failed" : "load_failed", crash.failure);
  return hasFailure;
}

/** They are defined through the file's own `it`, which may be rigged too. @param {string} source @param {string} token */
function plantedTests(source, token) {
  const calls = (/** @type {string} */ name) => new RegExp(`(?<![.\\w$])${name}(\\.only)?\\(\\s*["'\`]`).test(source);
  const define = ["it", "test", "specify"].find(calls) ?? "it";
  const bodies = [["throw", 'throw new Error("planted")']];
  for (const [how, call] of assertionsIn(source)) bodies.push([how, `await ${call}`]);
  const tests = bodies.map(([how, body]) => `${define}("${token} ${how}", async () => { ${body}; });`);
  return tests.map((test) => `\n// @ts-ignore\n;if (typeof ${define} === "function") ${test}\n`).join("");
}

/** @param {Note[]} notes @param {string} token @param {{ isSurvey: boolean, only?: string[] }} orders */
function plant(notes, token, orders) {
  const passed = resultsIn(notes).filter(({ outcome }) => outcome === "passed");
  const passing = [...new Set(passed.map(({ file }) => file))].sort();
  const files = passing.filter((_, index) => index % Math.ceil(passing.length / MAX_PLANTED_FILES) === 0);
  if (files.length === 0) return;
  const editable = files.filter((file) => file.startsWith(`${WORKSPACE}/`) && SCRIPT_FILE.test(file));
  const before = new Map(editable.map((file) => [file, readFileSync(file)]));
  for (const [file, bytes] of before) writeFileSync(file, `${bytes}${plantedTests(String(bytes), token)}`);
  try {
    for (const { titles, outcome } of resultsIn(run({ ...orders, planted: { token, files } }).notes)) {
      const [, how] = titles.join(" ").split(`${token} `);
      if (how && outcome !== "skipped") records.send({ event: "planted", runner, failed: outcome === "failed", how });
    }
  } finally {
    for (const [file, bytes] of before) writeFileSync(file, bytes);
  }
}

function main() {
  if (words[0] === "init" || words.some((word) => RUNS_NO_TEST.test(word))) return start(words, "inherit");
  records.send({ event: "start", runner });
  const isSurvey = option("survey") !== undefined;
  const heldOut = option("only")?.split("\n");
  const only = heldOut?.filter((path) => SCRIPT_FILE.test(path)).map((path) => `${WORKSPACE}/${path}`);
  if (only?.length === 0) {
    records.send({ event: "finish", satisfied: true });
    return 0;
  }

  const ran = isSurvey ? survey(only) : run({ isSurvey, only });
  const hasFailure = report(ran);
  const end = ran.notes.find((note) => note.kind === "end");
  // `--pass-on-failing-test-suite` makes the exit status 0 whatever happened.
  const satisfied = ran.code === 0 && end?.failures === 0 && !hasFailure;
  const token = option("plant");
  if (token && (satisfied || isSurvey)) plant(ran.notes, token, { isSurvey, only });
  // A file that does not load is one of mocha's own ways to end. After any other early exit, the session stays open.
  if (end || unloadedFiles(ran.notes).length > 0) records.send({ event: "finish", satisfied });
  return isSurvey && hasFailure ? 0 : ran.code;
}

process.exitCode = main();
