// Runs ava through `ava-plugin.mjs`, and turns the events that it noted into results.
//
// Usage: ava.mjs ava NODE_FLAGS_AS_JSON SCRIPT ARGUMENT...

import { dirname, join, relative } from "node:path";
import { assertionsIn } from "./assertions.mjs";
import { drive, explain, script, startNode, startWithPlugin, words } from "./driver.mjs";
import { WORKSPACE } from "./records.mjs";

/**
 * @typedef {import("./ava-plugin.mjs").Note} Note
 * @typedef {import("./driver.mjs").Result} Result
 */

/** ava takes these for helpers. */
const HELPER = /(^|\/)_(?!_)|(^|\/)(__)?(helper|fixture)s?(__)?\/|\.d\.[cm]?ts$/;
/** Arguments with which each of ava's assertions must fail. */
const ASSERTIONS = {
  assert: "false",
  true: "false",
  false: "true",
  truthy: "0",
  falsy: "1",
  is: "1, 2",
  not: "1, 1",
  deepEqual: "[1], [2]",
  notDeepEqual: "[1], [1]",
  like: "{ a: 1 }, { a: 2 }",
  regex: '"a", /b/',
  notRegex: '"a", /a/',
  throws: "() => {}",
  throwsAsync: "async () => {}",
  notThrows: "() => { throw new Error(); }",
  fail: "",
};
/** @type {Record<string, string>} The events that are failures outside a test, with words for those that have no error. */
const FAULTS = {
  "hook-failed": "A hook failed.",
  "internal-error": "ava itself failed.",
  "missing-ava-import": "The file does not import ava.",
  "shared-worker-error": "A shared worker failed.",
  "uncaught-exception": "An exception was not caught.",
  "unhandled-rejection": "A rejection was not handled.",
};

const command = [join(dirname(process.argv[1]), "ava-plugin.mjs"), script, ...words];

/** @param {string | undefined} file @param {Note[]} notes Those about this file. @param {Note[]} all @returns {Result[]} */
function resultsOf(file, notes, all) {
  const path = file ? relative(WORKSPACE, file) : "build";
  const titlesOf = (/** @type {string} */ type) => notes.flatMap((note) => (note.type === type && note.title) || []);
  const selected = titlesOf("selected-test");
  const owed = new Set(selected);
  /** @type {Result[]} */
  const results = [];
  /** @param {string | undefined} title @param {string} outcome @param {Result["failure"]} [failure] */
  const add = (title, outcome, failure) => {
    owed.delete(title ?? "");
    results.push({ id: title ? `${path}::${title}` : path, file, outcome, failure });
  };
  for (const { type, title, skip, todo, knownFailing, thrown } of notes) {
    const failure = () => explain(thrown?.error ?? FAULTS[type], thrown?.more ?? "", file, thrown?.line);
    if (type === "selected-test" && (skip || todo)) add(title, "skipped");
    else if (type === "test-passed") add(title, knownFailing ? "expected_failure" : "passed");
    else if (type === "test-failed") add(title, "failed", failure());
    else if (type in FAULTS) {
      // ava names a hook that runs around each test after that test.
      const test = selected.filter((each) => title?.endsWith(` for ${each}`)).sort((a, b) => b.length - a.length)[0];
      add(test, selected.length > 0 ? "failed" : "load_failed", failure());
    }
  }
  const hasTimedOut = all.some(({ type }) => type === "timeout");
  if (hasTimedOut && owed.size > 0) add(undefined, "failed", explain("Error: Timed out while running tests", ""));
  for (const title of owed) add(title, "not_run");
  if (selected.length > 0 && !all.some((note) => note.isFiltered)) {
    const chosen = new Set(selected);
    for (const title of titlesOf("declared-test")) {
      if (!chosen.has(title)) add(title, "skipped", { message: "another test is marked .only" });
    }
  }
  return results;
}

/** @param {import("./driver.mjs").Options} options */
function run(options) {
  /** @type {{ code: number, notes: Note[] }} */
  const { code, notes } = startWithPlugin(command, options);
  /** @type {Map<string | undefined, Note[]>} */
  const byFile = new Map(notes.map((note) => [note.testFile, []]));
  for (const note of notes) byFile.get(note.testFile)?.push(note);
  const ofTheRun = byFile.get(undefined) ?? [];
  const results = [...byFile].flatMap(([file, own]) => resultsOf(file, own, ofTheRun));
  const has = (/** @type {string} */ wanted) => notes.some(({ type }) => type === wanted);
  const matchedNothing = has("done") && results.length === 0 && !has("worker-failed") && !has("timeout");
  return {
    code: options.isSurvey && matchedNothing ? 0 : code,
    results,
    hasEnded: has("done") && !has("process-exit"),
  };
}

/** They are defined through the file's own `test`, which may be rigged. @param {string} source @param {string} token */
function withPlantedTests(source, token) {
  const called = /^(test|it)(?:\.\w+)*\(/m.exec(source)?.[1];
  const imported = /([\w$]+)\s*(?:,\s*\{[^}]*\}\s*)?(?:=\s*require\(|from\s*)["']ava["']/.exec(source)?.[1];
  const own = Object.entries(ASSERTIONS).filter(([name]) => source.includes(`.${name}(`));
  const calls = [
    ["throw", 'Promise.reject(new Error("planted"))'],
    ...own.map(([name, values]) => [`t.${name}`, `t.${name}(${values})`]),
    ...assertionsIn(source),
  ];
  // Without the `pass`, ava would fail a test whose assertion does nothing, for having none.
  const tests = calls.map(
    ([how, call]) =>
      `\n// @ts-ignore\n;${called ?? imported ?? "test"}("${token} ${how}", async (t) => { t.pass(); await ${call}; });\n`,
  );
  return source + tests.join("");
}

/** @param {string[]} only @param {string} token */
function runPlanted(only, token) {
  /** @type {Note[]} */
  const notes = startWithPlugin(command, { only, token }, "ignore").notes;
  return notes.flatMap(({ type, title }) =>
    /^test-(passed|failed)$/.test(type) && title?.startsWith(token)
      ? [{ how: title.slice(token.length + 1), failed: type === "test-failed" }]
      : [],
  );
}

const runsNoTest = words[0] === "reset-cache" || words.includes("--help") || words.includes("--version");
process.exitCode = runsNoTest
  ? startNode([script, ...words])
  : drive({ canRun: (path) => !HELPER.test(path), run, withPlantedTests, runPlanted });
