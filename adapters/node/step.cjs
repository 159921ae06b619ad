// Preloaded by the shim into a program that is not a runner, but is part of the command that runs the tests.

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { writeSync } = require("node:fs");
const Module = require("node:module");
const process = require("node:process");

const { REPROVE_STEP: step, REPROVE_NODE: shim } = process.env;
delete process.env.REPROVE_STEP;
delete process.env.REPROVE_NODE;
process.execArgv = process.execArgv.filter((/** @type {string} */ flag) => !flag.endsWith("/step.cjs"));

/** `require("jest").run(words)`, as in react-scripts, does what jest's own program does, so that is started instead. */
function handOverJest() {
  const load = Module._load;
  Module._load = (/** @type {string} */ name, /** @type {any} */ parent, /** @type {boolean} */ isMain) => {
    const loaded = load.call(Module, name, parent, isMain);
    if (name !== "jest" || !parent?.filename) return loaded;
    const program = Module.createRequire(parent.filename).resolve("jest/bin/jest");
    const run = async (words = process.argv.slice(2), project = "") => {
      const all = [...process.execArgv, program, ...words, ...(project ? ["--projects", project] : [])];
      // The script may be serving the tests meanwhile.
      const [code] = await once(spawn(shim, all, { stdio: "inherit" }), "exit");
      process.exitCode = code ?? 1;
      if (words.includes("--forceExit")) process.exit();
    };
    return { ...loaded, run };
  };
}

if (shim) {
  // A runner that a script starts with `fork` or `process.execPath` would otherwise go round the shim.
  process.execPath = shim;
  handOverJest();
}

// A chain exits with the status of the step that failed, and does not say which. The judge reads this line.
if (step) {
  process.on("exit", (/** @type {number} */ code) => {
    if (code) writeSync(2, `reprove: the step \`${step}\` exited ${code}\n`);
  });
}
