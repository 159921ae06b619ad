//! The files that can be asked for beside a verdict: its bundle, and what is rendered from that.

use std::path::{Path, PathBuf};

use clap::Args;
use rustix::fs::OFlags;

use super::files;
use crate::{
    bundle::{self, Bundle, Opened, SigningKey},
    client::{Client, Line},
    model::{Error, Reason, report::Report},
    render::bundle::Format,
};

#[derive(Args, Clone)]
#[group(id = "renderings", multiple = true)]
pub struct Renderings {
    /// Write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write it as SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write it as Markdown, for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write it as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Args, Clone)]
#[group(skip)]
pub struct Outputs {
    /// Write a proof bundle, which `bundle verify` checks offline
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Sign the bundle with this private key. A daemon signs with its own instead
    #[arg(long, value_name = "FILE", requires = "bundle")]
    sign_key: Option<PathBuf>,
    #[command(flatten)]
    renderings: Renderings,
}

impl Renderings {
    pub fn wanted(&self) -> impl Iterator<Item = (&Path, Format)> {
        let Self { junit, sarif, markdown, html } = self;
        let all = [(junit, Format::Junit), (sarif, Format::Sarif), (markdown, Format::Markdown), (html, Format::Html)];
        all.into_iter().filter_map(|(path, format)| Some((path.as_deref()?, format)))
    }

    /// Tries each, so that one which cannot be written leaves no other out of date.
    pub fn write(&self, bundle: &Bundle) -> Result<(), Error> {
        self.wanted()
            .map(|(path, format)| files::write(path, OFlags::TRUNC, bundle.render(format)))
            .fold(Ok(()), Result::and)
    }
}

impl Outputs {
    pub const SUMMARY: &str = "summary.md";

    pub fn all_in(folder: &Path, sign_key: Option<PathBuf>) -> Self {
        let [bundle, junit, sarif, markdown, html] =
            ["bundle.json", "junit.xml", "results.sarif", Self::SUMMARY, "report.html"]
                .map(|name| Some(folder.join(name)));
        Self { bundle, sign_key, renderings: Renderings { junit, sarif, markdown, html } }
    }

    pub fn added_to(&self, line: Line) -> Line {
        let Renderings { junit, sarif, markdown, html } = &self.renderings;
        let line = line.with("bundle", &self.bundle).with("sign-key", &self.sign_key);
        line.with("junit", junit).with("sarif", sarif).with("markdown", markdown).with("html", html)
    }

    fn written(&self) -> impl Iterator<Item = &Path> {
        self.renderings.wanted().map(|(path, _)| path).chain(self.bundle.as_deref())
    }

    /// None of these is a part of the work, and the key must never reach a sandbox.
    pub fn own_files(&self) -> impl Iterator<Item = PathBuf> {
        self.written().chain(self.sign_key.as_deref()).map(Into::into)
    }

    /// Until there is a verdict the files say that there is none, so a command that is killed leaves no earlier pass.
    pub fn begin(&self, detaches: bool) -> Result<(), Error> {
        files::require_distinct(self.own_files())?;
        if detaches && self.written().next().is_some() {
            let reason = "With --detach there is no verdict to write yet. Run `reprove bundle export` once there is.";
            return Err(Error::bad_input(reason));
        }
        self.write_refusal(&Error::interrupted("reprove ended before it had a verdict. Ask again.").into())
    }

    pub fn admit(&self, client: &Client) -> Result<(), Error> {
        key_for(client, self.sign_key.as_deref()).map(drop)
    }

    /// Returns the report, or one that says why its files could not be written.
    pub async fn write(&self, report: Report, client: &Client) -> Report {
        let Some(id) = report
            .verification_id
            .clone()
            .filter(|_| self.written().next().is_some() && report.head.reason_code != Reason::Pending)
        else {
            return self.refuse(report);
        };
        let write = async {
            let (file, bundle) = export(client, &id, self.sign_key.as_deref()).await?;
            let written = self.bundle.iter().try_for_each(|path| files::write(path, OFlags::TRUNC, &file));
            written.and(self.renderings.write(&bundle))
        };
        let Err(failure) = write.await else { return report };
        let reason =
            format!("The verdict of {id} is {}, and its files were not written. {failure}", report.head.verdict);
        let mut failed = Report::from(failure.reworded(reason));
        (failed.run_id, failed.verification_id) = (report.run_id, Some(id));
        self.refuse(failed)
    }

    /// For a report that the service did not make. It is not `supported`, so a failure to write changes no verdict.
    pub fn refuse(&self, report: Report) -> Report {
        if report.head.ok || files::require_distinct(self.own_files()).is_err() {
            return report;
        }
        if let Err(failure) = self.write_refusal(&report) {
            crate::progress::Progress::new().note(&failure.reason);
        }
        report
    }

    fn write_refusal(&self, report: &Report) -> Result<(), Error> {
        if self.written().next().is_none() {
            return Ok(());
        }
        let key = self.sign_key.as_deref().map(SigningKey::read).transpose();
        let mut bundle = Bundle::of_refusal(report.clone())?;
        let file = bundle.seal(key.as_ref().ok().and_then(Option::as_ref))?;
        let written = self.bundle.iter().try_for_each(|path| files::write(path, OFlags::TRUNC, &file));
        written.and(self.renderings.write(&bundle)).and(key.map(drop))
    }
}

fn key_for(client: &Client, path: Option<&Path>) -> Result<Option<SigningKey>, Error> {
    if path.is_some() && matches!(client, Client::Socket(_)) {
        return Err(Error::bad_input(
            "A daemon signs with its own key, which `reprove key show` prints. Leave --sign-key out.",
        ));
    }
    path.map(SigningKey::read).transpose()
}

/// The file, and what it says.
pub async fn export(client: &Client, id: &str, key: Option<&Path>) -> Result<(Vec<u8>, Bundle), Error> {
    let key = key_for(client, key)?;
    let file = client.download(&format!("/v1/verifications/{id}/bundle"), bundle::MAX_BUNDLE_BYTES).await?;
    let Opened::Ours(mut bundle) = bundle::open(&file)? else {
        return Err(Error::instrument_fault("The daemon sent another tool's bundle. Check the socket."));
    };
    Ok((key.map_or(Ok(file), |key| bundle.seal(Some(&key)))?, *bundle))
}
