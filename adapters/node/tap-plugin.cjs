// Notes what tap's own parser reads from each test file's process, for `tap.mjs`. It is preloaded into the runner.
//
// tap's reporters and classes differ between versions, but each version pipes a process into a parser.

const { ChildProcess } = require("node:child_process");
const console = require("node:console");
const { appendFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const { resolve } = require("node:path");
const process = require("node:process");

/**
 * @typedef {{ name: string, ok: boolean, skip?: string | boolean, todo?: string | boolean, points?: Point[],
 *   error?: string, more?: string, line?: number }} Point An assertion, or a subtest with points of its own.
 * @typedef {{ args: string[], cwd: string, envPairs: string[] }} Start
 * @typedef {{ kind: "file", file: string, ok: boolean, points: Point[], errors: string, start: Start }} FileNote
 * @typedef {FileNote | { kind: "end" | "no files" }} Note
 */

const KEPT_CHARACTERS = 3000;

/** @type {{ script: string, notesFile: string, only?: string[] }} */
const orders = JSON.parse(process.env.REPROVE_ORDERS ?? "{}");
let started = 0;
/** @type {Set<(code: number | null) => void>} For each file that is still running, what notes its end. */
const running = new Set();

/** @param {Note} fields */
function note(fields) {
  appendFileSync(orders.notesFile, `${JSON.stringify(fields)}\n`);
}

/** @param {any} result @param {string} file */
function describeFailure({ name, diag }, file) {
  const type = diag?.tapCaught ? (diag.type ?? "Error") : "AssertionError";
  const place = diag?.at?.fileName ?? diag?.at?.file;
  const line = place && file.endsWith(place) ? (diag.at.lineNumber ?? diag.at.line) : undefined;
  const more = [diag?.diff, diag?.stack].filter(Boolean).join("\n").slice(0, KEPT_CHARACTERS);
  return { error: `${type}: ${name}`, more, line };
}

/** The list fills as the parser reads. A subtest comes just before the point that closes it. @param {any} parser @param {string} file */
function pointsOf(parser, file) {
  /** @type {Point[]} */
  const points = [];
  /** @type {Point | undefined} */
  let open;
  parser.on("child", (/** @type {any} */ child) => {
    open = { name: child.name, ok: false, points: pointsOf(child, file), error: "Error: The test did not end" };
    points.push(open);
  });
  parser.on("assert", (/** @type {any} */ result) => {
    const { name = "", ok, skip, todo } = result;
    const point = { name, ok, skip, todo, ...(ok ? { error: undefined } : describeFailure(result, file)) };
    if (open) Object.assign(open, point);
    else points.push(point);
    open = undefined;
  });
  return points;
}

/** @param {any} child @param {any} parser @param {Start} start */
function watch(child, parser, start) {
  const file = resolve(start.cwd, parser.name);
  const points = pointsOf(parser, file);
  let errors = "";
  started++;
  child.stderr?.on("data", (/** @type {unknown} */ text) => {
    errors = `${errors}${text}`.slice(-KEPT_CHARACTERS);
  });
  /** @param {number | null} code */
  const end = (code) => {
    running.delete(end);
    note({ kind: "file", file, ok: code === 0 && parser.ok, points, errors, start });
  };
  running.add(end);
  child.on("close", end);
}

/** Whether a test's process may have this variable. A snapshot that the run writes cannot fail. @param {string} pair */
function isPassedOn(pair) {
  if (orders.only && /^TAP_(GREP|GREP_INVERT|INVERT|ONLY)=/.test(pair)) return false;
  return !/^(REPROVE_ORDERS=|TAP_SNAPSHOT=|npm_lifecycle_event=snap(shot)?$)/.test(pair);
}

function watchProcesses() {
  const { spawn } = ChildProcess.prototype;
  ChildProcess.prototype.spawn = function (/** @type {any} */ options) {
    /** @type {string[]} */
    const given = options.envPairs ?? [];
    if (!given.some((pair) => pair.startsWith("TAP_CHILD_KEY=") || pair.startsWith("TAP_CHILD_ID="))) {
      return spawn.call(this, options);
    }
    const start = { args: options.args, cwd: options.cwd ?? process.cwd(), envPairs: given.filter(isPassedOn) };
    // Only standard error says why a file did not load.
    const isInherited = [2, "inherit"].includes(options.stdio?.[2]);
    const stdio = isInherited ? [...options.stdio.slice(0, 2), "pipe", ...options.stdio.slice(3)] : options.stdio;
    const spawned = spawn.call(this, { ...options, stdio, envPairs: [...start.envPairs] });
    if (isInherited) this.stderr?.on("data", (/** @type {unknown} */ text) => process.stderr.write(text));
    const { stdout } = this;
    const pipe = stdout?.pipe;
    if (pipe) {
      stdout.pipe = (/** @type {object} */ reader, /** @type {unknown} */ how) => {
        if ("planEnd" in reader) watch(this, reader, start);
        return pipe.call(stdout, reader, how);
      };
    }
    return spawned;
  };
}

/** tap fails when it finds no file. Version 16 says so in a failed assertion, and later ones on the console. */
function watchForNoFiles() {
  const { error } = console;
  console.error = (/** @type {unknown[]} */ ...values) => {
    if (typeof values[0] === "string" && /^No (valid )?test files found/.test(values[0])) note({ kind: "no files" });
    error(...values);
  };
  process.on("exit", () => {
    const root = createRequire(orders.script).cache[resolve(orders.script, "../../lib/tap.js")]?.exports;
    if (root?.parser?.failures[0]?.name === "no tests specified") note({ kind: "no files" });
  });
}

if (orders.notesFile) {
  watchProcesses();
  watchForNoFiles();
  process.on("exit", (/** @type {number} */ code) => {
    if (started > 0 && running.size === 0) note({ kind: "end" });
    // tap does not wait for a file that has timed out.
    if (code) for (const end of running) end(null);
  });
}
