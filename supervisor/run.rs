//! Runs the command and watches it until it ends or passes a limit.

use std::{
    fs::{File, Permissions},
    io::{self, Read},
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
        unix::{fs::PermissionsExt, process::ExitStatusExt},
    },
    process::ExitStatus,
    time::{Duration, Instant},
};

use crate::{
    adapters,
    capture::Capture,
    cgroup,
    channel::Channel,
    identity::command_as,
    pod,
    protocol::{CHUNK, ExitInfo, HOME, Job, Reply, SCRATCH},
    sys,
};

/// A test may fill a disk and clean up after itself, so disks are sampled as well as read at the end.
const SAMPLE_EVERY_MS: u16 = 50;
const DAEMON: RawFd = 0;
const SKIPPED: RawFd = -1;

pub fn run(job: &Job, uid: u32, channel: &mut Channel) -> io::Result<()> {
    let records = adapters::open_records()?;
    let mut endings = sys::child_endings()?;
    // A tree other than the candidate's may lack the working folder.
    sys::create_files_as(uid);
    let _ = std::fs::create_dir_all(&job.directory);
    sys::create_files_as(0);
    let directory = if std::path::Path::new(&job.directory).is_dir() { &job.directory } else { HOME };
    let started = Instant::now();
    let ((stdout, to_stdout), (stderr, to_stderr)) = (Stream::open(job)?, Stream::open(job)?);
    let child = command_as(uid, "/bin/sh")
        .args(["-c", "--", &job.command])
        .current_dir(directory)
        .envs(job.environment.iter().cloned())
        .stdout(to_stdout)
        .stderr(to_stderr)
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot start /bin/sh in the image: {error}")))?;
    let mut pipes = Pipes { stdout, stderr, records, record_bytes: 0, buffer: vec![0; CHUNK] };

    let mut ending = ExitInfo::default();
    let mut status: Option<ExitStatus> = None;
    let mut next_sample = Duration::ZERO;
    while status.is_none() && !ending.timed_out && !ending.output_exceeded {
        let [out, err, records] = pipes.descriptors();
        let [daemon_gone, child_ended, ready @ ..] =
            sys::readable([DAEMON, endings.as_raw_fd(), out, err, records], SAMPLE_EVERY_MS.into())?;
        if daemon_gone {
            return Err(io::Error::other("the daemon closed the channel"));
        }
        pipes.read(ready, channel)?;
        if child_ended {
            endings.read_exact(&mut [0; 128])?;
            while let Some((pid, ended)) = sys::reap(false) {
                if pid == child.id() {
                    status.get_or_insert(ended);
                }
            }
        }
        let elapsed = started.elapsed();
        if elapsed >= next_sample {
            ending.disk_full |= any_disk_full()?;
            next_sample = elapsed + Duration::from_millis(SAMPLE_EVERY_MS.into());
        }
        ending.timed_out = status.is_none() && elapsed >= Duration::from_millis(job.timeout_ms);
        ending.output_exceeded = pipes.total() > job.output_limit;
    }
    ending.duration_ms = started.elapsed().as_millis() as u64;
    ending.disk_full |= any_disk_full()?;

    sys::kill_all();
    while sys::reap(true).is_some() {}
    pipes.drain(channel)?;

    ending.exit_code = status.and_then(|status| status.code()).map(|code| code as u8);
    ending.signal = status.and_then(|status| status.signal()).map(|signal| signal as u8);
    // The command could print the same complaint itself, so the shell is asked again, to parse and not to run.
    let parse = || command_as(uid, "/bin/sh").args(["-nc", "--", &job.command]).output();
    ending.bad_syntax = ending.exit_code == Some(2) && parse().is_ok_and(|parsed| parsed.status.code() == Some(2));
    ending.oom_kills = cgroup::oom_kills()?;
    ending.forks_refused = cgroup::forks_refused()?;
    ending.stdout_bytes = pipes.stdout.capture.total;
    ending.stderr_bytes = pipes.stderr.capture.total;
    pipes.stdout.send(Reply::Stdout, channel)?;
    pipes.stderr.send(Reply::Stderr, channel)?;
    adapters::collect(job, uid, channel)?;
    channel.send(&Reply::Ended(ending))
}

fn any_disk_full() -> io::Result<bool> {
    let most_files = pod::limits().map_or(u64::MAX, |limits| limits.files);
    SCRATCH.iter().try_fold(false, |full, path| Ok(full || sys::is_full(path, most_files)?))
}

struct Pipes {
    stdout: Stream,
    stderr: Stream,
    records: File,
    record_bytes: u64,
    buffer: Vec<u8>,
}

impl Pipes {
    fn descriptors(&self) -> [RawFd; 3] {
        [self.stdout.descriptor(), self.stderr.descriptor(), self.records.as_raw_fd()]
    }

    fn total(&self) -> u64 {
        self.stdout.capture.total + self.stderr.capture.total + self.record_bytes
    }

    fn read(&mut self, [stdout, stderr, records]: [bool; 3], channel: &mut Channel) -> io::Result<()> {
        if stdout {
            self.stdout.read(&mut self.buffer)?;
        }
        if stderr {
            self.stderr.read(&mut self.buffer)?;
        }
        if records {
            let length = self.records.read(&mut self.buffer)?;
            self.record_bytes += length as u64;
            channel.send(&Reply::Records(self.buffer[..length].to_vec()))?;
        }
        Ok(())
    }

    fn drain(&mut self, channel: &mut Channel) -> io::Result<()> {
        loop {
            match sys::readable(self.descriptors(), 0)? {
                [false, false, false] => return Ok(()),
                ready => self.read(ready, channel)?,
            }
        }
    }
}

struct Stream {
    pipe: Option<File>,
    capture: Capture,
}

impl Stream {
    fn open(job: &Job) -> io::Result<(Self, io::PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let pipe = File::from(OwnedFd::from(reader));
        // Writing to /dev/stdout opens it again, as the command's user.
        pipe.set_permissions(Permissions::from_mode(0o622))?;
        // In a Pod the command owns the pipe, and could take what we were about to read.
        sys::never_block(&pipe)?;
        Ok((Self { pipe: Some(pipe), capture: Capture::keeping(job.kept_output) }, writer))
    }

    fn descriptor(&self) -> RawFd {
        self.pipe.as_ref().map_or(SKIPPED, File::as_raw_fd)
    }

    fn read(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        match self.pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(buffer)) {
            Ok(0) => self.pipe = None,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            length => self.capture.push(&buffer[..length?]),
        }
        Ok(())
    }

    fn send(self, frame: fn(Vec<u8>) -> Reply, channel: &mut Channel) -> io::Result<()> {
        self.capture.into_bytes().chunks(CHUNK).try_for_each(|chunk| channel.send(&frame(chunk.to_vec())))
    }
}
