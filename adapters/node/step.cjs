// Preloaded by the shim into a program that is not a runner, but is part of the command that runs the tests.

const { writeSync } = require("node:fs");
const process = require("node:process");

const { REPROVE_STEP: step, REPROVE_NODE: shim } = process.env;
delete process.env.REPROVE_STEP;
delete process.env.REPROVE_NODE;
process.execArgv = process.execArgv.filter((/** @type {string} */ flag) => !flag.endsWith("/step.cjs"));

// A runner that a script starts with `fork` or `process.execPath` would otherwise go round the shim.
if (shim) process.execPath = shim;

// A chain exits with the status of the step that failed, and does not say which. The judge reads this line.
if (step) {
  process.on("exit", (/** @type {number} */ code) => {
    if (code) writeSync(2, `reprove: the step \`${step}\` exited ${code}\n`);
  });
}
