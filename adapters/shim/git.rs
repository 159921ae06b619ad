//! The claimant's `.git` never enters the sandbox. A test that calls git finds a repository with one commit instead.
//!
//! It is made on first use, since most runs never ask and a large tree takes a while to add.

use std::{env, fs, io, path::Path, process::Stdio};

use crate::{
    arguments::Arguments,
    orders,
    protocol::{SAFE_WORKSPACE, WORKSPACE},
    tool,
};

const DATE: &str = "2000-01-01T00:00:00Z";

pub fn run(words: Vec<String>) -> io::Result<Option<u8>> {
    let arguments = Arguments::parse(words, "C c git-dir work-tree");
    let is_inside = |path: &str| std::path::absolute(path).is_ok_and(|path| path.starts_with(WORKSPACE));
    let folder = arguments.0.iter().find(|each| each.flag == "C").map_or(".", |each| &each.value);
    let needs_none = matches!(arguments.operands().next(), None | Some("init" | "version" | "help"));
    let is_named = arguments.0.iter().any(|each| each.value.contains(WORKSPACE));
    if (is_inside(folder) || is_named) && !needs_none {
        // Tests may run side by side.
        let turn = fs::File::open(WORKSPACE)?;
        turn.lock()?;
        if !Path::new(WORKSPACE).join(".git").exists() {
            create()?;
        }
    }
    Ok(None)
}

fn create() -> io::Result<()> {
    let git = |arguments: &[&str]| {
        let mut git = tool::real("git");
        git.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).current_dir(WORKSPACE);
        for role in ["AUTHOR", "COMMITTER"] {
            git.envs(
                [("NAME", "reprove"), ("EMAIL", "reprove@localhost"), ("DATE", DATE)]
                    .map(|(part, value)| (format!("GIT_{role}_{part}"), value)),
            );
        }
        // In a Pod the folder is root's.
        git.envs(SAFE_WORKSPACE);
        git.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().map(drop)
    };
    git(&["init", "--template=", "--initial-branch=main"])?;
    let info = Path::new(WORKSPACE).join(".git/info");
    fs::create_dir_all(&info)?;
    // What runners leave behind, and users keep in ignore files of their own.
    fs::write(info.join("exclude"), "__pycache__/\n.pytest_cache/\n*.egg-info/\nnode_modules/\n/target/\n")?;
    git(&["add", "--all"])?;
    git(&["commit", "--allow-empty", "--message=The tree under test"])?;
    orders::tag().map_or(Ok(()), |tag| git(&["tag", "--annotate", "--message=The nearest tag", "--", &tag]))
}
