//! Runs that reached a limit. A limit is never blamed on the work.

use crate::model::{
    Error,
    policy::Limits,
    run::{ExitInfo, Outcome},
};

/// Why nothing in the run can be taken at face value.
pub fn obstacle(outcome: &Outcome, limits: &Limits) -> Option<Error> {
    match outcome {
        Outcome::WorkspaceDidNotFit => Some(workspace_too_large(limits)),
        Outcome::SupervisorOutOfMemory => Some(out_of_memory(limits)),
        Outcome::Ended { ending, .. } => exhausted(ending, limits),
    }
}

pub fn limit_hit(outcome: &Outcome, limits: &Limits) -> Option<Error> {
    obstacle(outcome, limits).or_else(|| cut_off(outcome.ending()?, limits))
}

/// The command is malformed or a resource ran out, so no failure in the run, and no success, can be taken at face value.
fn exhausted(ending: &ExitInfo, limits: &Limits) -> Option<Error> {
    let mut verdict = if ending.bad_syntax {
        Error::bad_input("The command is not valid shell syntax. It runs under `sh -c`, not bash.")
    } else if ending.oom_kills > 0 {
        out_of_memory(limits)
    } else if ending.forks_refused > 0 {
        Error::process_limit(format!(
            "The run reached its limit of {} processes and threads. If the work needs more, raise `limits.pids`.",
            limits.pids
        ))
    } else if ending.disk_full {
        disk_full(limits)
    } else {
        return None;
    };
    if ending.exit_code == Some(0) {
        verdict.reason += " The command exited 0 all the same.";
    }
    Some(verdict)
}

/// The supervisor stopped the command. What had failed by then still counts.
pub fn cut_off(ending: &ExitInfo, limits: &Limits) -> Option<Error> {
    if ending.output_exceeded {
        Some(Error::output_limit(format!(
            "The command was stopped after {} MiB of output. Make it quieter, or raise `limits.output_mib`.",
            limits.output_mib
        )))
    } else {
        let reason = format!(
            "The command was stopped after {} s. If it needs longer, raise the time-out.",
            limits.timeout_seconds
        );
        ending.timed_out.then(|| Error::timed_out(reason))
    }
}

fn out_of_memory(limits: &Limits) -> Error {
    Error::out_of_memory(format!(
        "The kernel killed a process at the limit of {} MiB of memory, which files count toward. \
         If the work needs more, raise `limits.memory_mib`.",
        limits.memory_mib
    ))
}

fn workspace_too_large(limits: &Limits) -> Error {
    Error::disk_full(format!(
        "The workspace does not fit in {} MiB and {} files, so the command was not started. \
         Ignore what the tests do not need, or raise `limits.disk_mib` or `limits.files`.",
        limits.disk_mib, limits.files
    ))
}

pub fn disk_full(limits: &Limits) -> Error {
    Error::disk_full(format!(
        "The run filled a folder's {} MiB or {} files. If the work needs more, raise `limits.disk_mib` or `limits.files`.",
        limits.disk_mib, limits.files
    ))
}

pub fn out_of_descriptors(limits: &Limits) -> Error {
    Error::open_file_limit(format!(
        "A process reached its limit of open files, which is {} or else the most that the host grants. If the work \
         needs more, raise `limits.open_files`. `reprove doctor` shows the limit in force.",
        limits.open_files()
    ))
}
