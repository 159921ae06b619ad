//! All the trees of one request.

use serde::{Deserialize, Serialize};

use super::Tree;

/// The trees that a caller sent.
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
    /// The nearest tag in the base's history, and how many commits lie between the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<(String, u32)>,
}
