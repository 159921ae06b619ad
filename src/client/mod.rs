//! Talks to the service: over its socket, or inside this process when no socket is configured.

mod upload;

use std::{fmt::Display, path::PathBuf, sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{Method, Request, header},
};
use futures_util::TryStreamExt;
use hyper_util::rt::TokioIo;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite},
    net::UnixStream,
};
use tokio_util::{io::StreamReader, sync::CancellationToken};

use crate::{
    claim::{Finding, Reason},
    config::Config,
    daemon::{self, Caller, EVENT_STREAM, Event, Health, Service},
    images::Pin,
    report::{Head, Mode, Report},
    snapshot::{Submission, Workspace},
};

/// A socket can accept connections with nobody behind it.
const GREETING: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 16 << 20;

pub enum Client {
    Socket(PathBuf),
    Embedded(Arc<Service>),
}

impl Client {
    /// With a socket, the daemon must answer: there is no falling back to an embedded run.
    pub async fn connect(socket: Option<PathBuf>, config: Config) -> Result<Self, Finding> {
        let Some(path) = socket.or_else(|| config.socket.clone()) else {
            return Service::start(config, Mode::Embedded).map(Self::Embedded);
        };
        let client = Self::Socket(path);
        match tokio::time::timeout(GREETING, client.health()).await {
            Ok(Ok(_)) => Ok(client),
            Ok(Err(finding)) if finding.code == Reason::NoDaemon => Err(finding),
            Ok(Err(_)) => Err(client.unreachable("what answers is not reprove")),
            Err(_) => Err(client.unreachable(format!("no answer in {} s", GREETING.as_secs()))),
        }
    }

    pub async fn health(&self) -> Result<Health, Finding> {
        self.call(Method::GET, "/v1/health", None::<()>).await
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Option<impl Serialize>,
    ) -> Result<T, Finding> {
        let body = body.map_or_else(Body::empty, |body| crate::report::to_json(&body).into());
        read_json(self.send(method, route, "application/json", body).await?).await
    }

    pub async fn build_environment(&self, workspace: Workspace, submission: Submission) -> Result<Pin, Finding> {
        read_json(self.upload("/v1/environments", workspace, submission).await?).await
    }

    async fn upload(&self, route: &str, workspace: Workspace, submission: Submission) -> Result<Body, Finding> {
        let (body, packing) = upload::start(workspace, submission);
        let answer = self.send(Method::POST, route, EVENT_STREAM, body).await;
        let stuck = |_| {
            Reason::BadInput.because("Reading the workspace made no progress. Look for a FIFO in .git, or a hung disk.")
        };
        // If the workspace could not be read, that is the cause, and the daemon saw only an upload cut short.
        match tokio::time::timeout(GREETING, packing).await.map_err(stuck)?.map_err(broke_off)? {
            Err(finding) if answer.is_ok() || finding.code != Reason::InstrumentFault => Err(finding),
            _ => answer,
        }
    }

    pub async fn verify(
        &self,
        workspace: Workspace,
        submission: Submission,
        mut hear: impl FnMut(Event),
    ) -> Result<Report, Finding> {
        let answer = self.upload("/v1/verifications", workspace, submission).await?;
        let mut lines = StreamReader::new(answer.into_data_stream().map_err(std::io::Error::other)).lines();
        while let Some(line) = lines.next_line().await.map_err(broke_off)? {
            match serde_json::from_str(&line).map_err(broke_off)? {
                Event::Report(report) => return Ok(*report),
                event => hear(event),
            }
        }
        Err(broke_off("it ended with no report"))
    }

    async fn send(&self, method: Method, route: &str, accept: &str, body: Body) -> Result<Body, Finding> {
        let request =
            Request::builder().method(method).uri(route).header(header::HOST, "reprove").header(header::ACCEPT, accept);
        let request = request.body(body).map_err(broke_off)?;
        let response = match self {
            Self::Socket(path) => {
                exchange(UnixStream::connect(path).await.map_err(|error| self.unreachable(error))?, request).await
            }
            Self::Embedded(service) => {
                let (ours, theirs) = tokio::io::duplex(1 << 20);
                let caller = Caller { uid: rustix::process::geteuid().as_raw() };
                tokio::spawn(daemon::serve_connection(Arc::clone(service), caller, theirs, CancellationToken::new()));
                exchange(ours, request).await
            }
        };
        let (parts, body) = response.map_err(broke_off)?.into_parts();
        if parts.status.is_success() {
            return Ok(Body::new(body));
        }
        let refusal: Head = read_json(Body::new(body)).await?;
        Err(if refusal.ok { broke_off(parts.status) } else { refusal.reason_code.because(refusal.reason) })
    }

    fn unreachable(&self, cause: impl Display) -> Finding {
        let place = match self {
            Self::Socket(path) => path.display().to_string(),
            Self::Embedded(_) => "the embedded service".into(),
        };
        Reason::NoDaemon.because(format!(
            "No daemon answers on {place:?}: {cause}. Start `reprove serve`, or check the path and your right to use it."
        ))
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Body>,
) -> hyper::Result<hyper::Response<hyper::body::Incoming>> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    sender.send_request(request).await
}

async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, Finding> {
    serde_json::from_slice(&axum::body::to_bytes(body, MAX_ANSWER_BYTES).await.map_err(broke_off)?).map_err(broke_off)
}

fn broke_off(cause: impl Display) -> Finding {
    Reason::InstrumentFault
        .because(format!("The daemon's answer is missing or unreadable: {cause}. See its log, and ask again."))
}
