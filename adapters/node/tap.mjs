// Runs node-tap with `tap-plugin.cjs` loaded, and turns the points that it noted into results.
//
// Usage: tap.mjs tap NODE_FLAGS_AS_JSON SCRIPT ARGUMENT...

import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";
import { assertionsIn } from "./assertions.mjs";
import { drive, explain, records, script, startNode, startWithPlugin, words } from "./driver.mjs";
import { WORKSPACE } from "./records.mjs";

/**
 * @typedef {import("./tap-plugin.cjs").Point} Point
 * @typedef {import("./tap-plugin.cjs").FileNote} FileNote
 * @typedef {import("./driver.mjs").Result} Result
 */

/** The flags that take the next word, from `tap --help`. */
const VALUED = `-R -r -f -s -g -t -j -M -o -d --reporter --reporter-arg --reporter-file --save --grep --timeout --files
  --jobs --before --after --coverage-map --coverage-report --coverage-exclude --branches --functions --lines --statements
  --test-regex --test-ignore --test-arg --test-env --nyc-arg --node-arg --rcfile --libtap-settings --output-file
  --output-dir --plugin --include --exclude --serial --tsconfig`.split(/\s+/);
const SELECTING = /^(-[gsOin]|--(grep|save|only|invert|changed|files)(=|$))/;
const OTHER_COMMAND = /^(help|versions?|build|report|plugin|list|repl|replay|config|debug|node-options)$/;
const RUNS_NO_TEST = /^(-h|-v|--(help|versions?|dump-config|parser-version|nyc-help|nyc-version))$/;
/** Arguments with which each of tap's assertions must fail. */
const ASSERTIONS = {
  ok: "false",
  notOk: "true",
  equal: "1, 2",
  not: "1, 1",
  same: "[1], [2]",
  notSame: "[1], [1]",
  strictSame: "[1], [2]",
  has: "{ a: 1 }, { a: 2 }",
  hasStrict: "{ a: 1 }, { a: 2 }",
  match: '"a", /b/',
  notMatch: '"a", /a/',
  type: '1, "string"',
  error: "new Error()",
  throws: "() => {}",
  rejects: "async () => {}",
};

const plugin = join(dirname(process.argv[1]), "tap-plugin.cjs");
/** Version 18 rewrote tap, with other flags and with subcommands. */
const isBefore18 = realpathSync(script).endsWith("/bin/run.js");
/** @type {Map<string, FileNote["start"]>} How tap started each file. */
const starts = new Map();

/** @param {string[]} rest */
function parse([...rest]) {
  /** @type {{ flags: string[][], operands: string[] }} */
  const parsed = { flags: [], operands: [] };
  while (rest.length > 0) {
    if (rest[0] === "--") parsed.operands.push(...rest.splice(0).slice(1));
    else if (/^-./.test(rest[0])) parsed.flags.push(rest.splice(0, VALUED.includes(rest[0]) ? 2 : 1));
    else parsed.operands.push(...rest.splice(0, 1));
  }
  if (!isBefore18 && parsed.operands[0] === "run") parsed.operands.shift();
  return parsed;
}

