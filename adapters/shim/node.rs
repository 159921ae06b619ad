//! `node --test`, and scripts that use `node:test`. `adapters/node/reporter.mjs` sends the results.
//!
//! Other runners are handed over to their own adapters, which `ENTRY_POINTS` names.

use std::{
    env, fs, io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{
    arguments::Arguments,
    json::quoted,
    orders,
    protocol::{SHIM_FOLDER, WORKSPACE},
    records::{self, Session},
    tool::{self, Appended, Notes},
};

const VALUED: &str = "r require import loader experimental-loader C conditions env-file env-file-if-exists e eval \
    p print run input-type title stack-size disable-warning experimental-default-type experimental-config-file \
    test-reporter test-reporter-destination test-name-pattern test-skip-pattern test-concurrency test-timeout \
    test-shard test-isolation experimental-test-isolation test-global-setup test-coverage-include \
    test-coverage-exclude test-coverage-lines test-coverage-branches test-coverage-functions \
    test-rerun-failures allow-fs-read allow-fs-write cpu-prof-dir cpu-prof-interval cpu-prof-name diagnostic-dir \
    disable-proto dns-result-order heap-prof-dir heap-prof-interval heap-prof-name heapsnapshot-near-heap-limit \
    heapsnapshot-signal icu-data-dir localstorage-file max-http-header-size openssl-config redirect-warnings \
    report-filename report-signal secure-heap secure-heap-min tls-cipher-list tls-keylog trace-event-categories \
    trace-event-file-pattern unhandled-rejections use-largepages watch-path";
/// Each line has the end of a script's path, the runner that it starts, and that runner's adapter.
const ENTRY_POINTS: &str = "/reprove/entry-points";
/// These start their command in a new process. To run them again for planted tests would replace their report.
const COVERAGE_TOOLS: [&str; 2] = ["c8", "nyc"];
const SELECTING: &str = "test-name-pattern test-skip-pattern test-only test-shard";
const REPORTING: &str = "test-reporter test-reporter-destination experimental-test-coverage";
const OURS: [&str; 2] = ["--test-reporter=/reprove/node/reporter.mjs", "--test-reporter-destination=stderr"];
/// Each file is a process of its own, so each can be rigged alone, and each costs a start.
const MAX_PLANTED_FILES: usize = 12;
/// Node expands patterns from version 21, and lets a script do so from version 22.
const MATCHES_NOTHING: &str =
    "fs.globSync ? fs.globSync(process.argv[1]).length === 0 : parseInt(process.versions.node) < 21";

pub fn run(words: Vec<String>) -> io::Result<Option<u8>> {
    let all = Arguments::parse(words, VALUED);
    // Whatever follows the first operand is an operand too, or the script's own argument.
    let (flags, rest) = all.0.split_at(all.0.iter().position(|each| each.flag.is_empty()).unwrap_or(all.0.len()));
    // A snapshot that is written by the run that checks it cannot fail.
    let mut flags = Arguments(flags.to_vec()).without("test-update-snapshots");
    let mut operands: Vec<PathBuf> = Arguments(rest.to_vec()).words().map(Into::into).collect();
    let (loader, script) = split_off_loader(&operands);
    if let Some((runner, adapter)) =
        script.first().and_then(|script| framework_of(script)).filter(|_| records::depth() == 0)
    {
        let loader = loader.iter().map(|path| quoted(&path.to_string_lossy()));
        let flags = flags.words().map(|word| quoted(word)).chain(loader).collect::<Vec<_>>().join(",");
        let mut node = tool::real("node");
        node.args([adapter, runner, format!("[{flags}]")]).args(script);
        return node.status().map(|status| Some(tool::code_of(status)));
    }
    let is_a_test_run = flags.has("test") || operands.first().is_some_and(|script| uses_node_test(script));
    if flags.has("e eval p print c check h help v version") {
        return Ok(None);
    }
    if !is_a_test_run {
        return become_a_step(&operands).map_or(Ok(None), Err);
    }
    if records::depth() > 0 {
        return Ok(None);
    }

    let had_operands = !operands.is_empty();
    let held_out = orders::only(&[".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"]);
    if let Some(files) = &held_out {
        operands.clone_from(files);
        flags = flags.without(SELECTING);
        flags.0.extend(Arguments::parse(["--test".into()], "").0);
    } else if orders::survey() && flags.has("test") {
        operands.retain(|operand| !is_absent(operand));
    }
    if operands.is_empty() && (had_operands || held_out.is_some()) {
        return Session::start("node")?.finish(true).map(|()| Some(0));
    }

    let (_session, notes) = (Session::join(String::new())?, Notes::new()?);
    let mut node = tool::real("node");
    node.args(own_reporter(&flags)).args(flags.clone().words()).args(OURS).args(&operands);
    let code = tool::code_of(node.env(Notes::VARIABLE, &notes.0).status()?);
    if let Some(token) = orders::plant_after(code != 0) {
        plant(&token, &flags, &notes)?;
    }
    Ok(Some(if orders::survey() && notes.lines().iter().any(|line| line == "failed") { 0 } else { code }))
}

/// A program such as ts-node loads the runner that follows it into its own process, so the adapter has to start both.
fn split_off_loader(operands: &[PathBuf]) -> (&[PathBuf], &[PathBuf]) {
    match operands {
        [loader, script, ..]
            if framework_of(script).is_some()
                && framework_of(loader).is_none()
                && !fs::canonicalize(loader).is_ok_and(|real| is_the_projects_own(&real))
                && !COVERAGE_TOOLS.iter().any(|tool| loader.file_stem().is_some_and(|name| name == *tool)) =>
        {
            operands.split_at(1)
        }
        _ => (&[], operands),
    }
}

fn is_the_projects_own(real: &Path) -> bool {
    real.starts_with(WORKSPACE) && !real.iter().any(|folder| folder == "node_modules")
}

fn uses_node_test(script: &Path) -> bool {
    script.is_file() && tool::text_of(script).contains("node:test")
}

/// Starts a script with `step.cjs` loaded, if it may start a runner or is one step of an npm script.
/// Returns only if it is neither, or could not be started.
fn become_a_step(operands: &[PathBuf]) -> Option<io::Error> {
    let (script, arguments) = operands.split_first()?;
    let (may_start_a_runner, step) = (may_start_a_runner(script, arguments), step_name(script, arguments));
    if (!may_start_a_runner && step.is_none()) || records::depth() > 0 {
        return None;
    }
    let mut node = tool::real("node");
    node.envs(step.map(|step| ("REPROVE_STEP", step)));
    node.envs(may_start_a_runner.then(|| ("REPROVE_NODE", format!("{SHIM_FOLDER}/node"))));
    Some(node.arg("--require=/reprove/node/step.cjs").args(env::args_os().skip(1)).exec())
}

/// Not every script is taken for one, since some find Node's own files by `process.execPath`.
fn may_start_a_runner(script: &Path, arguments: &[PathBuf]) -> bool {
    let Ok(real) = fs::canonicalize(script) else { return false };
    if is_the_projects_own(&real) {
        return names_a_runner(&tool::text_of(script));
    }
    let speaks_of_tests =
        |word: &Path| word.file_stem().is_some_and(|name| name == "test" || names_a_runner(&name.to_string_lossy()));
    let is_a_wrapper =
        || speaks_of_tests(script) || arguments.iter().any(|word| speaks_of_tests(word) || uses_node_test(word));
    // Yarn starts each script's programs with its own Node, which would go round the shim.
    real.starts_with("/opt/env/manager") || (real.starts_with(WORKSPACE) && is_a_wrapper())
}

fn names_a_runner(source: &str) -> bool {
    let entry_points = tool::text_of(Path::new(ENTRY_POINTS));
    let runners: Vec<_> = entry_points.lines().filter_map(|line| line.split(' ').nth(1)).collect();
    source.contains("--test") || source.split(|each: char| !each.is_alphanumeric()).any(|word| runners.contains(&word))
}

/// The program and its arguments, if the npm script that is running names the program and is not all of `npm test`.
fn step_name(script: &Path, arguments: &[PathBuf]) -> Option<String> {
    let [event, text] = ["npm_lifecycle_event", "npm_lifecycle_script"].map(|name| env::var(name).unwrap_or_default());
    let is_a_part = text.contains("&&") || text.contains(';') || !["test", "npx"].contains(&&*event);
    let program = text.split([' ', ';', '&']).find(|word| is_a_part && !word.is_empty() && script.ends_with(word))?;
    Some(arguments.iter().fold(program.into(), |step, argument| format!("{step} {}", argument.display())))
}

/// Whether an operand surely selects nothing in this tree. Node is asked about a pattern, since it expands them.
fn is_absent(operand: &Path) -> bool {
    let text = operand.to_string_lossy();
    if operand.exists() || text.starts_with('-') {
        return false;
    }
    if !text.contains(['*', '?', '[', '{', '(', '\\']) {
        return true;
    }
    let mut node = tool::real("node");
    node.args(["-p", &format!("String({MATCHES_NOTHING})")]).arg(operand).env_remove("NODE_OPTIONS");
    node.output().is_ok_and(|answer| answer.stdout == b"true\n")
}

/// The runner and its adapter, going by the package's own entry point, which `node_modules/.bin` links to.
fn framework_of(script: &Path) -> Option<(String, String)> {
    let script = fs::canonicalize(script).or_else(|_| fs::canonicalize(script.with_extension("js"))).ok()?;
    tool::text_of(Path::new(ENTRY_POINTS)).lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [entry, runner, adapter] if script.ends_with(entry) => Some((runner.into(), adapter.into())),
        _ => None,
    })
}

