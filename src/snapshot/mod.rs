//! From a working tree and a git revision to content-addressed trees.
//!
//! The client finds the files (`history`, `walk`), hashes them (`inventory`), and writes one tar archive (`send`). The
//! daemon reads that archive (`receive`) into trees whose content stays in it, or on the caller's `shelf`: nothing is
//! ever unpacked on the host.

mod archive;
mod blob;
mod commit;
mod commit_diff;
mod conversion;
mod disk;
mod excerpt;
mod git;
mod held_out;
mod history;
mod identity;
mod ignore;
mod inventory;
mod kept_list;
pub mod memory;
mod path;
pub mod progress;
mod reading;
mod receive;
mod send;
mod shelf;
mod spool;
mod start;
mod supported;
mod tree;
mod walk;
mod workspace;
mod worktree;

use serde::{Deserialize, Serialize};

pub use blob::Blob;
pub use commit::Commit;
pub use excerpt::Excerpt;
pub use git::repository_root;
pub use held_out::read_held_out;
pub use identity::Identity;
pub use inventory::Inventory;
pub use path::RelPath;
pub use reading::{Content, Reading};
pub use receive::{MAX_ARCHIVE_BYTES, receive};
pub use send::{Kept, Submission};
pub use shelf::Shelf;
pub use spool::Spool;
pub use start::Purpose;
pub use tree::{Entry, Kind, Tree};
pub use workspace::Workspace;
pub use worktree::Worktree;

/// The SHA-256 of a file's content.
pub type Digest = [u8; 32];

/// The archive's members.
mod member {
    pub const REQUEST: &str = "request.json";
    pub const NOTES: &str = "notes.json";
    pub const KEPT: &str = "kept";
    pub const CANDIDATE: &str = "candidate";
    pub const BASE: &str = "base";
    pub const HIDDEN: &str = "hidden";
    pub const PACKAGES: &str = "packages";
    pub const IGNORED: &str = "ignored";
}

#[derive(Debug, Default)]
pub struct Snapshot {
    pub candidate: Tree,
    pub base: Option<Tree>,
    /// Declared outputs that git ignores. Claims about outputs see them, and commands do not.
    pub ignored_outputs: Tree,
    /// Held-out tests, laid out as in the workspace.
    pub hidden: Option<Tree>,
    /// Downloads, for building an environment.
    pub packages: Tree,
    pub notes: Notes,
    /// An archive that has a list of kept files, even an empty one, asks for its own to be kept.
    pub is_to_be_kept: bool,
}

/// What the client saw and did not send.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notes {
    /// Some of the ignored files and folders.
    pub left_out: Vec<String>,
    /// Files that only the candidate's ignore rules hide. For scope, they are changes.
    pub newly_ignored: Vec<String>,
    pub more_newly_ignored: bool,
    /// Submodules that are not checked out, or lack the base's commit.
    pub missing_submodules: Vec<String>,
    /// Where the workspace is in its repository, unless at the root.
    pub subfolder: Option<String>,
    /// Set if the candidate is a commit rather than the working tree.
    pub candidate_commit: Option<String>,
    /// `core.autocrlf`. Left out if false, for a daemon that does not know it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub converts_line_endings: bool,
}
