//! The forms of npm's lock file, and the scripts that `npm ci` runs for a project's own packages.

use serde_json::{Value, json};

use super::{build, publish_repository, serve};
use crate::support::Lab;

/// Serves `NAME@1.0.0` for each name, with what else is in `../package`, and gives the settings that lead npm there.
pub fn publish(lab: &Lab, names: &[&str]) -> [(&'static str, String); 2] {
    let mut files = Vec::new();
    for name in names {
        lab.write("../package/package.json", json!({"name": name, "version": "1.0.0"}).to_string());
        lab.write("../package/index.js", "module.exports = 1");
        lab.shell(&format!("cd .. && tar -czf {name}.tgz package"));
        let release =
            json!({"name": name, "version": "1.0.0", "dist": {"tarball": format!("http://ADDRESS/{name}/-/a.tgz")}});
        files.push((format!("/{name}"), json!({"name": name, "versions": {"1.0.0": release}}).to_string().into()));
        files.push((format!("/{name}/-/a.tgz"), std::fs::read(lab.path(&format!("{name}.tgz"))).unwrap()));
    }
    [
        ("npm_config_registry", format!("http://{}", serve(files))),
        ("npm_config_cache", lab.path("npm").display().to_string()),
    ]
}

pub fn integrity(lab: &Lab, algorithm: &str, name: &str) -> String {
    format!(
        "{algorithm}-{}",
        lab.shell(&format!("openssl dgst -{algorithm} -binary ../{name}.tgz | openssl base64 -A"))
    )
}

pub fn test_that(expression: &str) -> String {
    format!("require('node:test')('it', () => require('node:assert').equal({expression}, 4))")
}

#[test]
#[ignore = "needs npm and openssl"]
fn a_lock_needs_no_addresses_and_may_have_any_hash_that_npm_takes() {
    let lab = Lab::new();
    let settings = publish(&lab, &["old", "bare", "real", "unhashed"]);
    let asked = json!({"old": "1", "bare": "1", "alias": "npm:real@1", "unhashed": "1"});
    let manifest = json!({"name": "a", "scripts": {"test": "node --test"}, "dependencies": asked});
    let mut lock = json!({"lockfileVersion": 3, "packages": {
        "": manifest,
        "node_modules/old": {"version": "1.0.0", "resolved": "https://registry.invalid/old/-/old-1.0.0.tgz", "integrity": integrity(&lab, "sha1", "bare")},
        "node_modules/bare": {"version": "1.0.0", "integrity": integrity(&lab, "sha512", "bare")},
        "node_modules/alias": {"name": "real", "version": "1.0.0", "integrity": integrity(&lab, "sha1", "real")},
        "node_modules/unhashed": {"version": "1.0.0"},
    }});
    lab.write("package.json", manifest.to_string());
    lab.write("package-lock.json", lock.to_string());
    lab.write("a.test.js", test_that("require('old') + require('bare') + require('alias') + require('unhashed')"));
    lab.commit();
    build(&lab, &settings, &[]).is("invalid", "bad_input").says("old-1.0.0.tgz does not have the hash");

    lock["packages"]["node_modules/old"]["integrity"] = integrity(&lab, "sha1", "old").into();
    lab.write("package-lock.json", lock.to_string());
    lab.commit();
    build(&lab, &settings, &[]).exits(0);
    lab.run(&["check"]).is("supported", "tests_passed");
}

#[test]
#[ignore = "needs npm and openssl"]
fn a_shrinkwrap_of_version_1_is_installed() {
    let lab = Lab::new();
    let settings = publish(&lab, &["old"]);
    let locked = json!({"old": {"version": "1.0.0", "integrity": integrity(&lab, "sha1", "old")}});
    lab.write("package.json", json!({"name": "a", "dependencies": {"old": "1"}}).to_string());
    lab.write(
        "npm-shrinkwrap.json",
        json!({"lockfileVersion": 1, "requires": true, "dependencies": locked}).to_string(),
    );
    lab.write("a.test.js", test_that("require('old') + 3"));
    lab.commit();
    build(&lab, &settings, &[]).exits(0);
    lab.check("node --test", &[]).is("supported", "tests_passed");
}

#[test]
#[ignore = "needs npm"]
fn a_project_with_no_lock_is_resolved() {
    let lab = Lab::new();
    let settings = publish(&lab, &["dep"]);
    lab.write("package.json", json!({"workspaces": ["libs/*"]}).to_string());
    lab.write(".npmrc", "package-lock=false");
    lab.write("libs/a/package.json", json!({"name": "a", "dependencies": {"dep": "1"}}).to_string());
    lab.write("libs/a/index.js", "module.exports = require('dep') + 3");
    lab.write("a.test.js", test_that("require('a')"));
    lab.commit();
    build(&lab, &settings, &[]).exits(0);
    lab.check("node --test", &[]).is("supported", "tests_passed");
}

#[test]
#[ignore = "needs npm, curl and openssl"]
fn a_package_comes_from_a_url_with_its_hash_or_from_a_commit() {
    let lab = Lab::new();
    publish(&lab, &["file", "other"]);
    let url =
        format!("http://{}/file.tgz", serve(vec![("/file.tgz".into(), std::fs::read(lab.path("file.tgz")).unwrap())]));
    lab.write("../forge/dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    lab.write("../forge/dep/index.js", "module.exports = 3");
    let (id, settings) = publish_repository(&lab);
    let manifest = json!({"dependencies": {"file": url, "dep": "git+https://forge.invalid/dep"}});
    lab.write("package.json", manifest.to_string());
    lab.write("a.test.js", test_that("require('file') + require('dep')"));
    let build_with_the_hash_of = |name| {
        let packages = json!({
            "": manifest,
            "node_modules/file": {"version": "1.0.0", "resolved": url, "integrity": integrity(&lab, "sha512", name)},
            "node_modules/dep": {"version": "1.0.0", "resolved": format!("git+https://forge.invalid/dep#{id}")},
        });
        lab.write("package-lock.json", json!({"lockfileVersion": 3, "packages": packages}).to_string());
        lab.commit();
        build(&lab, &settings, &[])
    };
    build_with_the_hash_of("other").is("invalid", "bad_input").says("file-1.0.0.tgz does not have the hash");
    build_with_the_hash_of("file").exits(0);
    lab.check("node --test", &[]).is("supported", "tests_passed");
}

#[test]
fn the_scripts_of_a_workspace_and_its_members_build_from_each_runs_tree() {
    let scripts = json!({"postinstall": "cp lib/built.js first.js", "prepare": "husky && cp first.js second.js"});
    let root = json!({"name": "a", "workspaces": ["lib"], "scripts": scripts});
    let member =
        json!({"name": "lib", "version": "1.0.0", "scripts": {"prepare": "node source.js && cp source.js built.js"}});
    let packages = json!({"": root, "lib": member, "node_modules/lib": {"link": true, "resolved": "lib"}});
    let base = [
        ("package.json", &*root.to_string()),
        ("package-lock.json", &json!({"lockfileVersion": 3, "packages": packages}).to_string()),
        ("lib/package.json", &member.to_string()),
        ("lib/source.js", "the base does not build"),
        ("a.test.js", &test_that("require('./second') + require('lib/built')")),
    ];
    let lab = Lab::changed(&base, &[("lib/source.js", "module.exports = 2")]);
    build(&lab, &[], &[]).exits(0);
    lab.check("node --test", &[]).is("supported", "tests_passed");
    lab.commit();
    lab.write("lib/source.js", "module.exports = 3");
    lab.check("node --test", &[]).is("unsupported", "tests_failed");
}

fn with_scripts(scripts: Value) -> Lab {
    let manifest = json!({"name": "a", "scripts": scripts}).to_string();
    let base = [("package.json", &*manifest), ("a.js", "exports.a = 4"), ("a.test.js", &test_that("require('./a').a"))];
    Lab::changed(&base, &[("NOTES.md", "")])
}

#[test]
fn a_script_that_fails_is_the_works_fault_only_if_the_change_broke_it() {
    let lab = with_scripts(json!({"prepare": "node --check a.js"}));
    lab.write("a.js", "exports.a = (");
    let outcome = lab.check("node --test", &[]);
    let failure = &outcome.is("unsupported", "load_failed").first_run()["tests"]["results"]["build"];
    assert!(
        failure["message"].to_string().contains("npm run prepare")
            && failure["detail"].to_string().contains("SyntaxError")
    );

    let outcome = with_scripts(json!({"prepare": "a-compiler"})).check("node --test", &[]);
    outcome.is("inconclusive", "missing_dependency").says("`npm run prepare`").says("`a-compiler`");
    let outcome = with_scripts(json!({"postinstall": "echo no licence key; false"})).check("node --test", &[]);
    outcome.is("inconclusive", "not_run").says("in the same way at base").says("no licence key");
}

#[test]
fn scripts_that_install_git_hooks_or_that_npm_is_told_to_ignore_are_not_run() {
    with_scripts(json!({"prepare": "npx husky install"})).check("node --test", &[]).is("supported", "tests_passed");
    let lab = with_scripts(json!({"prepare": "false"}));
    lab.write(".npmrc", "ignore-scripts=true\r\n");
    lab.publish();
    lab.check("node --test", &[]).is("supported", "tests_passed");
}
