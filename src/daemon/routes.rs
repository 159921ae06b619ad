//! HTTP/1.1 and JSON, under `/v1`.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    body::{Body, HttpBody},
    extract::{Path, State, rejection::PathRejection},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post, put},
};
use futures_util::{StreamExt, stream};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};
use tokio_util::{
    io::{StreamReader, SyncIoBridge},
    sync::CancellationToken,
};
use tracing::Instrument;

use super::{Caller, Event, Service, events::Events, verification::Upload};
use crate::{
    claim::{Finding, Reason, Status, parse_json},
    report::{Head, Report},
    snapshot::{self, MAX_ARCHIVE_BYTES},
};

pub const EVENT_STREAM: &str = "application/x-ndjson";
const MAX_JSON_BODY_BYTES: usize = 64 << 10;
const STALLED_UPLOAD: Duration = Duration::from_secs(120);
/// Closing on a caller that is still writing can lose it the refusal, so its upload is read on for a moment.
const LINGER: Duration = Duration::from_secs(2);

type Shared = State<Arc<Service>>;

pub async fn serve_connection(
    service: Arc<Service>,
    caller: Caller,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    closing: CancellationToken,
) {
    let no_route = async || {
        (StatusCode::NOT_FOUND, Json(Head::from(Reason::BadInput.because("There is no such route. See docs/api.md."))))
    };
    let routes = Router::new()
        .route("/v1/health", get(health))
        .route("/v1/verifications", post(verify))
        .route("/v1/doctor", post(doctor))
        .route("/v1/environments/plan", post(plan_environment))
        .route("/v1/environments", post(build_environment))
        .route("/v1/images", get(list_images))
        .route("/v1/images/{name}", put(pin_image))
        .fallback(no_route)
        .method_not_allowed_fallback(no_route)
        .layer(Extension(caller))
        .with_state(service);
    let mut http = hyper::server::conn::http1::Builder::new();
    let mut connection = std::pin::pin!(
        http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
    );
    let ended = match closing.run_until_cancelled(connection.as_mut()).await {
        Some(ended) => ended,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(caller = caller.uid, %error, "connection ended");
    }
}

impl IntoResponse for Finding {
    fn into_response(self) -> Response {
        tracing::info!(reason_code = %self.code, reason = ?self.reason, "refused");
        let status = match self.code {
            Reason::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Reason::NotPermitted => StatusCode::FORBIDDEN,
            Reason::BadInput | Reason::MissingDependency => StatusCode::BAD_REQUEST,
            _ if self.status() == Status::UnsupportedEnvironment => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, Json(Head::from(self))).into_response()
    }
}

async fn health(State(service): Shared, Extension(caller): Extension<Caller>) -> Response {
    Json(Head::success(json!(service.health(caller)))).into_response()
}

async fn list_images(State(service): Shared) -> Result<Response, Finding> {
    Ok(Json(Head::success(json!({"images": service.list_pins().await?}))).into_response())
}

async fn pin_image(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    name: Result<Path<String>, PathRejection>,
    body: Body,
) -> Result<Response, Finding> {
    let Path(name) = name.map_err(|error| Reason::BadInput.because(format!("{error}. Use a plain image name.")))?;
    let request = json_body(body).await?;
    let pinning = service.tasks.clone().spawn(async move { service.pin(caller, &name, request).await });
    Ok(Json(Head::success(json!(pinning.await.map_err(crashed)??))).into_response())
}

