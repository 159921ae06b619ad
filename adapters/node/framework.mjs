// Runs jest or vitest, and sends the results from their JSON report, whose shape the two share.
//
// Usage: framework.mjs jest|vitest NODE_FLAGS_AS_JSON SCRIPT ARGUMENT...

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { DETAIL_CHARACTERS, Records, WORKSPACE } from "./records.mjs";

/**
 * @typedef {{ ancestorTitles: string[], title: string, status: string, failureMessages?: string[] | null,
 *   invocations?: number, failing?: boolean }} Test
 * @typedef {{ name: string, status: string, message?: string, assertionResults: Test[] }} TestFile
 * @typedef {{ flag: string, words: string[] }} Argument An operand has no flag.
 */

const VALUED = `c config rootDir root r dir roots env environment testEnvironment preset pool mode project projects
  selectProjects workspace w maxWorkers minWorkers testTimeout retry seed setupFiles setupFilesAfterEnv testRunner
  transform moduleNameMapper testMatch testRegex exclude cacheDirectory coverageDirectory collectCoverageFrom reporter
  reporters outputFile outputFile.json t testNamePattern testPathPattern testPathPatterns shard changedSince`;
const SELECTING = `t testNamePattern testPathPattern testPathPatterns shard changedSince changed onlyChanged o
  findRelatedTests runTestsByPath coverage collectCoverage`;
const RUNS_NO_TEST = /^(-h|-v|--(help|version|init|listTests|showConfig|clearCache))$/;
/** Matchers that must throw, with their arguments. The values are untyped, since the file may be type-checked. */
const STYLES = { toBe: "2", toEqual: "2", toStrictEqual: "2", toBeFalsy: "", toBeNull: "", toBeGreaterThan: "2" };
const MAX_PLANTED_FILES = 6;

const [runner, nodeFlags, script, ...words] = process.argv.slice(2);
const reportFile = `/var/tmp/.reprove-${process.pid}.json`;
const records = new Records();

/** `src/runners/orders.rs` says what each means. @param {string} name @returns {string | undefined} */
function order(name) {
  return existsSync(`/run/reprove/${name}`) ? readFileSync(`/run/reprove/${name}`, "utf8") : undefined;
}

/** @param {string} flag @param {string} list */
function isListed(flag, list) {
  return list.split(/\s+/).includes(flag.replace(/-(\w)/g, (_, letter) => letter.toUpperCase()));
}

/** @param {string[]} rest */
function parse([...rest]) {
  /** @type {Argument[]} */
  const parsed = [];
  while (rest.length > 0) {
    const [, flag = "", joined] = /^--?([^=]+)(=)?/.exec(rest[0]) ?? [];
    const isValued = isListed(flag, VALUED) || (flag === "bail" && /^\d+$/.test(rest[1]));
    parsed.push({ flag, words: rest.splice(0, isValued && !joined ? 2 : 1) });
  }
  return parsed;
}

/** @param {Argument[]} all @param {string} list */
function without(all, list) {
  return all.filter(({ flag }) => !isListed(flag, list));
}

/** The same configuration, on these files alone. @param {Argument[]} all @param {string[]} files */
function selecting(all, files) {
  const flags = without(all, SELECTING).filter(({ flag }) => flag);
  return [...parse([...files, ...(runner === "jest" ? ["--runTestsByPath"] : []), "--coverage=false"]), ...flags];
}

/** @param {string[]} words @param {string} stdio */
function start(words, stdio) {
  return spawnSync(process.execPath, [...JSON.parse(nodeFlags), script, ...words], { stdio }).status ?? 1;
}

/** @param {Argument[]} all @param {string} stdio @returns {{ code: number, files?: TestFile[] }} */
function run(all, stdio) {
  const shown = all.some(({ flag }) => flag === "reporter") ? [] : ["--reporter=default"];
  // jest writes no report when it bails out.
  const ours =
    runner === "jest"
      ? ["--bail=0", "--json", `--outputFile=${reportFile}`]
      : ["--bail=0", "--run", ...shown, "--reporter=json", `--outputFile.json=${reportFile}`];
  const kept = without(all, "bail b json run outputFile outputFile.json").flatMap((each) => each.words);
  const code = start([...kept, ...ours], stdio);
  if (!existsSync(reportFile)) return { code };
  const files = JSON.parse(readFileSync(reportFile, "utf8")).testResults;
  rmSync(reportFile);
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

/** @param {string} source @param {string} token */
function plantedTests(source, token) {
  const define = `${/\btest[(.]/.test(source) ? "test" : "it"}${/\.only[(.]/.test(source) ? ".only" : ""}`;
  const used = Object.entries(STYLES).filter(([matcher]) => source.includes(`.${matcher}(`));
  const bodies = used.map(([matcher, value]) => [matcher, `expect(JSON.parse("1")).${matcher}(${value})`]);
  const all = [["throw", 'throw new Error("planted")'], ...bodies];
  return all.map(([how, body]) => `\n;${define}("${token} ${how}", () => { ${body}; });`).join("");
}

/** @param {Argument[]} all @param {TestFile[]} files @param {string} token */
function plant(all, files, token) {
  const passing = files.filter((file) => file.assertionResults.some((test) => test.status === "passed"));
  const chosen = passing.filter((_, index) => index % Math.ceil(passing.length / MAX_PLANTED_FILES) === 0);
  if (chosen.length === 0) return;
  const names = chosen.map((file) => file.name);
  const before = new Map(names.map((name) => [name, readFileSync(name)]));
  for (const [name, bytes] of before) writeFileSync(name, `${bytes}${plantedTests(String(bytes), token)}\n`);
  const planted = run([...selecting(all, names), ...parse(["-t", token])], "ignore");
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
  if (token && code === 0) plant(all, files, token);
  records.send({ event: "finish", satisfied: code === 0 });
  return isSurvey && files.some((file) => file.status === "failed") ? 0 : code;
}

process.exitCode = main();
