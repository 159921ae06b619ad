//! For Cargo and the managers of Python: a wrong hash is refused, and a package's build reaches no listener.

use std::net::TcpListener;

use serde_json::json;

use super::{build, own_index, publish_sdist, serve};
use crate::support::Lab;

const WRONG: &str = "0000000000000000000000000000000000000000000000000000000000000000";

fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// `lock` has `HASH` for the package's. `command` goes through the manager.
fn python_is_locked(manifest: (&str, &str), lock: (&str, &str), command: &str) {
    let lab = Lab::with(&[manifest, ("test_it.py", "import dep\ndef test_it(): assert dep.FACTOR == 2")]);
    let (listener, port) = listener();
    publish_sdist(&lab, port, &[]);
    let built_with = |hash: &str| {
        lab.write(lock.0, lock.1.replace("HASH", &format!("sha256:{hash}")));
        lab.commit();
        build(&lab, &own_index(&lab), &[])
    };
    built_with(WRONG).is("invalid", "bad_input").says("does not have a hash that the lock file gives");
    built_with(&lab.shell("cat ../index/*.tar.gz | sha256sum")[..64]).exits(0);
    assert!(listener.accept().is_err() && !lab.path("mark").exists());
    lab.check(command, &[]).is("supported", "tests_passed");
}

const PROJECT: (&str, &str) = ("pyproject.toml", "[project]\nname = 'a'\ndependencies = ['reprove-test-dep']");
const LOCKED: &str = "[[package]]\nname = 'reprove-test-dep'\nversion = '1'\n";

#[test]
fn uv() {
    let lock = format!("{LOCKED}source.registry = 'https://index.invalid'\nsdist.hash = 'HASH'");
    python_is_locked(PROJECT, ("uv.lock", &lock), "uv run pytest");
}

#[test]
fn poetry() {
    let manifest = "[tool.poetry]\npackage-mode = false\ndependencies = {python = '^3.10', reprove-test-dep = '^1'}";
    // The other version is for another Python, in one group.
    let lock = format!(
        "{LOCKED}markers.main = 'python_version >= \"3.11\"'\nfiles = [{{hash = 'HASH'}}]\n\
         {}markers.main = 'python_version < \"3.11\"'",
        LOCKED.replace("'1'", "'1.5'")
    );
    python_is_locked(("pyproject.toml", manifest), ("poetry.lock", &lock), "poetry run pytest");
}

#[test]
fn pdm() {
    let lock = format!("[metadata]\ngroups = ['default']\n{LOCKED}files = [{{hash = 'HASH'}}]");
    python_is_locked(PROJECT, ("pdm.lock", &lock), "pdm run pytest");
}

#[test]
fn pipenv() {
    let lock = json!({"default": {"reprove-test-dep": {"version": "==1", "hashes": ["HASH"]}}}).to_string();
    python_is_locked(("Pipfile", "[packages]\nreprove-test-dep = '*'"), ("Pipfile.lock", &lock), "pipenv run pytest");
}

#[test]
fn cargo() {
    let (lab, (listener, port)) = (Lab::new(), listener());
    let script = format!(
        "fn main() {{ let _ = (std::net::TcpStream::connect(\"127.0.0.1:{port}\"), std::fs::write({:?}, \"\"));\n\
         println!(\"cargo:rustc-env=BUILT=yes\") }}",
        lab.path("mark")
    );
    lab.write("../dep-1.0.0/Cargo.toml", "[package]\nname = 'dep'\nversion = '1.0.0'\n");
    lab.write("../dep-1.0.0/build.rs", script);
    lab.write("../dep-1.0.0/src/lib.rs", "pub const BUILT: &str = env!(\"BUILT\");");
    let hash = lab.shell("cd .. && tar -czf dep.crate dep-1.0.0 && sha256sum < dep.crate")[..64].to_owned();
    let release = json!({"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hash});
    let registry = serve(vec![
        ("/config.json".into(), json!({"dl": "http://ADDRESS/crates"}).to_string().into()),
        ("/3/d/dep".into(), release.to_string().into()),
        ("/crates/dep/1.0.0/download".into(), std::fs::read(lab.path("dep.crate")).unwrap()),
    ]);
    let settings = format!("source.crates-io.replace-with = 'lab'\nsource.lab.registry = 'sparse+http://{registry}/'");
    lab.write("../cargo/config.toml", settings);
    lab.write("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\ndep = '1'");
    lab.write("src/lib.rs", "#[test] fn it() { assert_eq!(dep::BUILT, \"yes\") }");
    let built_with = |hash: &str| {
        let lock = format!(
            "version = 4\n[[package]]\nname = 'a'\nversion = '0.1.0'\ndependencies = ['dep']\n[[package]]\nname = 'dep'\n\
             version = '1.0.0'\nsource = 'registry+https://github.com/rust-lang/crates.io-index'\nchecksum = '{hash}'"
        );
        lab.write("Cargo.lock", lock);
        lab.commit();
        build(&lab, &[("CARGO_HOME", lab.path("cargo").display().to_string())], &[])
    };
    let refused = built_with(WRONG).json["reason"].to_string();
    assert!(refused.contains("hash") || refused.contains("checksum"), "{refused}");
    built_with(&hash).exits(0);
    lab.run(&["check"]).is("supported", "tests_passed");
    assert!(listener.accept().is_err() && !lab.path("mark").exists());
}
