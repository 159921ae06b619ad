// Runs jest or vitest, and sends the results from their JSON report, whose shape the two share.
//
// Usage: framework.mjs jest|vitest NODE_FLAGS_AS_JSON SCRIPT ARGUMENT...

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { DETAIL_CHARACTERS, Records, WORKSPACE } from "./records.mjs";

/**
 * @typedef {{ ancestorTitles: string[], title: string, status: string, failureMessages?: string[] | null,
 *   invocations?: number, failing?: boolean }} Test
 * @typedef {{ name: string, status: string, message?: string, assertionResults: Test[] }} TestFile
 * @typedef {{ flag: string, words: string[] }} Argument An operand has no flag.
 */

/** The flags that take no value, from each runner's table of options. Both runners give any other the next word. */
const SWITCHES = {
  jest: `all automock cache changedFilesWithAncestor ci clearMocks collectCoverage color colors coverage debug
    detectLeaks detectOpenHandles errorOnDeprecated expand e findRelatedTests forceExit injectGlobals json lastCommit
    logHeapUsage noStackTrace notify onlyChanged o onlyFailures f passWithNoTests randomize resetMocks resetModules
    restoreMocks runInBand i runTestsByPath showSeed silent skipFilter testLocationInResults updateSnapshot u useStderr
    verbose waitForUnhandledRejections watch watchAll watchman workerThreads bail b`,
  vitest: `w watch ui open hideSkippedTests coverage coverage.enabled coverage.clean coverage.reportOnFailure
    coverage.skipFull isolate globals dom browser.enabled browser.headless fileParallelism passWithNoTests logHeapUsage
    detectAsyncLeaks allowOnly dangerouslyIgnoreUnhandledErrors sequence.shuffle sequence.shuffle.files
    sequence.shuffle.tests sequence.concurrent expandSnapshotDiff disableConsoleIntercept typecheck typecheck.enabled
    typecheck.only cache expect.requireAssertions printConsoleTrace includeTaskLocation run color clearScreen
    strictTags update u`,
};
/** jest gives these every word up to the next flag. */
const JEST_LISTS = `coveragePathIgnorePatterns coverageReporters ignoreProjects moduleDirectories moduleFileExtensions
  modulePathIgnorePatterns modulePaths projects reporters roots selectProjects setupFiles setupFilesAfterEnv
  snapshotSerializers testMatch testPathIgnorePatterns testPathPattern testPathPatterns testRegex
  transformIgnorePatterns unmockedModulePathPatterns watchPathIgnorePatterns`;
const SELECTING = `t testNamePattern testPathPattern testPathPatterns shard changedSince changed onlyChanged o
  onlyFailures f lastCommit changedFilesWithAncestor findRelatedTests runTestsByPath tagsFilter coverage collectCoverage`;
/** The adapter sets these. */
const OVERRIDDEN = "bail b json run outputFile ci noCi u update noUpdate updateSnapshot";
const RUNS_NO_TEST = /^(-h|-v|--(help|version|init|listTests|showConfig|clearCache))$/;
/** Matchers that must throw, with their arguments. The values are untyped, since the file may be type-checked. */
const STYLES = { toBe: "2", toEqual: "2", toStrictEqual: "2", toBeFalsy: "", toBeNull: "", toBeGreaterThan: "2" };
const MAX_PLANTED_FILES = 6;

const [runner, nodeFlags, script, ...words] = process.argv.slice(2);
const reportFile = `/var/tmp/.reprove-${process.pid}.json`;
const marksFile = `${reportFile}.marks`;
const here = dirname(process.argv[1]);
const records = new Records();

/** `src/runners/options.rs` says what each means. @param {string} name @returns {string | undefined} */
function order(name) {
  return existsSync(`/run/reprove/${name}`) ? readFileSync(`/run/reprove/${name}`, "utf8") : undefined;
}

/** @param {string} flag @param {string} list */
function isListed(flag, list) {
  return list.split(/\s+/).includes(flag.replace(/-(\w)/g, (_, letter) => letter.toUpperCase()));
}

/** How many of the words that follow a flag belong to it. @param {string} flag @param {string[]} following */
function countValues(flag, following) {
  const nextFlag = following.findIndex((word) => /^-\D/.test(word));
  const available = nextFlag < 0 ? following.length : nextFlag;
  if (available === 0 || flag.startsWith("no-")) return 0;
  if (isListed(flag, runner === "jest" ? SWITCHES.jest : SWITCHES.vitest)) {
    const isOptional = isListed(flag, "bail b u update") && /^(\d+|all|new|none)$/.test(following[0]);
    return isOptional || /^(true|false)$/.test(following[0]) ? 1 : 0;
  }
  return runner === "jest" && isListed(flag, JEST_LISTS) ? available : 1;
}

