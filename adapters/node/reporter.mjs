// A `node:test` reporter that prints nothing and sends each result to the supervisor as it happens.

import { appendFileSync, readFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { DETAIL_CHARACTERS, Records, WORKSPACE } from "./records.mjs";

// The shim sets these for one process. A child that inherits the reporter's flag stays silent.
const { REPROVE_NOTES: notes, REPROVE_PLANT: plantToken } = process.env;
delete process.env.REPROVE_NOTES;
delete process.env.REPROVE_PLANT;

/**
 * @typedef {{ name?: string, message?: string, stack?: string, code?: string, failureType?: string, cause?: Thrown }} Thrown
 * @typedef {{ name: string, nesting: number, file?: string, line?: number, message?: string,
 *   skip?: string | boolean, todo?: string | boolean, expectFailure?: unknown,
 *   details?: { type?: string, error?: Thrown } }} Data
 * @typedef {{ type: string, data: Data }} TestEvent
 */

class Session extends Records {
  /** @type {string[]} The names of the test being reported and of its parents. */
  names = [];
  /** @type {Map<string, number>} Tests that were queued and have not ended. */
  owed = new Map();
  /** @type {Map<string, string>} */
  errorOutput = new Map();
  /** @type {Set<string>} */
  filesWithPasses = new Set();
  failed = false;

  /** @param {TestEvent} event */
  hear({ type, data }) {
    const file = pathOf(data);
    const key = `${relative(WORKSPACE, file)}::${data.name}`;
    if (type === "test:stderr") {
      this.errorOutput.set(file, ((this.errorOutput.get(file) ?? "") + data.message).slice(-DETAIL_CHARACTERS));
    } else if (type === "test:start") {
      this.names.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:enqueue" && !isWholeFile(data)) {
      this.owed.set(key, (this.owed.get(key) ?? 0) + 1);
    } else if (type === "test:pass" || type === "test:fail") {
      this.owed.set(key, (this.owed.get(key) ?? 0) - 1);
      this.report(data, file, type === "test:pass");
    }
  }

  /** @param {Data} data @param {string} file @param {boolean} passed */
  report(data, file, passed) {
    const path = relative(WORKSPACE, file);
    const error = data.details?.error;
    const isTodo = data.todo !== undefined && data.todo !== false;
    const isSkipped = data.skip !== undefined && data.skip !== false;
    this.failed ||= !passed && !isTodo && !isSkipped;
    if (isWholeFile(data)) {
      // Node counts any file that ran no test as one passing test. Only a plain script of assertions is one.
      const source = passed ? readFileSync(file, "utf8") : "";
      if (/["'](node:)?assert/.test(source) && /assert(\.\w+)*\(/.test(source) && !source.includes("node:test")) {
        this.filesWithPasses.add(file);
        this.send({ event: "result", id: path, outcome: "passed" });
      }
      if (!passed && error?.failureType !== "subtestsFailed") this.reportFile(path, this.errorOutput.get(file) ?? "");
      return;
    }
    const isSuite = data.details?.type === "suite";
    const isUnselected = /does not match pattern|'only' option not set/.test(String(data.skip));
    if (isUnselected || (isSuite && (passed || isTodo || error?.failureType === "subtestsFailed"))) return;

    const result = { event: "result", id: this.idOf([path, ...this.names.slice(0, data.nesting), data.name]) };
    const at = `${path}:${data.line ?? 1}`;
    if (isSkipped && passed) {
      this.send({ ...result, outcome: "skipped", at, message: data.skip === true ? "" : String(data.skip) });
    } else if (isTodo || (passed && data.expectFailure)) {
      // A todo with no body passes too, so passing proves nothing.
      this.send({ ...result, outcome: "expected_failure", at });
    } else if (passed) {
      this.filesWithPasses.add(file);
      this.send({ ...result, outcome: "passed" });
    } else {
      this.send({ ...result, outcome: "failed", ...explain(error?.cause ?? error ?? {}, path, at) });
    }
  }

  /** @param {string} path @param {string} detail */
  reportFile(path, detail) {
    const message = /^\w*Error\b.*/m.exec(detail)?.[0] ?? "The file's process failed.";
    const outcome = [...this.timesSeen.keys()].some((id) => id.startsWith(`${path}::`)) ? "failed" : "load_failed";
    this.send({ event: "result", id: path, outcome, message, detail, place: message });
  }

  /** @param {string} notesFile */
  finish(notesFile) {
    for (const [id, count] of this.owed) if (count > 0) this.send({ event: "result", id, outcome: "not_run" });
    const lines = [...(this.failed ? ["failed"] : []), ...this.filesWithPasses];
    appendFileSync(notesFile, lines.map((line) => `${line}\n`).join(""));
    this.send({ event: "finish", satisfied: !this.failed });
  }

  /** @param {TestEvent} event @param {string} token */
  hearPlant({ type, data }, token) {
    if ((type === "test:pass" || type === "test:fail") && data.name.startsWith(token) && !data.skip) {
      const how = data.name.slice(token.length).trim();
      this.send({ event: "planted", runner: "node", failed: type === "test:fail", how });
    }
  }
}

/** @param {Data} data */
function pathOf({ file = "" }) {
  return file.startsWith("file:") ? fileURLToPath(file) : resolve(file || process.argv[1] || ".");
}

/** @param {Data} data */
function isWholeFile(data) {
  return data.nesting === 0 && resolve(data.name) === pathOf(data);
}

/** @param {Thrown} error @param {string} path @param {string} definedAt */
function explain(error, path, definedAt) {
  const stack = String(error.stack ?? error.message ?? error);
  const frames = stack.split("\n").filter((line) => !/^\s+at .*\bnode:/.test(line));
  const line = /:(\d+):\d+\)?$/.exec(frames.find((frame) => frame.includes(`/${path}:`)) ?? "")?.[1];
  const kind = /^\w+/.exec(stack)?.[0] ?? "Error";
  const at = line ? `${path}:${line}` : definedAt;
  const causes = [error.message ?? error, error.cause?.message, error.cause?.code].filter(Boolean).join(": ");
  const message = `${kind}: ${causes}`.slice(0, DETAIL_CHARACTERS);
  return { message, detail: frames.join("\n").slice(0, DETAIL_CHARACTERS), at, place: `${kind} ${at}` };
}

/** @param {AsyncIterable<TestEvent>} events */
export default async function* report(events) {
  const session = notes ? new Session() : undefined;
  if (!plantToken) session?.send({ event: "start", runner: "node" });
  for await (const event of events) {
    if (plantToken) session?.hearPlant(event, plantToken);
    else session?.hear(event);
  }
  if (notes && !plantToken) session?.finish(notes);
  yield "";
}
