//! HTTP/1.1 and JSON, under `/v1`: one connection, and what stands before every route.

mod openapi;
mod operations;
mod routes;
mod verifications;

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{FromRequestParts, Path},
    http::{HeaderValue, Request, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, service::Service as _};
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
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;

pub use openapi::openapi;
pub use operations::Images;
pub use verifications::{EVENT_STREAM, IDEMPOTENCY_KEY, Page, RESPOND_ASYNC, Verifications};

use super::{Service, quota::over_limit, upload::linger};
use crate::{
    model::{Error, Reason, Status, claim::parse_json, policy::Caller, report::Head},
    secrets::mask_text,
    text::first_characters,
};

const MAX_JSON_BODY_BYTES: usize = 64 << 10;
/// It bounds a request's headers too.
const READ_BUFFER_BYTES: usize = 128 << 10;
/// Past the limit, this many more connections live for a moment, to be told why. Further ones are just closed.
const TOLD_WHY: u32 = 32;

static ROUTER: LazyLock<Router> = LazyLock::new(|| {
    let no_route = async || Error::not_found("There is no such route. See /v1/openapi.json.");
    let routes = routes::all().into_iter().fold(Router::new(), |router, route| router.route(route.path, route.handler));
    routes.fallback(no_route).method_not_allowed_fallback(no_route)
});

/// Who is asking, and of what.
#[derive(Clone)]
struct Call {
    service: Arc<Service>,
    caller: Caller,
}

pub async fn serve_connection(service: Arc<Service>, caller: Caller, stream: impl AsyncRead + AsyncWrite + Unpin) {
    let (config, counted) = (&service.settings.current().config, service.uploads.quotas.connect(caller.uid));
    let excess = counted.count.saturating_sub(config.per_caller.connections.get());
    if excess > TOLD_WHY {
        return service.queue.metrics.refused(Reason::OverLimit);
    }
    let idle = if excess > 0 { Duration::from_secs(1) } else { config.idle() };
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(idle));

    let call = Call { service: Arc::clone(&service), caller };
    let answer = hyper::service::service_fn(|request| call.clone().answer(request, excess > 0));
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle).max_buf_size(READ_BUFFER_BYTES).keep_alive(excess == 0);
    let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(Box::pin(stream)), answer));
    let ended = match service.shutdown.draining.run_until_cancelled(connection.as_mut()).await {
        Some(ended) => ended,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(caller = call.caller.uid, %error, "connection ended");
    }
}

impl Call {
    async fn answer(
        self,
        request: Request<Incoming>,
        is_one_too_many: bool,
    ) -> Result<Response, std::convert::Infallible> {
        let (Self { service, caller }, mut request) = (&self, request.map(Body::new));
        let route = first_characters(&format!("{} {}", request.method(), request.uri().path()), 100);
        let limits = service.settings.current().config.per_caller;
        let admitted = match is_one_too_many {
            true => Err(over_limit("connections", &format!("You have {} connections open", limits.connections), 5)),
            false => service.uploads.quotas.request(caller.uid, &limits, Instant::now()),
        };
        let response = match admitted {
            Ok(()) => {
                request.extensions_mut().insert(self.clone());
                TowerToHyperService::new(ROUTER.clone()).call(request).await?
            }
            Err(refusal) => {
                linger(request.into_body().into_data_stream());
                refusal.into_response()
            }
        };
        if let Some(error) = response.extensions().get::<Error>() {
            let (code, reason) = (error.code(), &error.reason);
            service.queue.metrics.refused(code);
            if service.uploads.quotas.may_log_refusal(caller.uid) {
                tracing::info!(caller = caller.uid, ?route, reason_code = %code, ?reason, "refused");
                let refused = json!({"route": route, "reason_code": code});
                let _ = tokio::task::block_in_place(|| service.store.audit(caller.uid, "refused", refused));
            }
        }
        Ok(response)
    }

    /// Runs work that has containers to remove, and so must outlive its connection. Its token says when that ends.
    async fn spawn<T: Send + 'static, F: Future<Output = Result<T, Error>> + Send + 'static>(
        self,
        work: impl FnOnce(Self, CancellationToken) -> F,
    ) -> Result<T, Error> {
        let (tasks, cancel) = (self.service.shutdown.tasks.clone(), self.service.shutdown.abort.child_token());
        let _while_wanted = cancel.clone().drop_guard();
        tasks.spawn(work(self, cancel)).await.map_err(crashed)?
    }

    async fn whole_body(&self, body: Body, most: usize) -> Result<Bytes, Error> {
        let whole = timeout(self.service.settings.current().config.idle(), axum::body::to_bytes(body, most)).await;
        let refused = || Error::too_large(format!("The body is over {most} bytes, or did not arrive whole."));
        whole.ok().and_then(Result::ok).ok_or_else(refused)
    }

    async fn json_body<T: DeserializeOwned>(&self, body: Body) -> Result<T, Error> {
        let bytes = self.whole_body(body, MAX_JSON_BODY_BYTES).await?;
        parse_json("the request's body", if bytes.is_empty() { b"{}" } else { &bytes })
    }
}

impl<S: Sync> FromRequestParts<S> for Call {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        parts.extensions.remove().ok_or_else(|| crashed("the caller is unknown"))
    }
}

/// The variable parts of a route's path.
struct Named<T>(T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Named<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let named = Path::from_request_parts(parts, state).await;
        named.map(|Path(named)| Self(named)).map_err(|error| Error::bad_input(format!("{error}. Use a plain name.")))
    }
}

impl IntoResponse for Error {
    fn into_response(mut self) -> Response {
        self.reason = mask_text(&self.reason);
        let status = match self.code() {
            Reason::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Reason::NotPermitted => StatusCode::FORBIDDEN,
            Reason::NotFound => StatusCode::NOT_FOUND,
            Reason::ContentMissing | Reason::Pending => StatusCode::CONFLICT,
            Reason::OverLimit => StatusCode::TOO_MANY_REQUESTS,
            Reason::StoreFull => StatusCode::INSUFFICIENT_STORAGE,
            Reason::BadInput | Reason::MissingDependency => StatusCode::BAD_REQUEST,
            Reason::Interrupted => StatusCode::SERVICE_UNAVAILABLE,
            _ if self.status() == Status::UnsupportedEnvironment => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let mut response = (status, Json(Head::from(self.clone()))).into_response();
        response
            .headers_mut()
            .extend(self.retry_after_seconds.map(|seconds| (header::RETRY_AFTER, HeaderValue::from(seconds))));
        response.extensions_mut().insert(self);
        response
    }
}

fn crashed(cause: impl std::fmt::Display) -> Error {
    Error::instrument_fault(format!("The daemon failed while it handled the request: {cause}. See its log."))
}
