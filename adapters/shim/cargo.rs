//! `cargo test` and `cargo nextest run`. Either is told to start each test binary, and rustdoc, through `libtest.rs`.

use std::{env, io, path::Path, process::Command};

use crate::{
    arguments::Arguments,
    libtest, orders,
    protocol::SHIM,
    records::{self, Failure, Session, in_workspace},
    tool::{self, Appended, Ended, Notes},
};

/// From `cargo help test` and `cargo nextest run --help`.
const VALUED: &str = "p package exclude bin example test bench F features j jobs profile target target-dir \
    manifest-path lockfile-path message-format color config Z C \
    E filterset filter-expr partition run-ignored max-fail P cargo-profile config-file tool-config-file build-jobs \
    test-threads retries no-tests failure-output success-output status-level final-status-level show-progress";
const SELECTING: &str = "E filterset filter-expr partition run-ignored";
const TARGETS: &str = "lib bin bins example examples test tests bench benches all-targets doc";
const STYLES: [(&str, &str); 5] = [
    ("assert", "assert!(1 == 2)"),
    ("assert_eq", "assert_eq!(1, 2)"),
    ("assert_ne", "assert_ne!(1, 1)"),
    ("panic", "panic!(\"planted\")"),
    ("unreachable", "unreachable!()"),
];

#[derive(Clone)]
struct Invocation {
    /// Up to and including `test`, or `nextest run`.
    before: Arguments,
    own: Arguments,
    /// After `--`.
    for_tests: Vec<String>,
}

pub fn run(words: Vec<String>) -> io::Result<Option<u8>> {
    let Some(mut invocation) = Invocation::parse(words).filter(|_| records::depth() == 0) else { return Ok(None) };
    let (session, notes) = (Session::start("cargo")?, Notes::new()?);
    if let Some(files) = orders::only(&[".rs"]) {
        if files.is_empty() {
            return session.finish(true).map(|()| Some(0));
        }
        invocation.select(&[]);
    }
    if orders::survey() {
        invocation.keep_going();
    }

    let ended = loop {
        let ended = tool::watch(&mut invocation.command(&session, &notes), true, tool::print)?;
        match absent_target(&ended.errors).filter(|name| orders::survey() && invocation.forget(name)) {
            Some(_) if !invocation.own.has(TARGETS) => return session.finish(true).map(|()| Some(0)),
            Some(_) => {}
            None => break ended,
        }
    };
    let seen = notes.lines();
    let mut failed = seen.iter().any(|line| line == libtest::FAILED);
    if let Some((id, failure)) = build_failure(&ended).filter(|_| !failed) {
        session.result(&id, "load_failed", &failure)?;
        failed = true;
    }
    if let Some(token) = orders::plant_after(failed) {
        invocation.plant(&token, &seen, &session, &notes)?;
    }
    session.finish(ended.code == 0)?;
    Ok(Some(if orders::survey() && failed { 0 } else { ended.code }))
}

impl Invocation {
    fn parse(mut words: Vec<String>) -> Option<Self> {
        let for_tests = words.iter().position(|word| word == "--").map(|at| words.split_off(at).split_off(1));
        let all = Arguments::parse(words, VALUED).0;
        let mut operands = (0..all.len()).filter(|at| all[*at].flag.is_empty() && !all[*at].value.starts_with('+'));
        let first = operands.next()?;
        let at = match all[first].value.as_str() {
            "test" | "t" => first,
            "nextest" => operands.next().filter(|at| matches!(all[*at].value.as_str(), "run" | "r"))?,
            _ => return None,
        };
        let (before, own) = (Arguments(all[..=at].to_vec()), Arguments(all[at + 1..].to_vec()));
        (!own.has("no-run h help")).then(|| Self { before, own, for_tests: for_tests.unwrap_or_default() })
    }

    fn keep_going(&mut self) {
        self.own = self.own.without("fail-fast ff no-fail-fast nff max-fail");
        self.own.0.extend(Arguments::parse(["--no-fail-fast".into()], "").0);
    }

