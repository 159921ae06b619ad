//! A call that starts a process, or writes, moves or removes a file, outside a guard.

use super::{Rule, Severity, Site};
use crate::analysis::audit::site::{arguments, last_part};

pub const RULE: Rule = Rule {
    id: "AH-S101",
    severity: Severity::High,
    title: "Process or file change with no guard",
    impact: "If a model chooses the arguments, or the step is retried, this acts on the host unchecked.",
    remediation: "Check the arguments and make it safe to repeat, or suppress this with the reason that it is.",
};

/// Each module, and its functions.
const PYTHON: [(&str, &str); 4] = [
    (
        "os",
        "system popen remove unlink rename replace rmdir removedirs truncate execv execve execvp execl execlp posix_spawn spawnv spawnl",
    ),
    ("subprocess", "run call check_call check_output Popen getoutput getstatusoutput"),
    ("asyncio", "create_subprocess_exec create_subprocess_shell"),
    ("shutil", "rmtree move copy copy2 copyfile copytree"),
];
const FILE_CHANGES: &str =
    "writeFile appendFile createWriteStream unlink rm rmdir rename truncate outputFile remove cp copyFile";
const SCRIPT: [(&str, &str); 5] = [
    ("child_process", "exec execFile spawn fork"),
    ("execa", "execa execaCommand"),
    ("fs", FILE_CHANGES),
    ("fs.promises", FILE_CHANGES),
    ("fs-extra", FILE_CHANGES),
];
const OPENERS: [&str; 9] = [
    "open",
    "io.open",
    "codecs.open",
    "gzip.open",
    "bz2.open",
    "lzma.open",
    "aiofiles.open",
    "fs.open",
    "fs.promises.open",
];

pub fn look(site: &Site) -> Option<String> {
    let name = site.calls(|name| {
        let name = name.trim_end_matches("Sync");
        let (owner, function) = name.rsplit_once('.').unwrap_or_default();
        let known = if site.is_python() { &PYTHON[..] } else { &SCRIPT };
        known.iter().any(|(module, functions)| *module == owner && functions.split(' ').any(|own| own == function))
            || (site.is_python()
                && ["write_text", "write_bytes", "unlink", "rmdir"].contains(&function)
                && owner != "self")
            || (last_part(name) == "open" && opens_to_write(site, name))
    })?;
    // Going through a shell is another risk than the same call without one.
    let has_a_shell = site.keywords(site.node).iter().any(|(key, value)| key == "shell" && value.kind() != "false");
    (!site.is_guarded()).then(|| if has_a_shell { name + " with a shell" } else { name })
}

fn opens_to_write(site: &Site, name: &str) -> bool {
    // A path's own `open` takes the mode first.
    let place = match name {
        _ if OPENERS.contains(&name) && site.is_python() != name.starts_with("fs.") => 1,
        _ if site.is_python() && name.contains('.') => 0,
        _ => return false,
    };
    let by_name = site.keywords(site.node).into_iter().find(|(key, _)| key == "mode").map(|(_, value)| value);
    let mode = by_name.or(arguments(site.node).get(place).copied()).and_then(|mode| site.literal(mode));
    mode.is_some_and(|mode| {
        mode.len() <= 3 && mode.contains(['w', 'a', 'x', '+']) && mode.chars().all(|each| "rwaxbt+".contains(each))
    })
}
