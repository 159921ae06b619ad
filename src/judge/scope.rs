//! Claims about which paths changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{JudgeContext, Judgement, command};
use crate::{
    model::{
        Error, Verdict,
        claim::{Base, BaseSource, PathGlob, RecordedCommand},
        report::{Diagnostic, TruthSource},
        tree::{Entry, Notes, RelPath, Snapshot},
    },
    text::{abbreviated_list, counted},
};

/// The real difference between the base and the workspace.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Changes {
    /// Each path, and whether it is now a symlink.
    paths: BTreeMap<String, bool>,
    source: BaseSource,
}

impl Changes {
    pub fn of(snapshot: &Snapshot, base: Option<&Base>) -> Option<Self> {
        let is_symlink = |path: &RelPath| matches!(snapshot.candidate.get(path.as_bytes()), Some(Entry::Symlink(_)));
        let different = snapshot.base.as_ref()?.differences(&snapshot.candidate);
        let hidden = snapshot.notes.newly_ignored.iter().map(|path| (path.clone(), false));
        let paths = hidden.chain(different.into_iter().map(|path| (path.to_string(), is_symlink(path)))).collect();
        Some(Self { paths, source: base?.source })
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.paths.keys()
    }

    /// Work that was committed to the default branch looks like no work at all.
    pub(super) fn may_hide_the_work(&self) -> bool {
        self.source == BaseSource::Inferred && self.paths.is_empty()
    }
}

/// Which paths a change may touch.
pub enum Rule<'a> {
    Only(&'a [PathGlob]),
    Not(&'a [PathGlob]),
}

impl Rule<'_> {
    fn patterns(&self) -> &[PathGlob] {
        let (Self::Only(patterns) | Self::Not(patterns)) = self;
        patterns
    }

    /// Where a forbidding pattern could be read two ways, the reading that supports less wins.
    fn is_broken_by(&self, path: &str, is_symlink: bool, notes: &Notes) -> bool {
        // In a subfolder, people write patterns from there or from the repository's root.
        let from_root = notes.subfolder.as_ref().map(|folder| format!("{folder}/{path}"));
        let mut spellings = [path].into_iter().chain(from_root.as_deref());
        let forbids = |pattern: &PathGlob, path: &str| {
            // A symlink may stand in for a folder.
            pattern.matches(path)
                || pattern.names_folder_of(path)
                || (is_symlink && pattern.matches(&format!("{path}/")))
        };
        match self {
            Self::Only(allowed) => !spellings.any(|path| allowed.iter().any(|pattern| pattern.matches(path))),
            Self::Not(forbidden) => spellings.any(|path| forbidden.iter().any(|pattern| forbids(pattern, path))),
        }
    }

    /// A pattern that matches a change only as its author probably meant it.
    fn ambiguity(&self, changes: &Changes, notes: &Notes) -> Option<Error> {
        let Self::Not(forbidden) = self else { return None };
        forbidden.iter().find_map(|pattern| {
            let readings = pattern.other_readings();
            let path = changes.paths().find(|path| Rule::Not(&readings).is_broken_by(path, false, notes))?;
            Some(Error::not_determinable(format!(
                "{path} changed, and `{pattern}` may be meant to forbid it. End a folder with `/`, and write one \
                 pattern for each alternative: braces and backslashes are literal."
            )))
        })
    }

    fn broken(&self, source: TruthSource, offenders: &[&String]) -> Judgement {
        let (count, paths) = (counted(offenders.len(), "path"), abbreviated_list(offenders));
        let mut reason = match self {
            Self::Only(_) => format!("{count} changed outside the allowed scope: {paths}."),
            Self::Not(_) => format!("{count} changed that may not: {paths}."),
        };
        let names_a_folder = |pattern: &&PathGlob| offenders.iter().any(|path| pattern.names_folder_of(path));
        if let (Self::Only(_), Some(folder)) = (self, self.patterns().iter().find(names_a_folder)) {
            reason += &format!(" To allow what is inside the folder, write `{folder}/`.");
        }
        source.shows(Verdict::out_of_scope(reason)).citing(offenders)
    }
}

pub fn judge(rule: &Rule, context: &JudgeContext) -> Judgement {
    match context.changes {
        Some(changes) if !changes.may_hide_the_work() => by_difference(rule, changes, context),
        Some(_) => {
            by_record(rule, context, "The inferred base is the same as the workspace, so the work may already be in it")
        }
        None => by_record(rule, context, "There is no base to compare the workspace with"),
    }
}

