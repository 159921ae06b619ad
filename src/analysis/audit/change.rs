//! From the files of one tree, or those that differ between two, to the findings that stand.

use std::{cmp::Reverse, collections::HashMap, io};

use super::{
    file::{Examined, MAX_FILE_BYTES, examine},
    suppressions::Suppressions,
};
use crate::{
    model::{
        Error,
        audit::{Audit, Risk, SUPPRESSION_FILES},
        tree::{Entry, Tree},
    },
    secrets::mask_text,
    snapshot::{Content, Reading, RequestBlobs, Workspace},
};

/// With a base in `workspace`, only what is new since then, under the base's suppressions.
pub fn of_workspace(workspace: &Workspace) -> Result<Audit, Error> {
    let has_a_base = workspace.base.is_some();
    let Reading { before, after, settings } =
        workspace
            .read_files(MAX_FILE_BYTES, &SUPPRESSION_FILES, &|path, content| examine(path, content, has_a_base))?;
    Ok(conclude(before, after, &Suppressions::parse(settings, has_a_base)?))
}

pub fn of_trees(base: &Tree, candidate: &Tree, blobs: &RequestBlobs) -> Result<Audit, Error> {
    let unreadable = |error: io::Error| Error::instrument_fault(format!("Cannot read a file to audit: {error}."));
    let content = |entry: &Entry| match entry {
        Entry::Symlink(target) => Ok(Content::Symlink(target.to_vec())),
        Entry::File { blob, .. } if blob.length > MAX_FILE_BYTES => {
            blobs.read_part(blob, 0, Content::START_BYTES).map(Content::Start)
        }
        Entry::File { blob, .. } => blobs.read(blob).map(Content::Whole),
    };
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for (path, [old, new]) in base.changes_to(candidate) {
        for (side, entry) in [(&mut before, old), (&mut after, new)] {
            side.extend(
                entry.map(content).transpose().map_err(unreadable)?.map(|content| examine(path, content, true)),
            );
        }
    }
    let settings =
        SUPPRESSION_FILES.iter().map(|name| base.get(name.as_bytes()).map(content).transpose().map_err(unreadable));
    Ok(conclude(before, after, &Suppressions::parse(settings.collect::<Result<_, _>>()?, true)?))
}

fn conclude(before: Vec<Examined>, after: Vec<Examined>, suppressions: &Suppressions) -> Audit {
    let mut audit = Audit { files_read: after.len(), ..Audit::default() };
    for file in after {
        audit.findings.extend(file.risks);
        audit.not_examined.extend(file.gap);
    }
    drop_the_old(before.into_iter().flat_map(|file| file.risks).collect(), &mut audit.findings);
    suppressions.apply(&mut audit, jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date());
    audit.findings.sort_by_key(|risk| (Reverse(risk.severity), risk.path.clone(), risk.line));
    let texts = audit.findings.iter_mut().flat_map(|risk| [&mut risk.path, &mut risk.symbol, &mut risk.detail]);
    let suppressed =
        audit.suppressed.iter_mut().chain(&mut audit.expired).flat_map(|own| [&mut own.path, &mut own.reason]);
    texts
        .chain(suppressed)
        .chain(audit.not_examined.iter_mut().map(|own| &mut own.path))
        .for_each(|text| *text = mask_text(text));
    audit
}

/// Each old finding accounts for one that is there now: itself, or else itself edited, or else itself moved.
fn drop_the_old(mut old: Vec<Risk>, now: &mut Vec<Risk>) {
    let keys: [fn(&Risk) -> String; 3] = [
        |risk| [&*risk.rule_id, &risk.digest, &risk.path, &risk.symbol].join("\0"),
        // A credential that is edited is another credential.
        |risk| {
            [
                &*risk.rule_id,
                &risk.detail,
                &risk.path,
                if risk.symbol == "<file>" { &risk.digest } else { &risk.symbol },
            ]
            .join("\0")
        },
        |risk| [&*risk.rule_id, &risk.digest].join("\0"),
    ];
    for key in keys {
        let mut unmatched = HashMap::<_, Vec<_>>::new();
        for risk in old {
            unmatched.entry(key(&risk)).or_default().push(risk);
        }
        now.retain(|risk| unmatched.get_mut(&key(risk)).and_then(Vec::pop).is_none());
        old = unmatched.into_values().flatten().collect();
        old.sort_by(|one, other| one.id.cmp(&other.id));
    }
}
