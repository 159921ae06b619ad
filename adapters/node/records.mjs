// Writes to the supervisor's record pipe. `src/runners/collector.rs` reads the other end.

import { openSync, writeSync } from "node:fs";

export const WORKSPACE = "/workspace";
export const DETAIL_CHARACTERS = 3000;

/** While one is open, runners further down know that they are nested. */
export class Records {
  pipe = openSync("/run/reprove/records", "w");
  /** @type {Map<string, number>} */
  timesSeen = new Map();

  /** @param {object} fields */
  send(fields) {
    const text = JSON.stringify({ ...fields, session: `node-${process.pid}` });
    // A lone surrogate is not valid in UTF-8.
    let line = Buffer.from(`${text.replace(/(?<!\\)\\ud[89a-f]\w\w/g, "?")}\n`);
    while (line.length > 0) line = line.subarray(writeSync(this.pipe, line));
  }

  /** Two tests may have one title. @param {string[]} names The file, the suites and the title. */
  idOf(names) {
    const id = names.join("::");
    const count = (this.timesSeen.get(id) ?? 0) + 1;
    this.timesSeen.set(id, count);
    return count > 1 ? `${id}[${count}]` : id;
  }
}
