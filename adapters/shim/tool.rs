//! Finding and running the real tool.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    thread,
};

use crate::{
    libtest,
    protocol::{SHIM, SHIM_FOLDER},
};

/// Longer lines arrive in pieces.
const MAX_LINE_BYTES: u64 = 1 << 20;
const KEPT_ERROR_BYTES: usize = 256 << 10;

pub fn real(name: &str) -> Command {
    let path = env::var_os("PATH").unwrap_or_default();
    let places = env::split_paths(&path).chain(["/usr/local/bin".into(), "/usr/bin".into()]);
    // Yarn and nyc 14 each put a script on the PATH that leads back here.
    let leads_back = |file: &Path| {
        let mut start = Vec::new();
        let read = fs::File::open(file).and_then(|file| file.take(1024).read_to_end(&mut start));
        read.is_ok() && start.starts_with(b"#!") && String::from_utf8_lossy(&start).contains(SHIM_FOLDER)
    };
    let is_real = |file: &PathBuf| {
        fs::canonicalize(file).is_ok_and(|file| file.is_file() && file != Path::new(SHIM) && !leads_back(&file))
    };
    Command::new(places.map(|folder| folder.join(name)).find(is_real).unwrap_or_else(|| Path::new("/bin").join(name)))
}

/// Returns only if the tool could not be started.
pub fn become_real(name: &str) -> io::Error {
    let mut arguments = env::args_os().skip(1);
    let mut command =
        if name == libtest::RUNNER { Command::new(arguments.next().unwrap_or_default()) } else { real(name) };
    command.args(arguments).exec()
}

/// As a shell would report it.
pub fn code_of(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

pub struct Ended {
    pub code: u8,
    /// The end of standard error.
    pub errors: String,
}

/// Hands over each line of standard output. Standard error is passed on if `echo` is set.
pub fn watch(command: &mut Command, echo: bool, mut hear: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<Ended> {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let pid = child.id();
    let (ended, gone) = io::pipe()?;
    thread::scope(|scope| {
        let waiting = scope.spawn(move || (child.wait(), drop(gone)).0);
        let errors = scope.spawn(|| {
            let mut kept = Vec::new();
            let keep = |line: &[u8]| {
                kept.extend(line);
                if kept.len() > 2 * KEPT_ERROR_BYTES {
                    kept.drain(..KEPT_ERROR_BYTES);
                }
                let _ = io::stderr().write_all(if echo { line } else { b"" });
                Ok(())
            };
            lines(Until { stream: stderr, ended: &ended }, keep).map(|()| String::from_utf8_lossy(&kept).into_owned())
        });
        lines(Until { stream: stdout, ended: &ended }, &mut hear)?;
        let lost = |_| io::Error::other(format!("lost track of process {pid}"));
        Ok(Ended { code: code_of(waiting.join().map_err(lost)??), errors: errors.join().map_err(lost)?? })
    })
}

/// A reader that has gone away must not hide the results.
pub fn print(text: &[u8]) -> io::Result<()> {
    io::stdout().write_all(text).or(Ok(()))
}

fn lines(stream: impl Read, mut hear: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    while stream.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        hear(&line)?;
        line.clear();
    }
    Ok(())
}

/// Ends with the tool, even if a test left a process behind that holds the stream open.
struct Until<'a, S> {
    stream: S,
    ended: &'a io::PipeReader,
}

impl<S: Read + std::os::fd::AsRawFd> Read for Until<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        use std::os::fd::AsRawFd;
        loop {
            match crate::sys::readable([self.stream.as_raw_fd(), self.ended.as_raw_fd()], -1)? {
                [true, _] => return self.stream.read(buffer),
                // It may have written its last just after the first look.
                [false, true] if crate::sys::readable([self.stream.as_raw_fd()], 0)? == [false] => return Ok(0),
                [false, _] => {}
            }
        }
    }
}

/// Text added to the end of a file, which may be new, and taken away again when this is dropped.
pub struct Appended {
    path: PathBuf,
    before: Option<Vec<u8>>,
}

impl Appended {
    pub fn to(path: &Path, text: &str) -> io::Result<Self> {
        let before = fs::read(path).ok();
        fs::write(path, [before.as_deref().unwrap_or_default(), b"\n", text.as_bytes()].concat())?;
        Ok(Self { path: path.into(), before })
    }
}

impl Drop for Appended {
    fn drop(&mut self) {
        let _ = match &self.before {
            Some(content) => fs::write(&self.path, content),
            None => fs::remove_file(&self.path),
        };
    }
}

pub fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// A file in which child processes leave lines for the shim above them.
pub struct Notes(pub PathBuf);

impl Notes {
    pub const VARIABLE: &str = "REPROVE_NOTES";

    pub fn new() -> io::Result<Self> {
        let path = PathBuf::from(format!("/var/tmp/.reprove-{}", std::process::id()));
        fs::write(&path, "").map(|()| Self(path))
    }

    pub fn add(line: &str) -> io::Result<()> {
        writeln!(fs::File::options().append(true).open(env::var_os(Self::VARIABLE).unwrap_or_default())?, "{line}")
    }

    pub fn lines(&self) -> Vec<String> {
        text_of(&self.0).lines().map(Into::into).collect()
    }
}

impl Drop for Notes {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
