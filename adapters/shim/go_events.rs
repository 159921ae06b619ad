//! From the events of `go test -json` (see `go doc test2json`) to records.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::PathBuf,
};

use crate::{
    go_inner::Nesting,
    json,
    records::{Failure, Session, in_workspace},
    tool::Ended,
};

const KEPT_OUTPUT_BYTES: usize = 16 << 10;

pub struct Reader<'a> {
    session: &'a Session,
    modules: Vec<(String, PathBuf)>,
    /// What each running test has printed, by package and name. A package's own name is empty.
    output: BTreeMap<(String, String), String>,
    build_output: String,
    unbuilt: BTreeSet<String>,
    passing: BTreeSet<String>,
    failing: BTreeSet<String>,
    nesting: BTreeMap<String, Nesting>,
    /// Failures with their ids, by package and by the top-level test whose end will say whether they count.
    held: BTreeMap<(String, String), Vec<(String, Failure)>>,
}

impl<'a> Reader<'a> {
    pub fn new(session: &'a Session, modules: Vec<(String, PathBuf)>) -> Self {
        let (output, build_output, nesting, held) = Default::default();
        let [unbuilt, passing, failing] = Default::default();
        Self { session, modules, output, build_output, unbuilt, passing, failing, nesting, held }
    }

    /// Returns what `go test` would have printed without `-json`.
    pub fn read(&mut self, line: &str, verbose: bool) -> io::Result<String> {
        let Some(event) = json::strings_of(line) else {
            self.note_unbuilt(line);
            return Ok(line.into());
        };
        let [action, package, test, text] =
            ["Action", "Package", "Test", "Output"].map(|key| event.get(key).map_or("", String::as_str));
        let key = (package.to_owned(), test.to_owned());
        let folder = in_workspace(&self.folder_of(package));
        let id = format!("{folder}::{test}");
        let host = self.follow_nesting(action, &key)?;
        match action {
            "build-output" => keep(&mut self.build_output, text),
            "output" => {
                self.note_unbuilt(if test.is_empty() { text } else { "" });
                keep(self.output.entry(key).or_default(), text);
            }
            _ if test.starts_with("Benchmark") && action != "fail" => {}
            "run" => self.session.selected(&id)?,
            "pass" | "skip" if !test.is_empty() => {
                let mut failure = explain(&folder, self.output.remove(&key).unwrap_or_default());
                (failure.detail, failure.place) = Default::default();
                if action == "pass" {
                    self.passing.insert(package.into());
                    self.session.result(&id, "passed", &Failure::default())?;
                } else {
                    self.session.result(&id, "skipped", &failure)?;
                }
            }
            "fail" if !test.is_empty() => {
                let printed = self.output.remove(&key).unwrap_or_default();
                let failure = explain(&folder, printed.clone());
                if let Some(host) = host {
                    self.held.entry((package.into(), host)).or_default().push((id, failure));
                } else {
                    self.failing.insert(package.into());
                    self.session.result(&id, "failed", &failure)?;
                }
                return Ok(if verbose { String::new() } else { printed });
            }
            "fail" if !self.unbuilt.contains(package) && self.failing.insert(package.into()) => {
                // A crash or a time-out ends the package, and its account is with the test that was running.
                let theirs = self.output.iter().filter(|((of, _), _)| of == package).rev();
                let printed: String = theirs.map(|(_, text)| text.as_str()).collect();
                self.session.result(&folder, "failed", &explain(&folder, printed.clone()))?;
                return Ok(if verbose { String::new() } else { printed });
            }
            _ => {}
        }
        Ok(if verbose || (test.is_empty() && text != "PASS\n") { text.into() } else { String::new() })
    }

    /// The folders in which tests passed, and whether anything failed.
    pub fn finish(mut self, ended: &Ended) -> io::Result<(Vec<PathBuf>, bool)> {
        while let Some(host) = self.held.keys().next().cloned() {
            self.release(&host, false)?;
        }
        let detail = format!("{}{}", self.build_output, ended.errors);
        let mut unbuilt: Vec<_> = self.unbuilt.iter().map(|package| in_workspace(&self.folder_of(package))).collect();
        if ended.code != 0 && self.failing.is_empty() && unbuilt.is_empty() && detail.contains(".go:") {
            unbuilt.push("build".into());
        }
        let is_news = |line: &&str| !line.starts_with('#') && !line.starts_with("go: downloading");
        let message = detail.lines().filter(is_news).take(2).collect::<Vec<_>>().join("\n");
        let failure = Failure { place: message.clone(), message, detail, at: String::new() };
        unbuilt.iter().try_for_each(|id| self.session.result(id, "load_failed", &failure))?;
        let passing = self.passing.iter().map(|package| self.folder_of(package)).collect();
        Ok((passing, !self.failing.is_empty() || !unbuilt.is_empty()))
    }

    /// Returns the top-level test inside which this one runs.
    fn follow_nesting(&mut self, action: &str, key: &(String, String)) -> io::Result<Option<String>> {
        let (package, test) = key;
        if test.is_empty() || action == "output" {
            return Ok(None);
        }
        if matches!(action, "pass" | "skip" | "fail") {
            self.release(key, action == "pass")?;
        }
        let folder = self.folder_of(package);
        Ok(self.nesting.entry(package.clone()).or_default().host_of(test, action, &folder))
    }

    /// A subtest's failure always fails its parent, so a failure inside a test that passed was meant to happen.
    fn release(&mut self, host: &(String, String), has_passed: bool) -> io::Result<()> {
        for (id, failure) in self.held.remove(host).unwrap_or_default() {
            if has_passed {
                self.session.result(&id, "expected_failure", &Failure::default())?;
            } else {
                self.failing.insert(host.0.clone());
                self.session.result(&id, "failed", &failure)?;
            }
        }
        Ok(())
    }

    fn note_unbuilt(&mut self, line: &str) {
        if let ["FAIL", package, "[build" | "[setup", "failed]"] = line.split_whitespace().collect::<Vec<_>>()[..] {
            self.unbuilt.insert(package.into());
        }
    }

    fn folder_of(&self, package: &str) -> PathBuf {
        let inside = |(path, folder): &(String, PathBuf)| {
            let rest = package.strip_prefix(path).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some((path.len(), folder.join(rest.trim_start_matches('/'))))
        };
        self.modules.iter().filter_map(inside).max().map_or(package.into(), |(_, folder)| folder)
    }
}

/// Keeps the start, where the first error is.
fn keep(kept: &mut String, text: &str) {
    *kept += &text[..text.floor_char_boundary(KEPT_OUTPUT_BYTES.saturating_sub(kept.len()))];
}

fn explain(folder: &str, detail: String) -> Failure {
    let lines = || detail.lines().map(str::trim);
    let logged = lines().rev().find_map(|line| line.split_once(": ").filter(|(at, _)| at.contains(".go:")));
    let panic = lines().find(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
    let at = logged.map(|(at, _)| format!("{folder}/{at}")).unwrap_or_default();
    Failure {
        message: panic.or(logged.map(|(_, message)| message)).unwrap_or_default().into(),
        place: if panic.is_some() { "panic".into() } else { at.clone() },
        at: at.trim_start_matches("./").into(),
        detail: detail.lines().filter(|line| !line.starts_with("=== ")).collect::<Vec<_>>().join("\n"),
    }
}
