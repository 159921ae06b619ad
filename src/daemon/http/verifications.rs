//! Asking for a verdict, and coming back for it. Each route finds its request through the caller's uid.

use std::{
    fs::File,
    io::{self, Take},
};

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncReadExt, sync::broadcast::error::RecvError};
use tokio_util::{io::ReaderStream, sync::DropGuard};

use super::{
    Call, Named, crashed,
    operations::{Answer, done},
};
use crate::{
    daemon::{Event, PendingApprovals, queue::Progress},
    model::{Error, report::Report},
    store::{State, VerificationRow},
};

pub const EVENT_STREAM: &str = "application/x-ndjson";
pub const BUNDLE: &str = "application/vnd.dsse.envelope.v1+json";
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// A value of the `Prefer` header, from RFC 7240.
pub const RESPOND_ASYNC: &str = "respond-async";
const MAX_KEY_BYTES: usize = 255;
const MAX_PAGE: u16 = 1000;
const CHUNK_BYTES: usize = 64 << 10;

/// Which part of a caller's list is wanted.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    pub before: Option<String>,
    pub limit: Option<u16>,
}

/// One page of a caller's verifications.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Tickets")]
pub struct Verifications {
    /// The newest first.
    pub verifications: Vec<VerificationRow>,
}

pub async fn submit(call: Call, headers: HeaderMap, body: Body) -> Result<Response, Error> {
    let Call { service, caller } = call.clone();
    let key = headers.get(IDEMPOTENCY_KEY).map(|key| {
        let key = key.to_str().ok().filter(|key| (1..=MAX_KEY_BYTES).contains(&key.len())).map(String::from);
        key.ok_or_else(|| Error::bad_input(format!("An idempotency key has 1 to {MAX_KEY_BYTES} ASCII characters.")))
    });
    let key = key.transpose()?;
    let is_repeat = match &key {
        Some(key) => service.store.row_with_key(&caller, key).await?.is_some(),
        None => false,
    };
    let arrival = service.uploads.receive(&caller, body, is_repeat).await?;

    let (is_detached, cancel) = (lists(&headers, "prefer", RESPOND_ASYNC), service.shutdown.abort.child_token());
    // Whoever gives a key means to come back. Any other caller that leaves stops its run.
    let while_wanted = (!is_detached && key.is_none()).then(|| cancel.clone().drop_guard());
    let accepting = service.shutdown.tasks.spawn(service.queue.clone().accept(caller.clone(), arrival, key, cancel));
    let (id, progress) = accepting.await.map_err(crashed)??;
    let location = [(header::LOCATION, format!("/v1/verifications/{id}"))];
    let response = if is_detached {
        report_of(&call, &service.store.row(&caller, &id).await?)?
    } else if lists(&headers, "accept", EVENT_STREAM) {
        follow(call, id, progress, while_wanted)
    } else {
        report_of(&call, &service.queue.settled(&caller, &id).await?)?
    };
    Ok((location, response).into_response())
}

fn lists(headers: &HeaderMap, name: &str, wanted: &str) -> bool {
    let mut items = headers.get_all(name).iter().flat_map(|value| value.to_str().unwrap_or_default().split([',', ';']));
    items.any(|item| item.trim().eq_ignore_ascii_case(wanted))
}

pub async fn list(Call { service, caller }: Call, uri: Uri) -> Answer<Verifications> {
    let bad = |problem| {
        Error::bad_input(format!("{problem}. A list takes `before`, an id, and a `limit` from 1 to {MAX_PAGE}."))
    };
    let page: Page = crate::input::from_query(uri.query().unwrap_or_default())
        .map_err(|problem| bad(format!("In the query, {problem}")))?;
    match page.limit.unwrap_or(20) {
        limit @ 1..=MAX_PAGE => {
            Ok(done(Verifications { verifications: service.store.list(&caller, page.before.as_deref(), limit).await? }))
        }
        limit => Err(bad(format!("The limit is {limit}"))),
    }
}

pub async fn show(call: Call, Named(id): Named<String>) -> Result<Response, Error> {
    report_of(&call, &call.service.store.row(&call.caller, &id).await?)
}

pub async fn events(call: Call, Named(id): Named<String>) -> Result<Response, Error> {
    call.service.store.row(&call.caller, &id).await?;
    let progress = call.service.queue.progress_of(&id);
    Ok(follow(call, id, progress, None))
}

pub async fn bundle(call: Call, Named(id): Named<String>) -> Result<Response, Error> {
    let file = call.spawn(async move |call, _| call.service.bundle(&call.caller, &id).await).await?;
    Ok(([(header::CONTENT_TYPE, BUNDLE)], file).into_response())
}

pub async fn cancel(Call { service, caller }: Call, Named(id): Named<String>) -> Answer<Verifications> {
    Ok(done(Verifications { verifications: vec![service.queue.cancel(&caller, &id).await?] }))
}

pub async fn petitions(Call { service, caller }: Call, Named(id): Named<String>) -> Answer<PendingApprovals> {
    service.petitions_in(&caller, &id).await.map(done)
}

pub async fn approve(call: Call, Named(id): Named<String>, body: Body) -> Answer<PendingApprovals> {
    let request = call.json_body(body).await?;
    call.spawn(async move |call, _| call.service.approve(&call.caller, &id, request).await).await.map(done)
}

fn report_of(call: &Call, row: &VerificationRow) -> Result<Response, Error> {
    let status = if row.state == State::Finished { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok(match call.service.store.report(row)? {
        Some(file) => {
            let headers =
                [(header::CONTENT_TYPE, "application/json".into()), (header::CONTENT_LENGTH, file.limit().to_string())];
            (headers, Body::from_stream(chunks(file))).into_response()
        }
        None => (status, Json(row.stand_in_report())).into_response(),
    })
}

/// The id, then progress while there is any, then the stored result.
fn follow(call: Call, id: String, progress: Progress, while_wanted: Option<DropGuard>) -> Response {
    let accepted = stream::iter([Ok(Event::Accepted(id.clone()).line())]);
    let progress = stream::unfold(progress, async |mut progress| {
        loop {
            match progress.as_mut()?.recv().await {
                Ok(line) => return Some((Ok(line), progress)),
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return None,
            }
        }
    });
    let result = stream::once(async move {
        let _held = while_wanted;
        let only = |report: Report| stream::iter([Ok(Event::Report(report.into()).line())]).boxed();
        let stored = call.service.queue.settled(&call.caller, &id).await;
        match stored.and_then(|row| Ok((call.service.store.events(&row)?, row))) {
            Ok((Some(file), _)) => chunks(file).boxed(),
            // The caller should ask the next daemon.
            Ok((None, row)) if row.state != State::Finished && call.service.shutdown.draining.is_cancelled() => {
                stream::empty().boxed()
            }
            Ok((None, row)) => only(row.stand_in_report()),
            Err(error) => only(error.into()),
        }
    });
    let lines = accepted.chain(progress).chain(result.flatten());
    ([(header::CONTENT_TYPE, EVENT_STREAM)], Body::from_stream(lines)).into_response()
}

fn chunks(file: Take<File>) -> impl stream::Stream<Item = io::Result<Bytes>> {
    let length = file.limit();
    ReaderStream::with_capacity(tokio::fs::File::from(file.into_inner()).take(length), CHUNK_BYTES)
}