/// With two reporters, Node wants a destination for each.
fn own_reporter(flags: &Arguments) -> &'static [&'static str] {
    let inherited = env::var("NODE_OPTIONS").unwrap_or_default();
    let inherited = Arguments::parse(inherited.split_whitespace().map(Into::into), VALUED);
    match ["test-reporter", "test-reporter-destination"].map(|flag| flags.count(flag) + inherited.count(flag)) {
        [0, _] => &["--test-reporter=tap", "--test-reporter-destination=stdout"],
        [_, 0] => &["--test-reporter-destination=stdout"],
        _ => &[],
    }
}

fn plant(token: &str, flags: &Arguments, notes: &Notes) -> io::Result<()> {
    let lines = notes.lines();
    let files: Vec<_> = lines.iter().filter(|line| line.starts_with('/')).map(Path::new).collect();
    let files: Vec<_> = files.iter().step_by(files.len().div_ceil(MAX_PLANTED_FILES).max(1)).collect();
    let append = |file: &&&Path| {
        let call = format!("plant({}, {})", quoted(token), quoted(&file.to_string_lossy()));
        Appended::to(file, &format!(";import('/reprove/node/plant.mjs').then(({{ plant }}) => {call});\n"))
    };
    let planted: Vec<_> = files.iter().map(append).collect::<io::Result<_>>()?;
    if planted.is_empty() {
        return Ok(());
    }
    let flags = flags.without(SELECTING).without(REPORTING).without("test");
    let mut node: Command = tool::real("node");
    node.args(own_reporter(&flags)).args(flags.words()).args(OURS).arg("--test");
    node.arg(format!("--test-name-pattern={token}")).args(files);
    node.env(Notes::VARIABLE, &notes.0).env("REPROVE_PLANT", token).stdout(Stdio::null()).stderr(Stdio::null());
    node.status().map(drop)
}
