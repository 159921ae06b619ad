//! The routes that are not about one verification.

use axum::{
    Json,
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Named};
use crate::{
    daemon::{
        Collected, Health, Lacking, MAX_DIGESTS_ASKED, PendingApprovals, PinStatus, Plan, Publications, Signer, metrics,
    },
    model::{
        Error,
        image::Pin,
        report::{Diagnosis, Done, plan::PlanReport},
    },
};

/// A route's JSON answer, or its refusal.
pub type Answer<T> = Result<Json<Done<T>>, Error>;

/// The pinned images.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Images {
    pub images: Vec<PinStatus>,
}

pub fn done<T>(answer: T) -> Json<Done<T>> {
    Json(answer.into())
}

pub async fn health(Call { service, caller }: Call) -> Answer<Health> {
    Ok(done(service.health(&caller)))
}

pub async fn key(call: Call) -> Answer<Signer> {
    call.service.signer().map(done)
}

pub async fn readiness(call: Call) -> Answer<Health> {
    call.service.uploads.require_room(0)?;
    call.service.hosts.require_engine().await?;
    health(call).await
}

pub async fn metrics(Call { service, caller }: Call) -> Result<Response, Error> {
    if !caller.is_among(&service.settings.current().config.monitors) {
        service.settings.require_administrator(&caller, "read the metrics, besides its `monitors`")?;
    }
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], service.exposition()?).into_response())
}

pub async fn lacking(call: Call, body: Body) -> Answer<Lacking> {
    match call.whole_body(body, 32 * MAX_DIGESTS_ASKED).await?.as_chunks() {
        (digests, []) => Ok(done(call.service.uploads.lacking(call.caller.uid, digests).await)),
        _ => Err(Error::bad_input("Send each SHA-256 digest as its 32 bytes, with nothing between them.")),
    }
}

pub async fn list_images(call: Call) -> Answer<Images> {
    Ok(done(Images { images: call.service.images.list_pins().await? }))
}

pub async fn pin_image(call: Call, Named(name): Named<String>, body: Body) -> Answer<Pin> {
    let request = call.json_body(body).await?;
    call.spawn(async move |call, _| call.service.images.pin(&call.caller, &name, request).await).await.map(done)
}

pub async fn publish(call: Call) -> Answer<Publications> {
    call.spawn(async move |call, _| call.service.images.publish(&call.caller).await).await.map(done)
}

pub async fn plan_environment(call: Call, body: Body) -> Answer<Plan> {
    let inquiry = call.json_body(body).await?;
    call.spawn(async move |call, cancel| call.service.plan_environment(&call.caller, inquiry, &cancel).await)
        .await
        .map(done)
}

pub async fn build_environment(call: Call, body: Body) -> Answer<Pin> {
    let arrival = call.service.uploads.receive(&call.caller, body, false).await?;
    let build = async move |call: Call, cancel| {
        let _held = (arrival.blob, arrival.place);
        call.service.build_environment(&call.caller, arrival.upload, &cancel).await
    };
    call.spawn(build).await.map(done)
}

pub async fn run_plan(call: Call, body: Body) -> Result<Json<PlanReport>, Error> {
    let arrival = call.service.uploads.receive(&call.caller, body, false).await?;
    let run = async move |call: Call, cancel| {
        let _held = (arrival.blob, arrival.place);
        call.service.run_plan(&call.caller, arrival.upload, &cancel).await
    };
    call.spawn(run).await.map(Json)
}

pub async fn doctor(call: Call, body: Body) -> Result<Json<Diagnosis>, Error> {
    let options = call.json_body(body).await?;
    call.spawn(async move |call, cancel| Ok(Json(call.service.diagnose(&call.caller, &options, &cancel).await))).await
}

pub async fn waiting_for_approval(Call { service, caller }: Call) -> Answer<PendingApprovals> {
    service.waiting_for(&caller).await.map(done)
}

pub async fn collect_garbage(call: Call, body: Body) -> Answer<Collected> {
    let request = call.json_body(body).await?;
    call.spawn(async move |call, _| call.service.collect_garbage(&call.caller, request).await).await.map(done)
}
