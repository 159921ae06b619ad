//! The OpenAPI 3.1 description of the routes.

use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use super::routes::{self, Content, Route};
use crate::model::report::Head;

pub fn openapi() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
    for route in routes::all() {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(&route, &mut schemas);
    }
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "reprove",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Served on a Unix socket. Callers are known by their peer credentials.",
        },
        "paths": paths,
        "components": {"schemas": schemas.take_definitions(true)},
    })
}

fn operation(route: &Route, schemas: &mut SchemaGenerator) -> Value {
    let mut content = |kinds: &[Content]| -> Value {
        let mut describe = |kind: &Content| kind.schema.map_or(json!({}), |schema| json!({"schema": schema(schemas)}));
        kinds.iter().map(|kind| (kind.media_type, describe(kind))).collect()
    };
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path =
        in_path.map(|name| json!({"in": "path", "name": name, "required": true, "schema": {"type": "string"}}));
    let optional = route.parameters.iter().map(
        |[place, name, description]| json!({"in": place, "name": name, "description": description, "schema": {"type": "string"}}),
    );
    let mut operation = json!({
        "summary": route.summary,
        "parameters": in_path.chain(optional).collect::<Value>(),
        "responses": {
            "200": {"description": "Done. For a claim, read `verdict`.", "content": content(&route.answers)},
            "default": {"description": "Refused.", "content": content(&[routes::json::<Head>()])},
        },
    });
    if route.may_be_pending {
        operation["responses"]["202"] =
            json!({"description": "Stored, and not finished.", "content": content(&route.answers[..1])});
    }
    if let Some(body) = route.body {
        operation["requestBody"] = json!({"content": content(&[body])});
    }
    operation
}
