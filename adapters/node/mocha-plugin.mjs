// Watches mocha from the inside, and leaves notes for `mocha.mjs`. mocha loads it with `--require`, in each worker too.
//
// It is not a reporter, because mocha takes only one, and tells it nothing of a file that did not load. It changes
// options after mocha has merged them, because no flag can take back a `spec` or a `grep` from a settings file.

import console from "node:console";
import { existsSync, openSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { relative, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath } from "node:url";
import { inspect, stripVTControlCharacters } from "node:util";
import { DETAIL_CHARACTERS, WORKSPACE } from "./records.mjs";

/**
 * @typedef {object} Orders
 * @property {string} script The real path of the script that starts mocha.
 * @property {string} notesFile
 * @property {boolean} isSurvey
 * @property {string[]} [only] The files to run, in place of the selection.
 * @property {string[]} [leaveOut] Files that are known not to load.
 * @property {{ token: string, files: string[] }} [planted] Run only the tests that were planted in these files.
 *
 * @typedef {{ message: string, detail: string, at: string, place: string }} Failure
 * @typedef {{ kind: "test", key: string, file: string, titles: string[] }
 *   | { kind: "selected", keys: string[] }
 *   | { kind: "result", key: string, outcome: string, failure?: Partial<Failure> }
 *   | { kind: "fault", file?: string, outcome: string, failure: Failure }
 *   | { kind: "crash", failure: Failure }
 *   | { kind: "end", failures: number }} Note A fault is a failure outside a test. A crash may have been handled.
 */

/** @type {Orders} */
const orders = JSON.parse(process.env.REPROVE_MOCHA ?? "");
const notes = openSync(orders.notesFile, "a");
const exported = createRequire(orders.script)("..");
const Mocha = exported.default ?? exported;
/** Before release 6, the command makes its instance with no options, and finds the files itself. */
const isOld = !Mocha.Suite.prototype.filterOnly;
// Tests may stub these, or change the working folder.
const { stringify } = JSON;
const startFolder = process.cwd();
/** @type {Map<object, string>} */
const keys = new Map();

/** @param {Note} fields */
function note(fields) {
  writeSync(notes, `${stringify(fields)}\n`);
}

/** @param {any} error @param {string} [file] @returns {Failure} */
function explain(error, file) {
  const text = typeof error?.message === "string" ? `${error.name ?? "Error"}: ${error.message}` : inspect(error);
  const whole = stripVTControlCharacters(text).trim().slice(0, DETAIL_CHARACTERS);
  /** @type {string} */
  const stack = stripVTControlCharacters(String(error?.stack ?? ""));
  // mocha makes the paths of a stack relative. A syntax error has its place on the first line.
  const frames = [...stack.matchAll(/^(?:\s+at (?:.*? \(|async )?)?([^\n()]+?):(\d+)(?::\d+\)?)?$/gm)]
    .map(([, path, line]) => [path.startsWith("file:///") ? fileURLToPath(path) : resolve(startFolder, path), line])
    .filter(([path]) => path.startsWith(`${WORKSPACE}/`) && !path.includes("/node_modules/") && existsSync(path));
  const frame = frames.find(([path]) => path === file) ?? frames[0];
  const at = frame ? `${relative(WORKSPACE, frame[0])}:${frame[1]}` : "";
  const message = whole.split("\n")[0];
  const told = stack.split("\n").filter((line) => /^\s+at (?!.*(node_modules|node:|\/reprove\/))/.test(line));
  const detail = [whole, ...told].join("\n").slice(0, DETAIL_CHARACTERS);
  return { message, detail, at, place: at ? `${error.name} ${at}` : message };
}

/** @param {any} runnable @returns {string | undefined} */
function fileOf(runnable) {
  return runnable && (runnable.file ? resolve(startFolder, runnable.file) : fileOf(runnable.parent));
}

/** @param {any} runnable @returns {string[]} */
function titlesOf(runnable) {
  return runnable ? [...titlesOf(runnable.parent), runnable.title].filter(Boolean) : [];
}

/** Introduces a test when it is first seen. mocha retries a copy of a test. @param {any} attempt */
function keyOf(attempt) {
  const test = attempt.retriedTest?.() ?? attempt;
  let key = keys.get(test);
  if (!key) {
    key = `${process.pid}-${keys.size}`;
    keys.set(test, key);
    note({ kind: "test", key, file: fileOf(test) ?? startFolder, titles: titlesOf(test) });
  }
  return key;
}

/** @param {any} suite @returns {any[]} */
function testsIn(suite) {
  return [...suite.tests, ...suite.suites.flatMap(testsIn)];
}

/** @param {any} runnable @param {unknown} error */
function noteFailure(runnable, error) {
  const isEachHook = /^"(before|after) each"/.test(runnable.title);
  const test = runnable.type === "test" ? runnable : isEachHook && runnable.ctx?.currentTest;
  const file = fileOf(test || runnable);
  const failure = explain(error, file);
  // A planted test that a hook failed has shown nothing.
  if (test && (test === runnable || !orders.planted)) {
    note({ kind: "result", key: keyOf(test), outcome: "failed", failure });
  } else {
    note({ kind: "fault", file, outcome: "failed", failure });
  }
}

/** @param {any} runner @param {any} options */
function watchRunner(runner, { grep, invert, dryRun }) {
  const root = runner.suite;
  const matches = (/** @type {any} */ test) => !grep || test.fullTitle().search(grep) >= 0 !== Boolean(invert);
  /** @param {any} test @param {string} outcome @param {string} [message] */
  const noteResult = (test, outcome, message) => {
    const wasRetried = test.currentRetry() > 0;
    note({ kind: "result", key: keyOf(test), outcome: wasRetried ? "retried" : outcome, failure: { message } });
  };
  // Every test is introduced before any is filtered out, so that a repeated title keeps its number.
  const introduce = () => testsIn(root).filter(keyOf);
  let defined = introduce();
  const { filterOnly } = root;
  root.filterOnly = () => {
    defined = introduce();
    return orders.planted ? true : filterOnly.call(root);
  };
  runner.on("start", () => {
    const kept = new Set(introduce());
    for (const test of defined.filter((each) => !kept.has(each) && matches(each))) {
      noteResult(test, "skipped", "another test is marked .only");
    }
    note({ kind: "selected", keys: [...kept].filter(matches).map(keyOf) });
  });
  runner.on("pass", (/** @type {any} */ test) =>
    dryRun ? noteResult(test, "skipped", "--dry-run runs no test") : noteResult(test, "passed"),
  );
  runner.on("pending", (/** @type {any} */ test) => noteResult(test, "skipped"));
  runner.on("fail", noteFailure);
}

/** mocha has yet to look for its files, and will read these very arrays. @param {any} options */
function chooseFiles({ spec, ignore = [], file = [], parallel }) {
  // In one process, any file can set up or rig the others, so the planted tests run with all of them loaded.
  const chosen = (parallel && orders.planted?.files) || orders.only;
  if (chosen) {
    spec.splice(0, spec.length, ...chosen);
    ignore.length = 0;
  }
  if (orders.isSurvey) {
    file.splice(0, file.length, ...file.filter((/** @type {string} */ path) => canLoad(resolve(path))));
    // mocha exits if it finds no file, so it is given one, which `dropFiles` takes away.
    spec.push(orders.notesFile);
  }
}

/** @param {string} path */
function canLoad(path) {
  try {
    return Boolean(createRequire(path).resolve(path));
  } catch {
    return false;
  }
}

/** @param {any} mocha */
function dropFiles(mocha) {
  const dropped = [orders.notesFile, ...(orders.leaveOut ?? [])];
  mocha.files = mocha.files.filter((/** @type {string} */ file) => !dropped.includes(file));
}

/** Loads one file at a time, to know which one fails. A survey goes on, to find them all. @param {any} mocha */
function watchLoading(mocha) {
  const { loadFiles, loadFilesAsync } = mocha;
  /** @type {unknown[]} */
  const errors = [];
  /** @param {unknown} error */
  const noteError = (error) => {
    const [file] = mocha.files;
    note({ kind: "fault", file, outcome: "load_failed", failure: explain(error, file) });
    errors.push(error);
  };
  function* eachFile() {
    dropFiles(mocha);
    const { files } = mocha;
    for (const file of files) {
      mocha.files = [file];
      if (errors.length === 0 || orders.isSurvey) yield;
    }
    mocha.files = files;
    if (errors.length > 0) throw errors[0];
  }
  if (loadFilesAsync) {
    mocha.loadFilesAsync = async (/** @type {unknown[]} */ ...rest) => {
      for (const _ of eachFile()) await loadFilesAsync.apply(mocha, rest).catch(noteError);
    };
    return;
  }
  mocha.loadFiles = () => {
    for (const _ of eachFile()) {
      try {
        loadFiles.call(mocha);
      } catch (error) {
        noteError(error);
      }
    }
  };
}

/** Some releases exit 0 when one of these throws. @param {any} mocha */
function watchGlobalFixtures(mocha) {
  for (const name of ["runGlobalSetup", "runGlobalTeardown"]) {
    const run = mocha[name];
    mocha[name] = (/** @type {unknown[]} */ ...rest) =>
      run.apply(mocha, rest).catch((/** @type {unknown} */ error) => {
        note({ kind: "fault", outcome: "failed", failure: explain(error) });
        throw error;
      });
  }
}

/** @param {any} mocha @param {string} token */
function selectPlanted(mocha, token) {
  mocha.options.grep = new RegExp(token);
  // The project's reporter may write a file, which must go on showing the real tests.
  if (!mocha.options.isWorker) mocha.reporter(class {});
  // The `exports` interface has no function that the added source could call.
  if (!testsIn(mocha.suite).some((test) => test.title.startsWith(token))) {
    mocha.suite.addTest(new Mocha.Test(`${token} throw`, () => Promise.reject(new Error("planted"))));
  }
}

/** @param {any} mocha */
function watchRun(mocha) {
  const { run, options } = mocha;
  mocha.run = (/** @type {((failures: number) => void) | undefined} */ done) => {
    if (isOld && orders.only) mocha.files = orders.only;
    dropFiles(mocha);
    if (orders.only || orders.planted) Object.assign(options, { grep: undefined, fgrep: undefined, invert: false });
    if (orders.isSurvey || orders.planted) options.failZero = false;
    if (orders.planted) selectPlanted(mocha, orders.planted.token);
    // Older releases begin before `run` returns. With `--parallel`, only the workers have a runner of this class.
    const { run: begin } = Mocha.Runner.prototype;
    Mocha.Runner.prototype.run = function (/** @type {unknown[]} */ ...rest) {
      if (this.suite === mocha.suite) {
        Mocha.Runner.prototype.run = begin;
        watchRunner(this, options);
      }
      return begin.apply(this, rest);
    };
    return run.call(mocha, (/** @type {number} */ failures) => {
      if (!options.isWorker) note({ kind: "end", failures });
      done?.(failures);
    });
  };
}

// mocha prints the error of a later `--require`, or of a reporter that it cannot load, and exits.
const printError = console.error;
const printAndNote = (/** @type {unknown[]} */ ...values) => {
  const error = values.find((value) => value instanceof Error);
  if (error && !hasStarted) note({ kind: "crash", failure: explain(error) });
  printError(...values);
};
let hasStarted = false;
console.error = printAndNote;
process.on("uncaughtExceptionMonitor", (/** @type {unknown} */ error) =>
  note({ kind: "crash", failure: explain(error) }),
);

// The constructor calls `ui`. A worker makes one instance for each file. Any other later instance is a test's own.
const { ui } = Mocha.prototype;
Mocha.prototype.ui = function (/** @type {unknown[]} */ ...rest) {
  const isCommands = this.options.isWorker || (!hasStarted && (isOld || this.options.spec));
  if (isCommands && !Object.hasOwn(this, "run")) {
    hasStarted = true;
    if (console.error === printAndNote) console.error = printError;
    if (!this.options.isWorker && !isOld) chooseFiles(this.options);
    watchLoading(this);
    watchGlobalFixtures(this);
    watchRun(this);
  }
  return ui.apply(this, rest);
};

// A flag, a settings file and a suite all turn fail-fast on through this method.
if (orders.isSurvey || orders.planted) {
  const { bail } = Mocha.Suite.prototype;
  Mocha.Suite.prototype.bail = function (/** @type {unknown[]} */ ...values) {
    return bail.apply(this, values.length > 0 ? [false] : []);
  };
}
