//! Claims about files that the work produced.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Case, DocumentFormat, Judgement, Rules, Step, TruthSource, Validation};
use crate::{
    claim::{Finding, Reason},
    snapshot::{Blob, Entry, RelPath},
    text::some_of,
};

const MAX_DOCUMENT_BYTES: u64 = 32 << 20;

pub fn present(paths: &[RelPath], must_exist: bool, case: &Case) -> Judgement {
    let mut absent = Vec::new();
    for path in paths {
        match locate(path, case) {
            Ok(found) => absent.extend(found.is_none().then_some(path)),
            Err(finding) => return finding.into(),
        }
    }
    if let Some(judgement) = unlisted(paths, case) {
        judgement
    } else if absent.is_empty() {
        let finding = Reason::OutputsPresent.because(format!("The workspace has {}.", some_of(paths)));
        TruthSource::Filesystem
            .shows(finding)
            .citing(paths)
            .not_proving(paths.iter().filter_map(|path| if_ignored(path, case)))
    } else if must_exist {
        missing(&absent)
    } else {
        let reason =
            format!("The workspace has no {}, and the run file's word cannot support a claim.", some_of(&absent));
        Judgement::from(Reason::NotDeterminable.because(reason)).citing(absent)
    }
}

pub fn schema<'a>(path: &RelPath, schema: &'a Value, case: &Case, validation: Option<&Validation>) -> Step<'a> {
    let (document, format) = match document(path, case) {
        Ok(found) => found,
        Err(judgement) => return Step::Done(*judgement),
    };
    validated(path, Some(document), format, schema, case, validation)
}

/// A suite's case. Its rules are checked even if the file is absent, since an invalid case is never a failure.
pub fn fits<'a>(
    path: &RelPath,
    is_text: bool,
    rules: &'a Value,
    case: &Case,
    validation: Option<&Validation>,
) -> Step<'a> {
    let format = if is_text { DocumentFormat::Text } else { DocumentFormat::Json };
    let refuted = |reason: String| Step::Done(TruthSource::Filesystem.shows(Reason::OutputMissing.because(reason)));
    // The work decides what is at the path, and must not be able to take a case out of the score.
    match locate(path, case) {
        Err(finding) => refuted(finding.reason),
        Ok(Some(blob)) if blob.length > MAX_DOCUMENT_BYTES => Step::Done(
            Reason::NotDeterminable.because(format!("{path} is over {} MiB.", MAX_DOCUMENT_BYTES >> 20)).into(),
        ),
        Ok(document) => validated(path, document, format, rules, case, validation),
    }
}

fn validated<'a>(
    path: &RelPath,
    document: Option<Blob>,
    format: DocumentFormat,
    schema: &'a Value,
    case: &Case,
    validation: Option<&Validation>,
) -> Step<'a> {
    let (fit, misfit, rules) = match format {
        DocumentFormat::Text => (Reason::TextMatched, Reason::TextMismatch, "expected text"),
        _ => (Reason::SchemaMatched, Reason::SchemaMismatch, "schema"),
    };
    let shown = |finding| TruthSource::Filesystem.shows(finding);
    Step::Done(match validation {
        None => return Step::Validate { document, format, rules: Rules::Given(schema) },
        Some(Validation::BadSchema(why)) => {
            Reason::BadInput.because(format!("The {rules} cannot be used: {why}.")).into()
        }
        Some(_) if document.is_none() => missing(&[path]),
        Some(Validation::Valid) => {
            shown(fit.because(format!("{path} fits the {rules}."))).citing([path]).not_proving(if_ignored(path, case))
        }
        Some(Validation::Mismatches(all)) => {
            shown(misfit.because(format!("{path} does not fit the {rules}: {}.", some_of(all)))).citing(all)
        }
        Some(Validation::Unparsable(why)) => {
            shown(misfit.because(format!("{path} cannot be parsed: {why}."))).citing([path])
        }
        Some(Validation::NotCompleted(why)) => {
            Reason::NotDeterminable.because(format!("{path} was not validated: {why}.")).into()
        }
    })
}

fn document(path: &RelPath, case: &Case) -> Result<(Blob, DocumentFormat), Box<Judgement>> {
    let blob = file(path, case)?;
    let format = match path.to_string().to_lowercase().rsplit_once('.') {
        Some((_, "json")) => DocumentFormat::Json,
        Some((_, "yaml" | "yml")) => DocumentFormat::Yaml,
        _ => {
            let reason = format!("{path} is not a .json, .yaml or .yml file, so no schema can fit it.");
            return Err(TruthSource::Filesystem.shows(Reason::SchemaMismatch.because(reason)).citing([path]).into());
        }
    };
    Ok((blob, format))
}

/// A declared output that is small enough to be checked.
pub fn file(path: &RelPath, case: &Case) -> Result<Blob, Box<Judgement>> {
    let found = locate(path, case)?;
    unlisted(std::slice::from_ref(path), case).map_or(Ok(()), Err)?;
    let blob = found.ok_or_else(|| missing(&[path]))?;
    if blob.length > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        return Err(Reason::TooLarge
            .because(format!("{path} is over {limit} MiB. Validate it with a command instead."))
            .into());
    }
    Ok(blob)
}

fn locate(path: &RelPath, case: &Case) -> Result<Option<Blob>, Finding> {
    let snapshot = case.snapshot;
    let real = snapshot
        .candidate
        .resolve(path)
        .map_err(|problem| Reason::BadInput.because(format!("The output {problem}.")))?;
    match snapshot.candidate.get(real.as_bytes()).or_else(|| snapshot.ignored_outputs.get(real.as_bytes())) {
        Some(Entry::File { blob, .. }) => Ok(Some(*blob)),
        Some(Entry::Symlink(_)) | None => Ok(None),
    }
}

fn unlisted(paths: &[RelPath], case: &Case) -> Option<Judgement> {
    let listed: BTreeSet<_> = case.record.outputs.iter().filter_map(|path| RelPath::typed(path).ok()).collect();
    let unlisted: Vec<_> = paths.iter().filter(|path| !listed.contains(*path)).collect();
    let finding = Reason::NotRecorded.because(format!("The run file's outputs do not include {}.", some_of(&unlisted)));
    (!unlisted.is_empty()).then(|| TruthSource::RunArtifact.shows(finding).citing(unlisted))
}

fn missing(paths: &[&RelPath]) -> Judgement {
    let finding = Reason::OutputMissing.because(format!("The workspace has no regular file {}.", some_of(paths)));
    TruthSource::Filesystem.shows(finding).citing(paths)
}

fn if_ignored(path: &RelPath, case: &Case) -> Option<String> {
    case.snapshot
        .ignored_outputs
        .get(path.as_bytes())
        .map(|_| format!("That a commit would hold {path}: git ignores it."))
}
