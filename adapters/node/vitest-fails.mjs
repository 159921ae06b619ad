// A vitest reporter that lists the tests marked with `.fails`, which the JSON report shows as plain passes.

import { writeFileSync } from "node:fs";

const marksFile = process.env.REPROVE_MARKS;

/** In the order of the JSON report. @param {any} task @returns {any[]} */
function testsIn(task) {
  return task.tasks ? task.tasks.flatMap(testsIn) : [task];
}

export default class {
  /** @type {any} */
  vitest;

  /** @param {unknown} vitest */
  onInit(vitest) {
    this.vitest = vitest;
  }

  onTestRunEnd() {
    /** @type {any[]} */
    const files = this.vitest.state.getFiles();
    const marks = files.flatMap((file) =>
      testsIn(file).flatMap((test, index) => (test.fails ? [[file.filepath, index]] : [])),
    );
    writeFileSync(marksFile, JSON.stringify(marks));
  }

  /** Its name before version 3. */
  onFinished() {
    this.onTestRunEnd();
  }
}
