//! Runs one of cargo's test binaries, or rustdoc, and checks what it prints against its list and exit status.

use std::{
    collections::BTreeMap,
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    arguments::Arguments,
    libtest_output::{Outcome, Transcript},
    records::{self, Failure, Session, in_workspace},
    tool::{self, Notes},
};

/// The name under which cargo starts this program as its runner.
pub const RUNNER: &str = "libtest";
pub const SESSION: &str = "REPROVE_SESSION";
pub const PLANT: &str = "REPROVE_PLANT";
/// In the notes, a failure. Any other line is a flag that selects a passing target, and that target's root file.
pub const FAILED: &str = "failed";

const VALUED: &str = "format color logfile skip test-threads shuffle-seed Z";
/// These change what is printed, and nothing else.
const DISPLAY: &str = "q quiet format color nocapture no-capture";
const PRETTY: [&str; 2] = ["--format=pretty", "--color=never"];

struct Target {
    /// The crate's root file.
    root: PathBuf,
    flag: String,
}

/// None unless the cargo that is being watched started this process.
fn session() -> io::Result<Option<Session>> {
    env::var(SESSION).ok().filter(|_| records::depth() == 1).map(Session::join).transpose()
}

pub fn run_binary(words: Vec<String>) -> io::Result<Option<u8>> {
    let Some((binary, words)) = words.split_first() else { return Ok(None) };
    let arguments = Arguments::parse(words.to_vec(), VALUED);
    let Some(session) = session()?.filter(|_| !arguments.has("list h help")) else { return Ok(None) };
    let target = Target::of_binary(Path::new(binary));
    let marker = b"RUST_TEST_THREADS";
    // nextest starts this once for each test, and only for a binary that has answered `--list`.
    let is_listed = env::var_os("NEXTEST_RUN_ID").is_some() && arguments.has("exact");
    if !is_listed && !fs::read(binary)?.windows(marker.len()).any(|window| window == marker) {
        // With `harness = false` there are no tests to name, so such a binary can fail and cannot pass.
        let ended = tool::watch(Command::new(binary).args(words), true, tool::print)?;
        return target.note_crash(&session, &ended).map(Some);
    }
    let command = |more: &[&str]| {
        let mut command = Command::new(binary);
        command.args(more).args(arguments.without(DISPLAY).words()).env_remove("RUST_TEST_NOCAPTURE");
        command
    };
    target.run(&session, &command).map(Some)
}

pub fn run_doctests(words: Vec<String>) -> io::Result<Option<u8>> {
    let arguments = Arguments::parse(words, "test-args test-runtool");
    let for_tests = arguments.0.iter().filter(|each| each.flag == "test-args").map(|each| each.value.clone());
    let for_tests = Arguments::parse(for_tests, VALUED);
    let Some(session) = session()?.filter(|_| arguments.has("test") && !for_tests.has("list h help")) else {
        return Ok(None);
    };
    let root = std::path::absolute(arguments.operands().find(|word| word.ends_with(".rs")).unwrap_or("src/lib.rs"))?;
    let command = |more: &[&str]| {
        let mut command = tool::real("rustdoc");
        // Under a runner, rustdoc would put all the doctests of a crate in one process.
        command.args(arguments.without("test-args test-runtool").words());
        let shown = for_tests.without(DISPLAY);
        for word in more.iter().copied().chain(shown.words().map(String::as_str)) {
            command.args(["--test-args", word]);
        }
        command
    };
    Target { root, flag: "--doc".into() }.run(&session, &command).map(Some)
}

impl Target {
    /// rustc lists a crate's root first in the dependency file that it writes beside the binary.
    fn of_binary(binary: &Path) -> Self {
        let listed = tool::text_of(&binary.with_extension("d")).replace("\\ ", "\0");
        let first = listed.split_whitespace().nth(1).unwrap_or_default().replace('\0', " ");
        let package = env::current_dir().unwrap_or_default();
        let is_ours = |path: &PathBuf| path.starts_with(&package) && path.is_file();
        let root = package.ancestors().map(|folder| folder.join(&first)).find(is_ours).unwrap_or_else(|| first.into());

        let below = root.strip_prefix(&package).unwrap_or(&root).with_extension("");
        let names: Vec<_> = below.iter().filter_map(|name| name.to_str()).collect();
        let flag = match names[..] {
            ["src", "lib"] => "--lib".into(),
            ["src", "main"] | ["src", "bin", ..] => "--bins".into(),
            ["tests", name] | ["tests", name, "main"] if binary_is_named(binary, name) => format!("--test={name}"),
            ["examples", ..] => "--examples".into(),
            _ => "--tests".into(),
        };
        Self { root, flag }
    }

