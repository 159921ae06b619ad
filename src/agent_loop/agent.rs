//! One run of the user's agent, on the host. It starts only once its process is on record, so a resumed loop always
//! knows whether it ran, and whether it still does.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Waits for the word, leaves a mark, and becomes the agent.
const GATE: &str = r#"read -r _ && : > "$REPROVE_MARK" && exec sh -c "$0" < "$REPROVE_PROMPT_FILE""#;

/// A pid is used again, and the other two tell this process from a later one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pid: i32,
    boot: String,
    started_at: String,
}

/// The files of one role in one iteration.
pub struct Dispatch {
    pub role: &'static str,
    pub iteration: u64,
    pub folder: PathBuf,
}

impl Process {
    /// A zombie has ended.
    fn alive(pid: i32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().into();
        (!matches!(fields[0], "Z" | "X")).then_some(Self { pid, boot, started_at: fields.get(19)?.to_string() })
    }

    pub fn is_alive(&self) -> bool {
        Self::alive(self.pid).as_ref() == Some(self)
    }

    /// Then ends what it left running, which could otherwise change the worktree later.
    pub async fn ended(&self) {
        let was_alive = self.is_alive();
        while self.is_alive() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        if was_alive {
            self.end_group();
        }
    }

    pub fn end(&self) {
        if self.is_alive() {
            self.end_group();
        }
    }

    /// Only for a process that was seen alive a moment ago, or is our own child and not yet reaped.
    pub fn end_group(&self) {
        let _ = Pid::from_raw(self.pid).map(|group| kill_process_group(group, Signal::KILL));
    }
}

impl Dispatch {
    pub fn file(&self, ending: &str) -> PathBuf {
        self.folder.join(format!("{}-{}.{ending}", self.iteration, self.role))
    }

    pub fn has_run(&self) -> bool {
        self.file("started").exists()
    }

    /// The process waits until it is released, and ends if this one does first.
    pub fn prepare(&self, command: &str, prompt: &str, worktree: &Path) -> io::Result<(Child, Process)> {
        let _ = fs::remove_file(self.file("started"));
        fs::write(self.file("prompt"), prompt)?;
        let mut shell = Command::new("sh");
        shell.args(["-c", GATE, command]).current_dir(worktree).process_group(0).stdin(Stdio::piped());
        shell.env("REPROVE_MARK", self.file("started")).env("REPROVE_PROMPT_FILE", self.file("prompt"));
        shell.env("REPROVE_ROLE", self.role).env("REPROVE_ITERATION", self.iteration.to_string());
        let child = shell.stdout(File::create(self.file("out"))?).stderr(File::create(self.file("err"))?).spawn()?;
        let process = Process::alive(child.id() as i32).ok_or_else(|| io::Error::other("it ended at once"))?;
        Ok((child, process))
    }
}

pub fn release(child: &mut Child) -> io::Result<()> {
    child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?.write_all(b"\n")
}
