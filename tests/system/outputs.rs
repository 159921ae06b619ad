//! Claims about files that the work produced.

use serde_json::{Value, json};

use crate::support::{Lab, Outcome};

fn against(schema: Value, name: &str, content: impl AsRef<[u8]>) -> Outcome {
    let lab = Lab::without_image();
    lab.write(name, content);
    lab.write_claims(
        json!({"outputs": [{"path": name}]}),
        &[("schema_match", json!({"output_path": name, "schema": schema}))],
    );
    lab.verify_run(&[])
}

#[test]
fn an_output_must_be_listed_and_be_a_file_inside_the_workspace() {
    let lab = Lab::without_image();
    lab.shell("mkdir folder; touch plain unlisted ignored ../outside; echo ignored > .gitignore; ln -s plain in; ln -s ../outside out");
    let outputs = ["plain", "ignored", "in", "absent", "folder", "out"].map(|path| json!({"path": path}));
    let claims = ["./plain", "ignored", "in", "absent", "folder", "unlisted", "out"];
    lab.write_claims(
        json!({"outputs": outputs}),
        &claims.map(|path| ("artifact_present", json!({"required_outputs": [path]}))),
    );
    let present = "outputs_present";
    let expected = [present, present, present, "output_missing", "output_missing", "not_recorded", "bad_input"];
    assert_eq!(lab.verify_run(&[]).reason_codes(), expected);
}

#[test]
fn every_schema_keyword_counts() {
    let schema = json!({
        "$defs": {"port": {"type": ["integer", "null"], "minimum": 1}},
        "properties": {"port": {"$ref": "#/$defs/port"}, "mode": {"enum": ["fast"]}, "name": {"pattern": "^é"}},
        "additionalProperties": false,
    });
    against(schema.clone(), "a.JSON", "\u{feff}{\"port\": null,\r\n\"name\": \"é\"}\r\n")
        .is("supported", "schema_matched");
    against(schema.clone(), "a.yml", "port: 80\r\n\r\nmode: fast\r\n").is("supported", "schema_matched");
    for document in [r#"{"port": 0}"#, r#"{"mode": "slow"}"#, r#"{"name": "e"}"#, r#"{"other": 1}"#, r#"{"port": "#] {
        against(schema.clone(), "a.json", document).is("unsupported", "schema_mismatch");
    }
}

#[test]
fn a_misspelt_keyword_is_not_taken_for_a_condition_that_holds() {
    let nested = |inner| json!({"x-note": {"any": 1}, "properties": {"any": {"allOf": [inner]}}});
    against(nested(json!({"requried": ["b"]})), "a.json", "{}").is("invalid", "bad_input").says("requried");
    against(nested(json!({"const": {"any": 1}})), "a.json", "{}").is("supported", "schema_matched");
}

#[test]
fn a_schema_can_name_no_file() {
    let lab = Lab::without_image();
    lab.write("schema.json", "{}");
    let schema = json!({"$ref": format!("file://{}", lab.file("schema.json").display())});
    against(schema, "a.json", "1").is("invalid", "bad_input").says("schema cannot be used");
    against(json!({"type": "whole"}), "a.json", "1").is("invalid", "bad_input");
}

#[test]
fn a_schema_or_document_that_would_take_for_ever_is_undecided() {
    let level = |index: usize| {
        (index.to_string(), json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", index + 1)}); 2]}))
    };
    let levels: Value = (0..60).map(level).chain([("60".into(), json!({"type": "string"}))]).collect();
    against(json!({"$defs": levels, "$ref": "#/$defs/0"}), "a.json", "1").is("inconclusive", "not_determinable");
    against(json!({"type": "array"}), "a.json", "[".repeat(9000) + &"]".repeat(9000))
        .is("inconclusive", "not_determinable");
}

#[test]
fn valid_yaml_is_never_refuted_for_what_the_parser_lacks() {
    let schema = json!({"additionalProperties": {"type": "string"}});
    against(schema.clone(), "a.yaml", "a: y\non: no\n").is("supported", "schema_matched");
    for document in ["a: .inf", "a: b\n---\na: c"] {
        against(schema.clone(), "a.yaml", document).is("inconclusive", "not_determinable");
    }
}