    fn run(&self, session: &Session, command: &dyn Fn(&[&str]) -> Command) -> io::Result<u8> {
        let listing = command(&["--list", "--format=terse"]).output()?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let names: Vec<_> = listing.lines().filter_map(|line| line.strip_suffix(": test")).collect();
        let ids = self.ids(&names);
        let plant = env::var(PLANT).ok();
        if plant.is_none() {
            ids.values().try_for_each(|id| session.selected(id))?;
        }

        let mut transcript = Transcript::of(&names);
        let ended = tool::watch(&mut command(&PRETTY), true, |line| {
            transcript.read(&String::from_utf8_lossy(line));
            tool::print(line)
        })?;
        let mut outcomes = Vec::new();
        let [attempt, attempts] = ["NEXTEST_ATTEMPT", "NEXTEST_TOTAL_ATTEMPTS"]
            .map(|name| env::var(name).ok().and_then(|number| number.parse().ok()).unwrap_or(1_u32));
        if plant.is_none() && ended.code != 0 && attempt < attempts {
            // The test stays owed, and its last attempt answers for it.
            return Ok(ended.code);
        }
        for (name, outcome) in transcript.outcomes() {
            let id = &ids[name];
            match (plant.as_ref().and_then(|token| name.split_once(token)), outcome) {
                (Some((_, style)), Outcome::Passed | Outcome::Failed) => {
                    let style = style.trim_start_matches('_').split(' ').next().unwrap_or_default();
                    session.planted("cargo", outcome == Outcome::Failed, &format!("{style}!"))?;
                }
                _ if plant.is_some() => {}
                (_, Outcome::Passed) if attempt > 1 => session.result(id, "retried", &Failure::default())?,
                (_, Outcome::Passed) => session.result(id, "passed", &Failure::default())?,
                (_, Outcome::Ignored) => session.result(id, "skipped", &Failure::default())?,
                (_, Outcome::Failed) => session.result(id, "failed", &self.explain(transcript.account_of(name)))?,
            }
            outcomes.push(outcome);
        }
        if plant.is_some() {
            return Ok(ended.code);
        } else if outcomes.contains(&Outcome::Passed) {
            Notes::add(&format!("{} {}", self.flag, self.root.display()))?;
        }
        if outcomes.contains(&Outcome::Failed) {
            Notes::add(FAILED).map(|()| ended.code)
        } else {
            self.note_crash(session, &ended)
        }
    }

    fn note_crash(&self, session: &Session, ended: &tool::Ended) -> io::Result<u8> {
        if ended.code != 0 && env::var_os(PLANT).is_none() {
            let mut failure = self.explain(&ended.errors);
            failure.message = format!("The test binary exited {}. {}", ended.code, failure.message);
            session.result(&in_workspace(&self.root), "failed", &failure)?;
            Notes::add(FAILED)?;
        }
        Ok(ended.code)
    }

    /// A doctest is listed as `src/a.rs - f (line 12)`. Lines move, so its id counts an item's examples instead.
    fn ids<'a>(&self, names: &[&'a str]) -> BTreeMap<&'a str, String> {
        let doctest = |name: &'a str| {
            let (item, line) = name.rsplit_once("(line ").filter(|_| self.flag == "--doc")?;
            Some((item.split_once(" - ")?, line.trim_end_matches(')').parse::<u32>().ok()?))
        };
        let mut names = names.to_vec();
        names.sort_by_key(|name| doctest(name));
        let mut seen = BTreeMap::new();
        let mut id_of = |name: &'a str| {
            let Some(((file, item), _)) = doctest(name) else { return format!("{}::{name}", in_workspace(&self.root)) };
            let number = seen.entry((file, item)).and_modify(|count| *count += 1).or_insert(1);
            let item = Some(item.trim()).filter(|item| !item.is_empty()).unwrap_or("crate");
            format!("{}::{item}[doctest {number}]", in_workspace(Path::new(file)))
        };
        names.into_iter().map(|name| (name, id_of(name))).collect()
    }

    /// Lines move when the code above a test module changes, so the place is the text of the line.
    fn explain(&self, account: &str) -> Failure {
        let (at, message) = account.split_once(" panicked at ").and_then(|(_, rest)| rest.split_once(":\n")).unzip();
        let mut parts = at.unwrap_or_default().split(':');
        let (file, line) = (parts.next().unwrap_or_default(), parts.next().and_then(|line| line.parse().ok()));
        let path = self.root.ancestors().map(|folder| folder.join(file)).find(|path| path.is_file());
        let (at, place) = match path.zip(line) {
            Some((path, line @ 1..)) => {
                let text = tool::text_of(&path).lines().nth(line - 1).unwrap_or_default().trim().to_owned();
                (format!("{}:{line}", in_workspace(&path)), text)
            }
            _ => (String::new(), if message.is_some() { "panic" } else { "no panic" }.into()),
        };
        let detail = account.lines().filter(|line| !line.starts_with("note: run with")).collect::<Vec<_>>().join("\n");
        let message = message.unwrap_or(account).trim().lines().next().unwrap_or_default().into();
        Failure { message, detail, at, place }
    }
}

fn binary_is_named(binary: &Path, name: &str) -> bool {
    let file = binary.file_name().unwrap_or_default().to_string_lossy();
    file.rsplit_once('-').is_some_and(|(stem, _)| stem == name.replace('-', "_"))
}
