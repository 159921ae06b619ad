//! mocha, read through a plugin that it loads with `--require`.

use crate::ecosystems::{Runner, adapter};

pub static RUNNER: Runner = Runner {
    id: "mocha",
    name: "mocha",
    programs: &["mocha", "_mocha"],
    command: "_?mocha",
    modules: &["mocha"],
    settings: &[r"\.mocharc(\.\w+)?", r"mocha\.opts"],
    adapter_files: &[adapter!("node/mocha.mjs"), adapter!("node/mocha-plugin.mjs"), adapter!("node/assertions.mjs")],
    entry_points: &["mocha/bin/mocha.js", "mocha/bin/mocha", "mocha/bin/_mocha"],
    ..Runner::NONE
};
