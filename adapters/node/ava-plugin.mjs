// Starts ava in this process, and notes what its workers tell it, for `ava.mjs`.
//
// It changes options after ava has merged them, because no flag can take back a `match` or `files` from the settings.

import { openSync, writeSync } from "node:fs";
import Module from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

/**
 * @typedef {{ error: string, more: string, line?: number }} Thrown
 * @typedef {{ type: string, testFile?: string, title?: string, skip?: boolean, todo?: boolean, knownFailing?: boolean,
 *   isFiltered?: boolean, thrown?: Thrown }} Note One of ava's own events, or the `plan` or `done` of the run.
 */

/** @type {{ script: string, notesFile: string, isSurvey?: boolean, only?: string[], token?: string }} */
const orders = JSON.parse(process.env.REPROVE_ORDERS ?? "");
delete process.env.REPROVE_ORDERS;
const notes = openSync(orders.notesFile, "a");

/** @param {Note} fields */
function note(fields) {
  writeSync(notes, `${JSON.stringify(fields)}\n`);
}

/** Some fields were renamed in version 6. @param {any} error @returns {Thrown} */
function describe(error) {
  /** @type {{ label: string, formatted: string }[]} */
  const values = error.formattedDetails ?? error.values ?? [];
  const more = [...values.map(({ label, formatted }) => `${label}\n${formatted}`), error.stack ?? ""].join("\n");
  // ava wraps what a test throws in an assertion error, which would hide a missing package. The stack is the original.
  const isWrapped = error.name === "AssertionError" && !error.assertion;
  const original = isWrapped && /^\w*Error\b.*/m.exec(error.stack ?? "")?.[0];
  const message = error.message || values[0]?.label || error.formattedError || error.formatted;
  return { error: original || `${error.name ?? "Error"}: ${message}`, more, line: error.source?.line };
}

/** @param {any} event */
function hear({ type, testFile, title, skip, todo, knownFailing, err }) {
  if (/^(stats|worker-std)/.test(type)) return;
  note({ type, testFile, title, skip, todo, knownFailing, thrown: err && describe(err) });
}

/** ava looks at `CI` as it loads, and then fails a test whose snapshot is missing. The tests need not see it. */
async function loadAsInCi() {
  const { CI } = process.env;
  process.env.CI = "true";
  const loaded = await import(pathToFileURL(join(orders.script, "../../lib/api.js")).href);
  if (CI === undefined) delete process.env.CI;
  else process.env.CI = CI;
  return loaded.default;
}

/** @param {any} Api */
function watch({ prototype }) {
  const { run } = prototype;
  prototype.run = async function (/** @type {any} */ given) {
    const { only, token, isSurvey } = orders;
    this.options.updateSnapshots = false;
    if (isSurvey || token) this.options.failFast = false;
    if (only) Object.assign(this.options, { match: token ? [`${token} *`] : [], parallelRuns: null });
    const selection = only ? { files: only } : given;
    /** @type {{ lineNumbers?: number[] }[]} */
    const filter = selection.filter ?? [];
    note({ type: "plan", isFiltered: this.options.match.length > 0 || filter.some((each) => each.lineNumbers) });
    this.on("run", (/** @type {any} */ event) => {
      // Version 8 wraps what it emits.
      const { status } = event.data ?? event;
      const { emitStateChange } = status;
      status.emitStateChange = (/** @type {unknown} */ change) => {
        hear(change);
        return emitStateChange.call(status, change);
      };
    });
    const status = await run.call(this, selection);
    note({ type: "done" });
    return status;
  };
}

if (orders.script.endsWith("/ava/cli.js")) {
  // Version 3 cannot load this module before it has read its settings.
  const { require } = Module.prototype;
  Module.prototype.require = function (/** @type {string} */ name) {
    const loaded = require.call(this, name);
    if (name === "./api" && this.filename.endsWith("/ava/lib/cli.js")) watch(loaded);
    return loaded;
  };
} else {
  watch(await loadAsInCi());
}

process.argv.splice(1, 1);
await import(pathToFileURL(orders.script).href);