/** Whether an operand surely selects nothing in this tree. tap's own library expands a pattern. @param {string} operand */
function isAbsent(operand) {
  try {
    return !existsSync(operand) && createRequire(realpathSync(script))("glob").sync(operand).length === 0;
  } catch {
    return !/[*?[{(]/.test(operand);
  }
}

/** Undefined if no file is left to run. @param {import("./driver.mjs").Options} options */
function argumentsFor({ isSurvey, only }) {
  if (!isSurvey && !only) return words;
  const { flags, operands } = parse(words);
  const files = only?.map((file) => relative(".", file)) ?? operands.filter((operand) => !isAbsent(operand));
  if (files.length === 0 && operands.length > 0) return undefined;
  // Some of the tests cannot be expected to cover all of the code.
  const ours = isBefore18 ? ["--no-coverage", "--no-check-coverage"] : ["--disable-coverage", "--allow-empty-coverage"];
  return [...flags.filter(([flag]) => !(only && SELECTING.test(flag))).flat(), "--no-bail", ...ours, ...files];
}

/** @param {Point} point */
function isFailure({ ok, skip, todo }) {
  return !ok && !skip && !todo;
}

/** The innermost point that failed first. @param {Point} point @returns {Point} */
function causeOf(point) {
  const inner = point.points?.find(isFailure);
  return inner ? causeOf(inner) : point;
}

/** @param {Point} point @returns {string} */
function outcomeOf(point) {
  if (isFailure(point)) return "failed";
  if (point.skip) return "skipped";
  if (point.todo) return point.ok ? "skipped" : "expected_failure";
  const inner = point.points?.map(outcomeOf) ?? [];
  // A test that skips all that it holds has shown nothing.
  return inner.length === 0 || inner.includes("passed") ? "passed" : "skipped";
}

/** @param {string} id @param {Point} point @param {string} file @returns {Result} */
function resultOf(id, point, file) {
  const { error, more = "", line } = causeOf(point);
  const message = typeof point.skip === "string" ? point.skip : "";
  return {
    id,
    file,
    outcome: outcomeOf(point),
    failure: isFailure(point) ? explain(error ?? "", more, file, line) : { message },
  };
}

/** A subtest that is left out looks like a skipped assertion, so both count as tests. @param {Point[]} points @param {string[]} names @param {string} file @returns {Result[]} */
function testsIn(points, names, file) {
  return points.flatMap((point) => {
    if (!point.points && !point.skip && !point.todo) return [];
    const own = [...names, point.name];
    const id = records.idOf(own);
    const isUnselected = /^filter( out)?: \//.test(String(point.skip));
    return isUnselected ? [] : [resultOf(id, point, file), ...testsIn(point.points ?? [], own, file)];
  });
}

/** Assertions outside any subtest make the file a test itself. @param {FileNote} note @returns {Result[]} */
function resultsOf({ file, ok, points, errors }) {
  const path = relative(WORKSPACE, file);
  const results = testsIn(points, [path], file);
  const own = points.filter((point) => !point.points && !point.skip && !point.todo);
  if (!ok && !points.some(isFailure)) {
    const error = /^\w*Error\b.*/m.exec(errors)?.[0] ?? "The file's process failed.";
    results.push({ id: path, outcome: points.length > 0 ? "failed" : "load_failed", failure: explain(error, errors) });
  } else if (own.length > 0) {
    results.push(resultOf(path, { name: path, ok: !own.some(isFailure), points: own }, file));
  }
  return results;
}

/** @param {import("./driver.mjs").Options} options */
function run(options) {
  const all = argumentsFor(options);
  if (!all) return { code: 0, results: [], hasEnded: true };
  /** @type {{ code: number, notes: import("./tap-plugin.cjs").Note[] }} */
  const { code, notes } = startWithPlugin([`--require=${plugin}`, script, ...all], options);
  const files = notes.filter((note) => note.kind === "file");
  for (const { file, start } of files) starts.set(file, start);
  const foundNothing = files.length === 0 && notes.some(({ kind }) => kind === "no files");
  // Given no file, these flags make version 16 report on an earlier run.
  const onlyReported =
    isBefore18 && notes.length === 0 && all.some((word) => /^--(coverage-report|check-coverage)/.test(word));
  const hasEnded = foundNothing || onlyReported || notes.some(({ kind }) => kind === "end");
  return { code: options.isSurvey && foundNothing ? 0 : code, results: files.flatMap(resultsOf), hasEnded };
}

/** They go through the file's own names for tap, which may be rigged. @param {string} source @param {string} token */
function withPlantedTests(source, token) {
  const root = /([\w$]+)\s*(?:,\s*\{[^}]*\}\s*)?(?:=\s*require\(|from\s*)["']tap["'](?!\)\.)/.exec(source)?.[1];
  const called = /^(?:await )?((?:[\w$]+\.)?test)\(\s*["'`]/m.exec(source)?.[1];
  const define = called ?? (root ? `${root}.test` : '(typeof test === "function" ? test : require("tap").test)');
  const own = Object.entries(ASSERTIONS).filter(([name]) => source.includes(`.${name}(`));
  const calls = [
    ["throw", 'Promise.reject(new Error("planted"))'],
    ...own.map(([name, values]) => [`t.${name}`, `t.${name}(${values})`]),
    ...assertionsIn(source),
  ];
  const options = source.includes("runOnly") ? "{ only: true }" : "{}";
  const lines = calls.map(
    ([how, call]) => `${define}("${token} ${how}", ${options}, async (t) => { await ${call}; });`,
  );
  // The root test has assertions of its own. One that does nothing leaves only the `pass` under its title.
  for (const [name, values] of own.filter(([name]) => name !== "rejects" && source.includes(`\n${root}.${name}(`))) {
    const title = `"${token} the file's ${root}.${name}"`;
    lines.push(`${root}.${name}(${values}, ${title}); ${root}.pass(${title});`);
  }
  // No test can follow the root's end, or exceed its plan.
  const open = source.replace(/^[\w$]+\.(plan|end)\(.*\);?$/gm, "");
  return open + lines.map((line) => `\n// @ts-ignore\n;${line}\n`).join("");
}

/** Starts each file as tap did. A second run of tap itself would replace its reports. @param {string[]} files @param {string} token */
function runPlanted(files, token) {
  return files.flatMap((file) => {
    const { args, cwd, envPairs } = /** @type {FileNote["start"]} */ (starts.get(file));
    const kept = envPairs.filter((pair) => !/^(TAP_(GREP_INVERT|INVERT|ONLY)|\w+_EXTERNAL_ID_?)=/.test(pair));
    const env = Object.fromEntries(kept.map((pair) => pair.split(/=(.*)/s)));
    Object.assign(env, { TAP_GREP: token, TAP_BAIL: "0", _TAPJS_PROCESSINFO_COVERAGE_: "0" });
    const options = { cwd, env, stdio: ["ignore", "pipe", "ignore"], maxBuffer: 1 << 28 };
    const printed = String(spawnSync(args[0], args.slice(1), options).stdout);
    const points = [...printed.matchAll(new RegExp(`^(not )?ok \\d+ - ${token} (.*?)(?: # time=.*)?$`, "gm"))];
    const titles = new Set(points.map(([, , how]) => how).filter((how) => !how.includes(" # ")));
    return [...titles].map((how) => ({ how, failed: points.some(([, not, title]) => not && title === how) }));
  });
}

const runsNoTest =
  words.some((word) => RUNS_NO_TEST.test(word)) || (!isBefore18 && OTHER_COMMAND.test(parse(words).operands[0]));
process.exitCode = runsNoTest
  ? startNode([script, ...words])
  : drive({
      canRun: (path) => !/(^|\/)(fixtures|tap-snapshots)\/|\.d\.[cm]?ts$/.test(path),
      run,
      withPlantedTests,
      runPlanted,
    });