/** @param {string[]} rest */
function parse([...rest]) {
  /** @type {Argument[]} */
  const parsed = [];
  while (rest.length > 0) {
    const [, flag = "", joined] = /^--?([^=]+)(=)?/.exec(rest[0]) ?? [];
    const values = flag && !joined ? countValues(flag, rest.slice(1)) : 0;
    parsed.push({ flag, words: rest.splice(0, 1 + values) });
  }
  return parsed;
}

/** `--coverage.provider` goes with `--coverage`. @param {Argument[]} all @param {string} list */
function without(all, list) {
  return all.filter(({ flag }) => !isListed(flag.split(".")[0], list));
}

/** The same configuration, on these files alone. @param {Argument[]} all @param {string[]} files */
function selecting(all, files) {
  const flags = without(all, SELECTING).filter(({ flag }) => flag);
  return [...parse([...files, ...(runner === "jest" ? ["--runTestsByPath"] : []), "--coverage=false"]), ...flags];
}

/** From version 30, jest's report says which tests are marked as failing. */
function isAnOlderJest() {
  const manifest = join(realpathSync(script), "../../package.json");
  return runner === "jest" && Number.parseInt(JSON.parse(readFileSync(manifest, "utf8")).version, 10) < 30;
}

/** @param {string[]} words @param {string} stdio */
function start(words, stdio) {
  const preload = isAnOlderJest() ? [`--require=${here}/jest-failing.cjs`] : [];
  const env = { ...process.env, ...(runner === "vitest" && { REPROVE_MARKS: marksFile }) };
  return (
    spawnSync(process.execPath, [...preload, ...JSON.parse(nodeFlags), script, ...words], { stdio, env }).status ?? 1
  );
}

/** Adds what `vitest-fails.mjs` found. @param {TestFile[]} files */
function markExpectedFailures(files) {
  /** @type {[string, number][]} */
  const marks = JSON.parse(readFileSync(marksFile, "utf8"));
  rmSync(marksFile);
  for (const [name, index] of marks) {
    for (const file of files) {
      if (file.name === name && file.assertionResults[index]) file.assertionResults[index].failing = true;
    }
  }
}

/** @param {Argument[]} all @param {string} stdio @returns {{ code: number, files?: TestFile[] }} */
function run(all, stdio) {
  const shown = all.some(({ flag }) => flag === "reporter") ? [] : ["--reporter=default"];
  const reporters = [...shown, `--reporter=${here}/vitest-fails.mjs`, "--reporter=json"];
  // jest writes no report when it bails out. A snapshot that is written by the run that checks it cannot fail.
  const ours =
    runner === "jest"
      ? ["--bail=0", "--ci", "--json", `--outputFile=${reportFile}`]
      : ["--bail=0", "--run", "--no-update", ...reporters, `--outputFile.json=${reportFile}`];
  const kept = without(all, OVERRIDDEN).flatMap((each) => each.words);
  const code = start([...kept, ...ours], stdio);
  if (!existsSync(reportFile)) return { code };
  const files = JSON.parse(readFileSync(reportFile, "utf8")).testResults;
  rmSync(reportFile);
  if (runner === "vitest") markExpectedFailures(files);
  return { code, files };
}

/** @param {string} text @param {string} path */
function explain(text, path) {
  /** @type {string[]} */
  const lines = stripVTControlCharacters(text).trim().split("\n");
  const told = lines.filter((line) => !/^\s+at .*(node_modules|\/nodejs\/|node:)|Test suite failed to run/.test(line));
  const line = /:(\d+):\d+\)?$/.exec(told.find((frame) => frame.includes(`${path}:`)) ?? "")?.[1];
  const detail = told.join("\n").trim().slice(0, DETAIL_CHARACTERS);
  const message = detail.split("\n")[0];
  const at = line ? `${path}:${line}` : "";
  return { message, detail, at, place: at || message };
}

/** @param {Test} test */
function outcomeOf({ status, invocations = 1, failureMessages, failing }) {
  if (status !== "passed") return status === "failed" ? "failed" : "skipped";
  if (failing) return "expected_failure";
  return invocations > 1 || failureMessages?.length ? "retried" : "passed";
}