pub fn protected(patterns: &[PathGlob], context: &JudgeContext) -> Judgement {
    let (rule, notes) = (Rule::Not(patterns), &context.snapshot.notes);
    // Either reading of a pattern protects, since the worst that follows is a question to a person.
    let readings: Vec<_> = patterns.iter().flat_map(PathGlob::other_readings).collect();
    let is_protected = |(path, is_symlink): &(&String, &bool)| {
        [&rule, &Rule::Not(&readings)].iter().any(|rule| rule.is_broken_by(path, **is_symlink, notes))
    };
    let changed = context.changes.iter().flat_map(|changes| &changes.paths).filter(is_protected);
    let doubts =
        changed.map(|(path, _)| Diagnostic::at("The contract protects a path that changed", path, 1)).collect();
    let subject =
        RecordedCommand { command: "(protected paths)".into(), working_dir: ".".into(), declared_exit_code: None };
    match command::approval_of(context.approvals, &subject, doubts) {
        Ok(approval) => {
            let reason = if approval.is_some() { "A protected path changed." } else { "No protected path changed." };
            let is_movable = context.changes.is_none_or(|changes| changes.source != BaseSource::Pinned);
            let limit = is_movable.then_some(
                "That the contract is the one you meant: the claimant can move refs. Give --base a full commit id.",
            );
            TruthSource::Filesystem.shows(Verdict::in_scope(reason)).not_proving(limit).resting_on(approval)
        }
        Err(asking) => Judgement { source: TruthSource::Filesystem, ..*asking },
    }
}

fn by_difference(rule: &Rule, changes: &Changes, context: &JudgeContext) -> Judgement {
    let notes = &context.snapshot.notes;
    let is_comparable =
        |path: &str| !notes.missing_submodules.iter().any(|folder| path.starts_with(&format!("{folder}/")));
    let breaking = changes
        .paths
        .iter()
        .filter(|(path, is_symlink)| is_comparable(path) && rule.is_broken_by(path, **is_symlink, notes));
    let offenders: Vec<_> = breaking.map(|(path, _)| path).collect();
    if !offenders.is_empty() {
        return rule.broken(TruthSource::Filesystem, &offenders);
    }
    if let Some(gap) = rule.ambiguity(changes, notes).or_else(|| super::causes::missing_submodules(notes)) {
        return gap.into();
    }
    if notes.more_newly_ignored {
        let reason =
            "The work's new ignore rules hide more files than can be listed. Remove those files, and ask again.";
        return Error::incomplete_snapshot(reason).into();
    }
    let count = counted(changes.paths.len(), "path");
    let reason = match rule {
        Rule::Only(_) => format!("{count} changed, and nothing outside the allowed scope."),
        Rule::Not(_) => format!("{count} changed, and nothing forbidden."),
    };
    let movable = (changes.source != BaseSource::Pinned)
        .then_some("That the base is the one you meant: the claimant can move refs. Give --base a full commit id.");
    let outside = notes.subfolder.as_ref().map(|folder| format!("That nothing changed outside {folder}/."));
    let ignored: Vec<_> = notes.left_out.iter().filter(|path| rule.is_broken_by(path, false, notes)).collect();
    let unseen =
        (!ignored.is_empty()).then(|| format!("Anything about what git ignores: {}.", abbreviated_list(ignored)));
    TruthSource::Filesystem
        .shows(Verdict::in_scope(reason))
        .citing(changes.paths())
        .not_proving(movable)
        .not_proving(outside)
        .not_proving(unseen)
}

fn by_record(rule: &Rule, context: &JudgeContext, why: &str) -> Judgement {
    let listed = context.record.changed_files.iter().map(|path| RelPath::typed(path).map(|path| path.to_string()));
    let listed = match listed.collect::<Result<Vec<_>, _>>() {
        Ok(listed) => listed,
        Err(problem) => return Error::bad_input(format!("In `changed_files`, {problem}.")).into(),
    };
    let offenders: Vec<_> =
        listed.iter().filter(|path| rule.is_broken_by(path, false, &context.snapshot.notes)).collect();
    if offenders.is_empty() {
        return Error::no_base(format!("{why}. Give --base the commit that the work started from.")).into();
    }
    rule.broken(TruthSource::RunArtifact, &offenders)
}
