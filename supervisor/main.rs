//! PID 1 of every sandbox: measures it, unpacks the workspace, runs what it is told to and reports.
//!
//! It uses the standard library alone, and one thread so that a process flood cannot starve it.
//! When it exits, the kernel ends every other process in the container.

mod adapters;
mod capture;
mod cgroup;
mod channel;
mod identity;
mod landlock;
mod pod;
mod probe;
mod protocol;
mod run;
mod seccomp;
mod sys;
mod unpack;
mod warm_up;

use std::{env, fs, io, process::ExitCode};

use channel::Channel;
use protocol::{Order, Reply};
use unpack::Unpacker;

fn main() -> ExitCode {
    let mut channel = Channel::standard();
    let outcome = match env::args().nth(1).as_deref() {
        Some("probe") => channel.send(&Reply::Facts(probe::own_facts())),
        _ => supervise(&mut channel),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = channel.send(&Reply::Fault(error.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn supervise(channel: &mut Channel) -> io::Result<()> {
    // A Pod is attached to after it starts, and what it wrote before then is lost.
    let Order::Probe { uid } = channel.receive()? else {
        return Err(io::Error::other("the first order must be the probe"));
    };
    channel.send(&Reply::Hello { version: protocol::VERSION })?;
    let arguments: Vec<_> = env::args().collect();
    if let [_, mode, pids, files, _] = arguments.as_slice()
        && mode == protocol::IN_A_POD
    {
        pod::enter(pids, files)?;
    }
    if let [_, _, .., open_files] = arguments.as_slice() {
        identity::allow_open_files(open_files.parse().map_err(io::Error::other)?);
    }
    let prepared = fs::create_dir(protocol::BYTECODE).and_then(|()| adapters::make_records());
    // The facts say better what is wrong with a container in which that failed.
    channel.send(&Reply::Facts(probe::facts_as(uid)))?;
    prepared?;

    let mut unpacker = Unpacker::writing_as(uid);
    let job = loop {
        match channel.receive()? {
            Order::File { path, executable, data } => unpacker.file(&path, executable, &data)?,
            Order::Append(data) => unpacker.append(&data)?,
            Order::Link { path, target } => unpacker.link(&path, &target)?,
            Order::Remove(path) => unpacker.remove(&path)?,
            _ if unpacker.is_out_of_room() => return channel.send(&Reply::NoRoom),
            Order::Probe { .. } => unpacker.aside(|| channel.send(&Reply::Facts(probe::facts_as(uid))))?,
            Order::WarmUp { command, environment } => {
                unpacker.aside(|| warm_up::run(&command, environment, uid, channel))?;
            }
            Order::Run(job) => break job,
        }
    };
    drop(unpacker);
    adapters::prepare(&job)?;
    run::run(&job, uid, channel)?;
    // A plan has more steps. Otherwise this waits, since taking a container down is costly and the daemon chooses when.
    while let Ok(Order::Run(job)) = channel.receive() {
        run::run(&job, uid, channel)?;
    }
    Ok(())
}
