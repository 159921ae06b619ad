// Adds `failing` to the results of jest 28 and 29, whose report shows a `test.failing` as a plain pass.
//
// It is preloaded, in each worker too, because a flag that adds a set-up file would replace the project's own.

const Module = require("node:module");

/** @param {any} block @returns {string[]} The outermost block is jest's own. */
function titlesOf(block) {
  return block.parent ? [...titlesOf(block.parent), block.name] : [];
}

/** @param {Function} runFile jest-circus's function that runs one file. */
function marking(runFile) {
  return async (/** @type {any[]} */ ...given) => {
    const environment = given[2];
    const { handleTestEvent } = environment;
    const marked = new Set();
    environment.handleTestEvent = (/** @type {any} */ event, /** @type {unknown} */ state) => {
      if (event.name === "test_done" && event.test.failing) marked.add(JSON.stringify(titlesOf(event.test)));
      return handleTestEvent?.call(environment, event, state);
    };
    const result = await runFile(...given);
    for (const test of result.testResults) {
      test.failing = marked.has(JSON.stringify([...test.ancestorTitles, test.title]));
    }
    return result;
  };
}

const { load } = Module.prototype;
Module.prototype.load = function (/** @type {string} */ path) {
  load.call(this, path);
  if (path.endsWith("/jest-circus/runner.js")) this.exports = marking(this.exports);
};
