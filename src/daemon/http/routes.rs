//! The one table from which both the router and the OpenAPI file are made.

use axum::{
    Json,
    handler::Handler,
    http::Method,
    routing::{MethodFilter, MethodRouter, on},
};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::{EVENT_STREAM, Images, Verifications, openapi, operations, verifications};
use crate::{
    daemon::{
        ApprovalNote, Collected, Event, GcRequest, Health, Inquiry, Lacking, PendingApprovals, Plan, Publications,
        Signer, metrics,
    },
    images::PinRequest,
    model::{
        claim::Options,
        image::Pin,
        report::{Diagnosis, Done, Report, plan::PlanReport},
    },
};

/// One route, with its handler and its documentation.
pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub summary: &'static str,
    pub handler: MethodRouter,
    /// Each is where it goes, its name, and what it does.
    pub parameters: &'static [[&'static str; 3]],
    pub body: Option<Content>,
    pub answers: Vec<Content>,
    /// Whether it answers 202 for a request that is not finished.
    pub may_be_pending: bool,
}

/// The type of a request's or an answer's body.
#[derive(Clone, Copy)]
pub struct Content {
    pub media_type: &'static str,
    pub schema: Option<fn(&mut SchemaGenerator) -> Schema>,
}

const ARCHIVE: Content = Content { media_type: "application/x-tar", schema: None };
const DIGESTS: Content = Content { media_type: "application/octet-stream", schema: None };
const BUNDLE: Content = Content { media_type: verifications::BUNDLE, schema: None };
const EVENTS: Content = Content { media_type: EVENT_STREAM, ..json::<Event>() };

pub const fn json<T: JsonSchema>() -> Content {
    Content { media_type: "application/json", schema: Some(SchemaGenerator::subschema_for::<T>) }
}

const fn done<T: JsonSchema>() -> Content {
    json::<Done<T>>()
}

fn route<T: 'static>(
    line: &'static str,
    handler: impl Handler<T, ()>,
    answer: Content,
    summary: &'static str,
) -> Route {
    let (method, path) = line.split_once(' ').expect("a method and a path");
    let method: Method = method.parse().expect("a fixed method");
    let handler = on(MethodFilter::try_from(method.clone()).expect("a fixed method"), handler);
    Route { method, path, summary, handler, parameters: &[], body: None, answers: vec![answer], may_be_pending: false }
}

impl Route {
    fn taking(self, body: Content) -> Self {
        Self { body: Some(body), ..self }
    }
}

pub fn all() -> Vec<Route> {
    use operations as o;
    use verifications as v;
    let submit = Route {
        parameters: &[
            ["header", "Idempotency-Key", "The same key and request again give the same verification."],
            ["header", "Prefer", "With `respond-async`, the answer comes once the request is stored."],
        ],
        answers: vec![json::<Report>(), EVENTS],
        may_be_pending: true,
        ..route("POST /v1/verifications", v::submit, json::<Report>(), "Ask for a verdict")
    };
    let list = Route {
        parameters: &[
            ["query", "limit", "From 1 to 1000. Default: 20."],
            ["query", "before", "An id, for the next page."],
        ],
        ..route("GET /v1/verifications", v::list, done::<Verifications>(), "List your verifications")
    };
    let show = route("GET /v1/verifications/{id}", v::show, json::<Report>(), "Get the report of one of yours");
    let text = Content { media_type: metrics::CONTENT_TYPE, schema: None };
    vec![
        submit.taking(ARCHIVE),
        list,
        Route { may_be_pending: true, ..show },
        route("GET /v1/verifications/{id}/events", v::events, EVENTS, "Wait for it, and get its logs and report"),
        route(
            "GET /v1/verifications/{id}/bundle",
            v::bundle,
            BUNDLE,
            "Get its signed proof bundle, once it is finished",
        ),
        route(
            "POST /v1/verifications/{id}/cancel",
            v::cancel,
            done::<Verifications>(),
            "Stop it, unless it is finished",
        ),
        route(
            "GET /v1/verifications/{id}/approval",
            v::petitions,
            done::<PendingApprovals>(),
            "See what you are asked to approve",
        ),
        route("POST /v1/verifications/{id}/approval", v::approve, done::<PendingApprovals>(), "Approve it")
            .taking(json::<ApprovalNote>()),
        route("POST /v1/contents/lacking", o::lacking, done::<Lacking>(), "Ask which files an upload has to bring")
            .taking(DIGESTS),
        route(
            "GET /v1/approvals",
            o::waiting_for_approval,
            done::<PendingApprovals>(),
            "List what waits for your approval",
        ),
        route("POST /v1/gc", o::collect_garbage, done::<Collected>(), "Remove old results and unused images")
            .taking(json::<GcRequest>()),
        route("POST /v1/plans", o::run_plan, json::<PlanReport>(), "Run the plan that the request has as `run`")
            .taking(ARCHIVE),
        route("POST /v1/doctor", o::doctor, json::<Diagnosis>(), "Measure a sandbox").taking(json::<Options>()),
        route("POST /v1/environments/plan", o::plan_environment, done::<Plan>(), "Find a project image")
            .taking(json::<Inquiry>()),
        route("POST /v1/environments", o::build_environment, done::<Pin>(), "Build a project image").taking(ARCHIVE),
        route("GET /v1/images", o::list_images, done::<Images>(), "List the pinned images"),
        route("PUT /v1/images/{name}", o::pin_image, done::<Pin>(), "Pin an image").taking(json::<PinRequest>()),
        route(
            "POST /v1/publications",
            o::publish,
            done::<Publications>(),
            "Push every image to the cluster's registry",
        ),
        route("GET /v1/key", o::key, done::<Signer>(), "The public key that bundles are signed with"),
        route("GET /v1/health", o::health, done::<Health>(), "Whether the daemon answers, and who you are to it"),
        route("GET /v1/readiness", o::readiness, done::<Health>(), "Whether the engine answers and the disk has room"),
        route("GET /v1/metrics", o::metrics, text, "Totals for Prometheus"),
        route("GET /v1/openapi.json", async || Json(openapi()), json::<serde_json::Value>(), "This description"),
    ]
}
