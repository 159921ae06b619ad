//! A workspace and a state folder that belong to one test.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Outcome, cluster, docker, output_of};

pub const BINARY: &str = env!("CARGO_BIN_EXE_reprove");

/// Those that every lab has.
const IMAGES: [&str; 4] = ["python", "node", "go", "rust"];

/// A state folder in which the stock images are pinned. It outlasts the run, so each is built once.
static STOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let state = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stock");
    for name in IMAGES {
        for arguments in [["image", "build", name], ["doctor", "--image", name]] {
            Outcome::of(isolated(&state, &state).args(arguments)).exits(0);
        }
    }
    state
});

/// The same for the test cluster, with the one image that its tests use.
static PUBLISHED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = cluster::folder().unwrap();
    let state = folder.join("stock");
    if !state.join("published").exists() {
        fs::create_dir_all(state.join("pins")).unwrap();
        fs::copy(STOCK.join("pins/python.json"), state.join("pins/python.json")).unwrap();
        output_of(Command::new("cp").arg("-r").args([&STOCK.join("layers"), &state]));
        let mut publish = isolated(&state, &state);
        Outcome::of(publish.args(["image", "publish", "--config"]).arg(folder.join("reprove.toml"))).exits(0);
    }
    state
});

fn isolated(state: &Path, settings: &Path) -> Command {
    let mut command = Command::new(BINARY);
    command.env("REPROVE_STATE_DIR", state).env("XDG_CONFIG_HOME", settings);
    command.env_remove("REPROVE_SOCKET").env_remove("REPROVE_CONFIG");
    command
}

pub struct Lab(TempDir);

impl Lab {
    pub fn without_image() -> Self {
        let lab = Self(tempfile::tempdir().unwrap());
        ["work", "state"].iter().for_each(|folder| fs::create_dir(lab.path(folder)).unwrap());
        lab
    }

    pub fn new() -> Self {
        let lab = Self::without_image();
        fs::create_dir(lab.path("state/pins")).unwrap();
        IMAGES.iter().for_each(|name| lab.pin(name));
        let mut records = vec![STOCK.join("layers")];
        if cluster::folder().is_some() {
            records.push(PUBLISHED.join("published"));
            lab.configure("");
        }
        output_of(Command::new("cp").arg("-r").args(records).arg(lab.path("state")));
        lab
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let lab = Self::new();
        files.iter().for_each(|(name, text)| lab.write(name, text));
        lab
    }

    /// For a stock image that few tests need, and that is built only for those.
    pub fn with_image(name: &str, files: &[(&str, &str)]) -> Self {
        static BUILDING: Mutex<()> = Mutex::new(());
        let _alone = BUILDING.lock();
        Outcome::of(isolated(&STOCK, &STOCK).args(["image", "build", name])).exits(0);
        let lab = Self::with(files);
        lab.pin(name);
        lab
    }

    fn pin(&self, name: &str) {
        let file = format!("pins/{name}.json");
        fs::copy(STOCK.join(&file), self.path("state").join(&file)).unwrap();
    }