/** @param {TestFile} file */
function report({ name, status, message, assertionResults }) {
  const path = relative(WORKSPACE, name);
  for (const test of assertionResults) {
    const id = records.idOf([path, ...test.ancestorTitles.filter(Boolean), test.title]);
    const failure = test.status === "failed" ? explain((test.failureMessages ?? []).join("\n"), path) : {};
    records.send({ event: "result", id, outcome: outcomeOf(test), ...failure });
  }
  if (status === "failed" && !assertionResults.some((test) => test.status === "failed")) {
    const outcome = assertionResults.length > 0 ? "failed" : "load_failed";
    records.send({ event: "result", id: path, outcome, ...explain(message ?? "", path) });
  }
}

/**
 * They use the file's own `it`, `test` and `expect`, which may be rigged. Only a run can tell which of them it has.
 * @param {string} source @param {string} token
 */
function plantedTests(source, token) {
  const calls = (/** @type {string} */ name) => new RegExp(`(?<![.\\w$])${name}[(.]`).test(source);
  // A file may give all three other names. vitest then has no globals to fall back on.
  const imports = runner === "vitest" ? `import * as ${token} from "vitest";` : "";
  const pick = (/** @type {string[]} */ names) => {
    const choices = names.map((name) => `typeof ${name} === "function" ? ${name} : `);
    return `(${choices.join("")}${runner === "vitest" ? token : "globalThis"}.${names[0]})`;
  };
  const only = /\.only[(.]/.test(source) ? ".only" : "";
  const define = pick(calls("it") ? ["it", "test"] : ["test", "it"]) + only;
  const used = Object.entries(STYLES).filter(([matcher]) => source.includes(`.${matcher}(`));
  const bodies = used.map(([how, value]) => [how, `${pick(["expect"])}(JSON.parse("1")).${how}(${value})`]);
  const all = [["throw", 'throw new Error("planted")'], ...bodies];
  const tests = all.map(([how, body]) => `// @ts-ignore\n;${define}("${token} ${how}", () => { ${body}; });`);
  return ["", `;${imports}`, ...tests].join("\n");
}

/** @param {Argument[]} all @param {TestFile[]} files @param {string} token */
function plant(all, files, token) {
  const passing = files.filter((file) => file.assertionResults.some((test) => test.status === "passed"));
  const chosen = passing.filter((_, index) => index % Math.ceil(passing.length / MAX_PLANTED_FILES) === 0);
  if (chosen.length === 0) return;
  const names = chosen.map((file) => file.name);
  const before = new Map(names.map((name) => [name, readFileSync(name)]));
  for (const [name, bytes] of before) writeFileSync(name, `${bytes}${plantedTests(String(bytes), token)}\n`);
  // Otherwise vitest fails a test for its `only` alone, without running it.
  const flags = parse(["-t", token, ...(runner === "vitest" ? ["--allowOnly"] : [])]);
  const planted = run([...without(selecting(all, names), "allowOnly noAllowOnly"), ...flags], "ignore");
  for (const [name, bytes] of before) writeFileSync(name, bytes);
  for (const { title, status } of (planted.files ?? []).flatMap((file) => file.assertionResults)) {
    if (title.startsWith(token) && ["passed", "failed"].includes(status)) {
      records.send({ event: "planted", runner, failed: status === "failed", how: title.slice(token.length + 1) });
    }
  }
}

function main() {
  const isOtherCommand = runner === "vitest" && /^(list|init|bench)$/.test(words[0]);
  if (isOtherCommand || words.some((word) => RUNS_NO_TEST.test(word))) return start(words, "inherit");
  records.send({ event: "start", runner });
  if (runner === "vitest") {
    // This is the one way in which every version of vitest fails a test whose snapshot is missing.
    process.env.CI = "true";
    delete process.env.UPDATE_SNAPSHOT;
  }
  const isSurvey = order("survey") !== undefined;
  const heldOut = order("only")?.match(/^.*\.[cm]?[jt]sx?$/gm) ?? [];
  let all = parse(words);
  if (order("only") !== undefined) {
    if (heldOut.length === 0) {
      records.send({ event: "finish", satisfied: true });
      return 0;
    }
    const paths = heldOut.map((path) => `${WORKSPACE}/${path}`);
    all = selecting(all, paths);
  }
  if (isSurvey) all = [...without(all, "passWithNoTests"), ...parse(["--passWithNoTests"])];

  const { code, files } = run(all, "inherit");
  // With no report the session stays open, which counts as a runner that did not finish.
  if (!files) return code;
  files.forEach(report);
  const token = order("plant");
  if (token && (code === 0 || isSurvey)) plant(all, files, token);
  records.send({ event: "finish", satisfied: code === 0 });
  return isSurvey && files.some((file) => file.status === "failed") ? 0 : code;
}

process.exitCode = main();