async fn plan_environment(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Result<Response, Finding> {
    let inquiry = json_body(body).await?;
    let planning = service.tasks.clone().spawn(async move { service.plan_environment(caller, inquiry).await });
    Ok(Json(Head::success(json!(planning.await.map_err(crashed)??))).into_response())
}

async fn build_environment(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Result<Response, Finding> {
    let (upload, cancel) = (receive(&service, body).await?, service.abort.child_token());
    let _while_wanted = cancel.clone().drop_guard();
    let building = service.tasks.clone().spawn(async move { service.build_environment(caller, upload, &cancel).await });
    Ok(Json(Head::success(json!(building.await.map_err(crashed)??))).into_response())
}

async fn doctor(State(service): Shared, body: Body) -> Result<Response, Finding> {
    let options = json_body(body).await?;
    let diagnosing = service.tasks.clone().spawn(async move { service.diagnose(&options).await });
    Ok(Json(diagnosing.await.map_err(crashed)?).into_response())
}

async fn verify(
    State(service): Shared,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Finding> {
    let upload = receive(&service, body).await?;
    let (events, mut receiver) = Events::channel();
    let cancel = service.abort.child_token();
    // Dropped with the response, so a caller that leaves stops its run.
    let while_wanted = cancel.clone().drop_guard();
    let span = tracing::info_span!("verification", id = format!("{:08x}", fastrand::u32(..)), caller = caller.uid);
    let tasks = service.tasks.clone();
    let verification = async move {
        tracing::info!(files = upload.snapshot.candidate.iter().len(), "received");
        let report = service.verify(caller, upload, &events, &cancel).await;
        tracing::info!(verdict = %report.head.verdict, reason_code = %report.head.reason_code, "judged");
        events.send(Event::Report(Box::new(report))).await;
    };
    tasks.spawn(verification.instrument(span));

    let mut events = stream::poll_fn(move |context| {
        let _ = &while_wanted;
        receiver.poll_recv(context)
    });
    if headers.get(header::ACCEPT).is_some_and(|accept| accept == EVENT_STREAM) {
        let lines = events.map(|event| Ok::<_, Infallible>(serde_json::to_string(&event).unwrap_or_default() + "\n"));
        return Ok(([(header::CONTENT_TYPE, EVENT_STREAM)], Body::from_stream(lines)).into_response());
    }
    while let Some(event) = events.next().await {
        if let Event::Report(report) = event {
            return Ok(Json::<Box<Report>>(report).into_response());
        }
    }
    Err(crashed("no report"))
}

async fn receive(service: &Service, body: Body) -> Result<Upload, Finding> {
    if body.size_hint().lower() > MAX_ARCHIVE_BYTES {
        return Err(Reason::TooLarge
            .because(format!("The upload is over {} GiB. Send a smaller workspace.", MAX_ARCHIVE_BYTES >> 30)));
    }
    let mut spool = service.spool()?;
    let chunks = stream::unfold((body.into_data_stream(), service.abort.clone()), async |(mut body, abort)| {
        let chunk = match abort.run_until_cancelled(timeout(STALLED_UPLOAD, body.next())).await {
            Some(Ok(chunk)) => chunk?.map_err(io::Error::other),
            Some(Err(_)) => Err(io::Error::other("the upload stalled")),
            None => Err(io::Error::other("the daemon is stopping")),
        };
        Some((chunk, (body, abort)))
    });
    let mut reader =
        io::BufReader::with_capacity(128 << 10, SyncIoBridge::new(StreamReader::new(Box::pin(chunks.fuse()))));
    let reading = tokio::task::spawn_blocking(move || {
        let received = snapshot::receive(&mut reader, &mut spool);
        (received.map(|(request, snapshot)| Upload { request, snapshot, spool }), reader.into_inner().into_inner())
    });
    let (upload, mut rest) = reading.await.map_err(crashed)?;
    tokio::spawn(async move { timeout(LINGER, tokio::io::copy(&mut rest, &mut tokio::io::sink())).await });
    upload
}

async fn json_body<T: DeserializeOwned>(body: Body) -> Result<T, Finding> {
    let Ok(Ok(bytes)) = timeout(STALLED_UPLOAD, axum::body::to_bytes(body, MAX_JSON_BODY_BYTES)).await else {
        return Err(
            Reason::TooLarge.because(format!("The body is over {MAX_JSON_BODY_BYTES} bytes, or did not arrive whole."))
        );
    };
    parse_json("the request's body", if bytes.is_empty() { b"{}" } else { &bytes })
}

fn crashed(cause: impl std::fmt::Display) -> Finding {
    Reason::InstrumentFault.because(format!("The daemon failed while it handled the request: {cause}. See its log."))
}