    /// Replaces every choice of targets and names.
    fn select(&mut self, words: &[&str]) {
        self.own = self.own.flags_only().without(TARGETS).without(SELECTING);
        self.own.0.extend(Arguments::parse(words.iter().map(|word| (*word).into()), VALUED).0);
        self.for_tests.clear();
    }

    /// Whether the target was named.
    fn forget(&mut self, target: &str) -> bool {
        let before = self.own.0.len();
        self.own = self.own.keeping(|each| each.flag != "test" || each.value != target);
        self.own.0.len() < before
    }

    fn command(&self, session: &Session, notes: &Notes) -> Command {
        let mut cargo = tool::real("cargo");
        cargo.args(self.before.words()).args(self.own.words()).arg("--").args(&self.for_tests);
        // The environment outranks a workspace's .cargo/config.toml.
        for libc in ["GNU", "MUSL"] {
            let triple = format!("{}_UNKNOWN_LINUX_{libc}", env::consts::ARCH.to_uppercase());
            cargo.env(format!("CARGO_TARGET_{triple}_RUNNER"), Path::new(SHIM).with_file_name(libtest::RUNNER));
        }
        cargo.env("RUSTDOC", Path::new(SHIM).with_file_name("rustdoc")).env("CARGO_TERM_COLOR", "never");
        cargo.env(libtest::SESSION, &session.name).env(Notes::VARIABLE, &notes.0);
        cargo
    }

    /// Plants in one target of each kind, since each costs a build. The library is last, as the others depend on it.
    fn plant(&self, token: &str, passing: &[String], session: &Session, notes: &Notes) -> io::Result<()> {
        let targets: Vec<_> = passing.iter().filter_map(|line| line.split_once(' ')).collect();
        let integration = targets.iter().find(|(flag, _)| flag.starts_with("--test="));
        let unit = targets.iter().find(|(flag, _)| !flag.starts_with("--test=") && *flag != "--doc");
        let only_doctests = targets.first().filter(|_| integration.or(unit).is_none());
        for (flag, root) in [integration, unit, only_doctests].into_iter().flatten() {
            let source = tool::text_of(Path::new(root));
            let used = STYLES.iter().filter(|(name, _)| name.starts_with("assert") || source.contains(name));
            let test = |(name, call): &(&str, &str)| match *flag {
                "--doc" => format!("/// ```\n/// {call};\n/// ```\n#[allow(dead_code)]\nfn {token}_{name}() {{}}\n"),
                _ => format!("#[test]\nfn {token}_{name}() {{ {call}; }}\n"),
            };
            let _planted = Appended::to(Path::new(root), &used.map(test).collect::<String>())?;
            let mut invocation = self.clone();
            invocation.select(&[flag, token]);
            invocation.keep_going();
            tool::watch(invocation.command(session, notes).env(libtest::PLANT, token), false, |_| Ok(()))?;
        }
        Ok(())
    }
}

fn absent_target(errors: &str) -> Option<&str> {
    errors.split_once("error: no test target named `")?.1.split('`').next()
}

fn build_failure(ended: &Ended) -> Option<(String, Failure)> {
    let start = ended.errors.find("\nerror").map_or(0, |at| at + 1);
    let detail = if ended.errors.starts_with("error") { &ended.errors } else { &ended.errors[start..] };
    let is_usage =
        ["\nUsage: ", "could not find `Cargo.toml`", "error: no tests to run"].iter().any(|sign| detail.contains(sign));
    if ended.code == 0 || !detail.starts_with("error") || is_usage {
        return None;
    }
    let first = detail.split("\n\nerror").next().unwrap_or_default();
    let at = first.lines().find_map(|line| line.trim().strip_prefix("--> ")).unwrap_or_default();
    let file = at.split(':').next().unwrap_or_default();
    let is_a_test_target = Path::new(file).parent().is_some_and(|folder| folder.ends_with("tests"));
    let headline = first.lines().next().unwrap_or_default();
    let failure = Failure {
        message: if at.is_empty() { first } else { headline }.into(),
        detail: first.into(),
        at: at.rsplit_once(':').unwrap_or_default().0.into(),
        place: format!("{file} {headline}"),
    };
    Some((if is_a_test_target { in_workspace(Path::new(file)) } else { "build".into() }, failure))
}
