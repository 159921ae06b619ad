//! Claims about files that the work produced.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{DocumentFormat, JudgeContext, Judgement, Rules, Step, Validation};
use crate::{
    model::{
        Error, Verdict,
        report::TruthSource,
        tree::{Blob, Entry, RelPath},
    },
    text::abbreviated_list,
};

const MAX_DOCUMENT_BYTES: u64 = 32 << 20;

pub fn present(paths: &[RelPath], must_exist: bool, context: &JudgeContext) -> Judgement {
    let mut absent = Vec::new();
    for path in paths {
        match locate(path, context) {
            Ok(Some(_)) => {}
            Ok(None) => absent.push(path),
            Err(verdict) => return verdict.into(),
        }
    }
    if let Some(judgement) = unlisted(paths, context) {
        judgement
    } else if absent.is_empty() {
        let verdict = Verdict::outputs_present(format!("The workspace has {}.", abbreviated_list(paths)));
        TruthSource::Filesystem
            .shows(verdict)
            .citing(paths)
            .not_proving(paths.iter().filter_map(|path| if_ignored(path, context)))
    } else if must_exist {
        missing(&absent)
    } else {
        let reason = format!(
            "The workspace has no {}, and the run file's word cannot support a claim.",
            abbreviated_list(&absent)
        );
        Judgement::from(Error::not_determinable(reason)).citing(absent)
    }
}

pub fn schema<'a>(
    path: &RelPath,
    schema: &'a Value,
    context: &JudgeContext,
    validation: Option<&Validation>,
) -> Step<'a> {
    let (document, format) = match document(path, context) {
        Ok(found) => found,
        Err(judgement) => return Step::Done(*judgement),
    };
    validated(path, Some(document), format, schema, context, validation)
}

/// A suite's case. Its rules are checked even if the file is absent, since an invalid case is never a failure.
pub fn fits<'a>(
    path: &RelPath,
    is_text: bool,
    rules: &'a Value,
    context: &JudgeContext,
    validation: Option<&Validation>,
) -> Step<'a> {
    let format = if is_text { DocumentFormat::Text } else { DocumentFormat::Json };
    let refuted = |reason: String| Step::Done(TruthSource::Filesystem.shows(Verdict::output_missing(reason)));
    // The work decides what is at the path, and must not be able to take a case out of the score.
    match locate(path, context) {
        Err(verdict) => refuted(verdict.reason),
        Ok(Some(blob)) if blob.length > MAX_DOCUMENT_BYTES => {
            Step::Done(Error::not_determinable(format!("{path} is over {} MiB.", MAX_DOCUMENT_BYTES >> 20)).into())
        }
        Ok(document) => validated(path, document, format, rules, context, validation),
    }
}

fn validated<'a>(
    path: &RelPath,
    document: Option<Blob>,
    format: DocumentFormat,
    schema: &'a Value,
    context: &JudgeContext,
    validation: Option<&Validation>,
) -> Step<'a> {
    type Conclusion = fn(String) -> Verdict;
    let (fit, misfit, rules): (Conclusion, Conclusion, _) = match format {
        DocumentFormat::Text => (Verdict::text_matched, Verdict::text_mismatch, "expected text"),
        _ => (Verdict::schema_matched, Verdict::schema_mismatch, "schema"),
    };
    let shown = |verdict| TruthSource::Filesystem.shows(verdict);
    Step::Done(match validation {
        None => return Step::Validate { document, format, rules: Rules::Given(schema) },
        Some(Validation::BadSchema(why)) => Error::bad_input(format!("The {rules} cannot be used: {why}.")).into(),
        Some(_) if document.is_none() => missing(&[path]),
        Some(Validation::Valid) => {
            shown(fit(format!("{path} fits the {rules}."))).citing([path]).not_proving(if_ignored(path, context))
        }
        Some(Validation::Mismatches(all)) => {
            shown(misfit(format!("{path} does not fit the {rules}: {}.", abbreviated_list(all)))).citing(all)
        }
        Some(Validation::Unparsable(why)) => shown(misfit(format!("{path} cannot be parsed: {why}."))).citing([path]),
        Some(Validation::NotCompleted(why)) => {
            Error::not_determinable(format!("{path} was not validated: {why}.")).into()
        }
    })
}

fn document(path: &RelPath, context: &JudgeContext) -> Result<(Blob, DocumentFormat), Box<Judgement>> {
    let blob = file(path, context)?;
    let format = match path.to_string().to_lowercase().rsplit_once('.') {
        Some((_, "json")) => DocumentFormat::Json,
        Some((_, "yaml" | "yml")) => DocumentFormat::Yaml,
        _ => {
            let reason = format!("{path} is not a .json, .yaml or .yml file, so no schema can fit it.");
            return Err(TruthSource::Filesystem.shows(Verdict::schema_mismatch(reason)).citing([path]).into());
        }
    };
    Ok((blob, format))
}

/// A declared output that is small enough to be checked.
pub fn file(path: &RelPath, context: &JudgeContext) -> Result<Blob, Box<Judgement>> {
    let found = locate(path, context)?;
    unlisted(std::slice::from_ref(path), context).map_or(Ok(()), Err)?;
    let blob = found.ok_or_else(|| missing(&[path]))?;
    if blob.length > MAX_DOCUMENT_BYTES {
        let limit = MAX_DOCUMENT_BYTES >> 20;
        return Err(Error::too_large(format!("{path} is over {limit} MiB. Validate it with a command instead.")).into());
    }
    Ok(blob)
}

fn locate(path: &RelPath, context: &JudgeContext) -> Result<Option<Blob>, Error> {
    let snapshot = context.snapshot;
    let real =
        snapshot.candidate.resolve(path).map_err(|problem| Error::bad_input(format!("The output {problem}.")))?;
    match snapshot.candidate.get(real.as_bytes()).or_else(|| snapshot.ignored_outputs.get(real.as_bytes())) {
        Some(Entry::File { blob, .. }) => Ok(Some(*blob)),
        Some(Entry::Symlink(_)) | None => Ok(None),
    }
}

fn unlisted(paths: &[RelPath], context: &JudgeContext) -> Option<Judgement> {
    let listed: BTreeSet<_> = context.record.outputs.iter().filter_map(|path| RelPath::typed(path).ok()).collect();
    let unlisted: Vec<_> = paths.iter().filter(|path| !listed.contains(*path)).collect();
    let verdict =
        Verdict::not_recorded(format!("The run file's outputs do not include {}.", abbreviated_list(&unlisted)));
    (!unlisted.is_empty()).then(|| TruthSource::RunArtifact.shows(verdict).citing(unlisted))
}

fn missing(paths: &[&RelPath]) -> Judgement {
    let verdict = Verdict::output_missing(format!("The workspace has no regular file {}.", abbreviated_list(paths)));
    TruthSource::Filesystem.shows(verdict).citing(paths)
}

fn if_ignored(path: &RelPath, context: &JudgeContext) -> Option<String> {
    context
        .snapshot
        .ignored_outputs
        .get(path.as_bytes())
        .map(|_| format!("That a commit would hold {path}: git ignores it."))
}
