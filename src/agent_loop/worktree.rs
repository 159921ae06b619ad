//! The git worktree in which the agents work. The user's own checkout, index and branches are never touched.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use bstr::ByteSlice;

use crate::model::Error;

/// The agents' own checkout.
pub struct Worktree {
    pub repository: PathBuf,
    pub folder: PathBuf,
}

impl Worktree {
    /// Returns git's own folder for it. Later commands name that, since an agent can change the `.git` file.
    pub fn create(&self, commit: &str) -> Result<PathBuf, Error> {
        self.remove();
        let add = ["worktree", "add", "--force", "--force", "--detach"].map(OsStr::new);
        git(&self.repository, &[&add[..], &[self.folder.as_os_str(), commit.as_ref()]].concat())?;
        git(&self.folder, &["rev-parse", "--absolute-git-dir"]).map(PathBuf::from)
    }

    pub fn remove(&self) {
        let _ = git(
            &self.repository,
            &["worktree".as_ref(), "remove".as_ref(), "--force".as_ref(), self.folder.as_os_str()],
        );
        let _ = fs::remove_dir_all(&self.folder);
    }

    /// Ignored files stay, since they are slow to make again and reach no sandbox.
    pub fn reset(&self, git_folder: &Path, commit: &str) -> Result<(), Error> {
        self.git(git_folder, &["checkout", "--quiet", "--force", "--detach", commit])?;
        self.git(git_folder, &["clean", "--quiet", "-ffd"]).map(drop)
    }

    /// The files as they are, on top of the baseline, whatever the agent committed. None if nothing differs.
    pub fn commit(&self, git_folder: &Path, baseline: &str, message: &str) -> Result<Option<String>, Error> {
        self.git(git_folder, &["add", "--all"])?;
        let tree = self.git(git_folder, &["write-tree"])?;
        let has_changed = tree != git(&self.repository, &["rev-parse", &format!("{baseline}^{{tree}}")])?;
        has_changed
            .then(|| git(&self.repository, &["commit-tree", "--no-gpg-sign", "-p", baseline, "-m", message, &tree]))
            .transpose()
    }

    /// The paths that differ between the two, outside this folder of the repository.
    pub fn changed_outside(&self, folder: &Path, commits: [&str; 2]) -> Result<Vec<String>, Error> {
        let changed = git(&self.repository, &[&["diff-tree", "-r", "-z", "--name-only"][..], &commits].concat())?;
        Ok(changed.split_terminator('\0').filter(|path| !Path::new(path).starts_with(folder)).map(Into::into).collect())
    }

    pub fn has(&self, branch: &str, commit: &str) -> bool {
        git(&self.repository, &["merge-base", "--is-ancestor", commit, &format!("refs/heads/{branch}")]).is_ok()
    }

    /// Fails if someone else has moved the branch. `from` is empty for a new one.
    pub fn advance(&self, branch: &str, from: &str, to: &str) -> Result<(), Error> {
        if self.has(branch, to) {
            Ok(())
        } else {
            git(&self.repository, &["update-ref", &format!("refs/heads/{branch}"), to, from]).map(drop)
        }
    }

    pub fn point(&self, reference: &str, commit: &str) -> Result<(), Error> {
        git(&self.repository, &["update-ref", reference, commit]).map(drop)
    }

    fn git(&self, git_folder: &Path, arguments: &[&str]) -> Result<String, Error> {
        // Every process that could hold it has ended, and one that was killed leaves it behind.
        let _ = fs::remove_file(git_folder.join("index.lock"));
        let own = ["--git-dir".as_ref(), git_folder.as_os_str(), "--work-tree".as_ref(), self.folder.as_os_str()];
        git(&self.folder, &own.into_iter().chain(arguments.iter().map(OsStr::new)).collect::<Vec<_>>())
    }
}

fn git(folder: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<String, Error> {
    let mut git = Command::new("git");
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]).args(arguments).current_dir(folder);
    for role in ["AUTHOR", "COMMITTER"] {
        git.env(format!("GIT_{role}_NAME"), "reprove loop").env(format!("GIT_{role}_EMAIL"), "");
    }
    let git = git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE").stdin(Stdio::null());
    let problem = match git.output() {
        Ok(output) if output.status.success() => return Ok(output.stdout.to_str_lossy().trim().into()),
        Ok(output) => output.stderr.to_str_lossy().trim().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Error::blocked(format!(
        "git failed in {}: {problem}. Put that right, and run the loop again.",
        folder.display()
    )))
}