    /// Commits the first files, and writes the second over them.
    pub fn changed(base: &[(&str, &str)], change: &[(&str, &str)]) -> Self {
        let lab = Self::with(base);
        lab.commit();
        change.iter().for_each(|(name, text)| lab.write(name, text));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `name` is relative to the workspace.
    pub fn file(&self, name: &str) -> PathBuf {
        self.path("work").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.file(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// `name` is relative to the lab.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn count_files(&self, folder: &str) -> usize {
        fs::read_dir(self.path(folder)).unwrap().count()
    }

    /// An upload that claims that the command exits 0, with one file of this size.
    pub fn archive(&self, command: &str, size: usize) -> Vec<u8> {
        self.archive_with(command, "candidate/file", vec![1; size])
    }

    pub fn archive_with(&self, command: &str, member: &str, content: Vec<u8>) -> Vec<u8> {
        let expected = json!({"required_commands": [command]});
        let claim = json!({"id": "a", "type": "tests_executed", "statement": "s", "expected": expected});
        let (run, claims) = (
            json!({"run_id": "r", "artifacts": {"commands": [{"cmd": command}]}}),
            json!({"run_id": "r", "claims": [claim]}),
        );
        let request = json!({"version": 1, "run": run, "claims": claims, "options": {"exit_code_only": true}});
        let mut archive = tar::Builder::new(Vec::new());
        for (name, content) in [("request.json", request.to_string().into_bytes()), (member, content)] {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, name, content.as_slice()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    pub fn configure(&self, toml: &str) {
        self.write("../reprove/config.toml", format!("{toml}\n{}", cluster::settings()));
    }

    /// Replaces the default policy.
    pub fn policy(&self, toml: &str) {
        self.write("../reprove/policies/default.toml", toml);
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path("work"));
        shell.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_SYSTEM", "/dev/null")]);
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        output_of(&mut shell)
    }

    /// Commits everything, and returns the commit's id.
    pub fn commit(&self) -> String {
        self.shell(
            "test -e .git || git init -qb main; git add -A; git commit -qm work --allow-empty; git rev-parse HEAD",
        )
    }

    /// Commits as if a remote's default branch had it, so that it is the base of what follows.
    pub fn publish(&self) {
        self.commit();
        self.shell("git update-ref refs/remotes/origin/main HEAD");
    }

    pub fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = isolated(&self.path("state"), self.0.path());
        command.args(arguments).current_dir(self.path("work"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.command(arguments).arg("--json"))
    }

    pub fn check_command(&self, command: &str, flags: &[&str]) -> Command {
        self.command(&[&["check", "--json", "--command", command], flags].concat())
    }

    pub fn check(&self, command: &str, flags: &[&str]) -> Outcome {
        Outcome::of(&mut self.check_command(command, flags))
    }

    /// Claims only that the command exits 0.
    pub fn exits_zero(&self, command: &str) -> Outcome {
        self.check(command, &["--exit-code-only"])
    }

    /// Writes a run file and a claims file beside the workspace. Each claim is a type and its `expected`.
    pub fn write_claims(&self, artifacts: Value, claims: &[(&str, Value)]) {
        let claim = |(id, (kind, expected))| json!({"id": id, "type": kind, "statement": "s", "expected": expected});
        let claims: Vec<_> = claims.iter().cloned().enumerate().map(claim).collect();
        self.write("../run.json", json!({"run_id": "r", "workspace": "work", "artifacts": artifacts}).to_string());
        self.write("../claims.json", json!({"run_id": "r", "claims": claims}).to_string());
    }

    pub fn verify_run(&self, flags: &[&str]) -> Outcome {
        self.run(&[&["verify-run", "--run", "../run.json", "--claims", "../claims.json"], flags].concat())
    }

    pub fn stock_image(&self) -> String {
        let listed = self.run(&["image", "list"]).json;
        listed["images"].as_array().unwrap().iter().find(|image| image["name"] == "python").unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// The label that this state folder's containers carry, once it has started a service.
    pub fn instance(&self) -> Option<String> {
        use std::os::unix::fs::MetadataExt;
        let name = fs::read_link(self.path("state/uids/instance")).ok()?;
        Some(format!("reprove.instance={}-{:x}", name.display(), self.path("state/uids").metadata().ok()?.ino()))
    }

    /// The tags by which this state folder keeps its images, the newest image's first.
    pub fn tags(&self) -> Vec<String> {
        let Some(label) = self.instance() else { return Vec::new() };
        let filter = format!("reference=reprove-*:{}.*", label.trim_start_matches("reprove.instance="));
        let mut images = Command::new("docker");
        let listed = images.args(["images", "--format", "{{.Repository}}:{{.Tag}}", "--filter", &filter]).output();
        String::from_utf8_lossy(&listed.map(|output| output.stdout).unwrap_or_default())
            .lines()
            .map(Into::into)
            .collect()
    }

    pub fn containers(&self) -> Vec<String> {
        let listed = self.instance().map(|label| match cluster::folder() {
            Some(_) => cluster::kubectl(&format!("get pods --output=name --selector={label}")),
            None => docker(&["ps", "-aq", "--filter", &format!("label={label}")]),
        });
        listed.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// The sandboxes of this lab that have a process with this name.
    pub fn running(&self, program: &str) -> Vec<String> {
        let top = |id: &String| Command::new("docker").args(["top", id, "-o", "pid,comm"]).output().unwrap().stdout;
        self.containers().into_iter().filter(|id| String::from_utf8_lossy(&top(id)).contains(program)).collect()
    }

    pub fn is_running(&self, program: &str) -> bool {
        !self.running(program).is_empty()
    }
}

/// A deleted state folder's tags would keep its images on the engine for weeks.
impl Drop for Lab {
    fn drop(&mut self) {
        let tags = self.tags();
        if !tags.is_empty() {
            let _ = Command::new("docker").args(["rmi", "--no-prune"]).args(tags).output();
        }
    }
}
