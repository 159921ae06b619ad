//! Node packages that compile themselves when they are installed.

use serde_json::json;

use super::{
    build,
    npm::{publish, test_that},
};
use crate::support::Lab;

const ADDON: &str = "#include <node_api.h>
NAPI_MODULE_INIT() { napi_value four; napi_create_int32(env, 4, &four); return four; }";

/// A project that needs `addon`, and the settings that lead to it.
fn with_an_addon(source: &str) -> (Lab, [(&'static str, String); 2]) {
    let lab = Lab::new();
    lab.write("../package/binding.gyp", r#"{"targets": [{"target_name": "four", "sources": ["four.cc"]}]}"#);
    lab.write("../package/four.cc", source);
    let settings = publish(&lab, &["addon"]);
    lab.write("package.json", json!({"name": "a", "dependencies": {"addon": "1"}}).to_string());
    lab.write("a.test.js", test_that("require('addon/build/Release/four.node')"));
    (lab, settings)
}

#[test]
#[ignore = "needs npm"]
fn an_addon_is_compiled_with_the_network_denied() {
    let (lab, settings) = with_an_addon(ADDON);
    lab.commit();
    build(&lab, &settings, &[]).exits(0);
    lab.check("node --test", &[]).is("supported", "tests_passed");
}

#[test]
#[ignore = "needs npm"]
fn an_addon_that_does_not_compile_is_named_with_what_it_lacks() {
    let (lab, settings) = with_an_addon("#include <absent.h>");
    lab.commit();
    let outcome = build(&lab, &settings, &[]);
    outcome.is("inconclusive", "missing_dependency").says("the install script of addon failed").says("absent.h");
}
