//! pnpm and Yarn themselves, with a workspace and packages of the test's own, from a registry, a URL and a repository.

use std::net::TcpListener;

use serde_json::json;

use super::{build, npm::integrity, publish_repository, serve};
use crate::support::Lab;

/// Serves `@lab/dep`, whose install script writes its code and tries this port.
fn publish(lab: &Lab, port: u16, factor: u8) -> String {
    let script = format!(
        "require('fs').writeFileSync('index.js', 'module.exports = {factor}');\n\
         require('net').connect({port}, '127.0.0.1').on('error', () => {{}}).on('connect', () => process.exit());\n"
    );
    let mut release = json!({"name": "@lab/dep", "version": "1.0.0", "scripts": {"install": "node install.js"}});
    lab.write("../package/package.json", release.to_string());
    lab.write("../package/install.js", script);
    lab.shell("cd .. && tar -czf dep.tgz package");
    let path = "/@lab/dep/-/dep-1.0.0.tgz";
    release["dist"] = json!({"tarball": format!("http://ADDRESS{path}"), "integrity": integrity(lab, "sha512", "dep")});
    let listing = json!({"name": "@lab/dep", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}});
    let listings = ["/@lab%2fdep", "/@lab%2Fdep"].map(|path| (path.into(), listing.to_string().into()));
    format!("http://{}", serve([&listings[..], &[(path.into(), std::fs::read(lab.path("dep.tgz")).unwrap())]].concat()))
}

/// Gives the URL of `file`, and writes `dep` for the forge.
fn publish_elsewhere(lab: &Lab) -> String {
    for (folder, name, value) in [("../file/package", "file", 1), ("../forge/dep", "dep", 2)] {
        lab.write(&format!("{folder}/package.json"), json!({"name": name, "version": "1.0.0"}).to_string());
        lab.write(&format!("{folder}/index.js"), format!("module.exports = {value}"));
    }
    lab.shell("cd .. && tar -czf file.tgz -C file package && ln -s dep forge/dep.git");
    format!("http://{}/file.tgz", serve(vec![("/file.tgz".into(), std::fs::read(lab.path("file.tgz")).unwrap())]))
}

/// `lock` is the manager's own command that writes its lock file, and `test` runs the member's tests through it.
fn installs_and_runs(manager: &str, lock: &str, test: &str) {
    let (lab, listener) = (Lab::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = listener.local_addr().unwrap().port();
    let (tampered, registry) = (publish(&lab, port, 3), publish(&lab, port, 2));
    let url = publish_elsewhere(&lab);
    let (_, git) = publish_repository(&lab);
    let needed = json!({"@lab/dep": "1", "file": url, "dep": "git+https://forge.invalid/dep.git"});
    let root = json!({"private": true, "packageManager": manager, "workspaces": ["lib"], "scripts": {"test": test}});
    let scripts = json!({"postinstall": "cp source.js built.js", "test": "node --test"});
    lab.write("package.json", root.to_string());
    lab.write("pnpm-workspace.yaml", "packages: [lib]\nonlyBuiltDependencies: ['@lab/dep']\n");
    lab.write(".npmrc", format!("@lab:registry={registry}\n"));
    lab.write(
        ".yarnrc.yml",
        format!("npmScopes:\n  lab:\n    npmRegistryServer: {registry}\nunsafeHttpWhitelist: [127.0.0.1]\n"),
    );
    lab.write(".gitignore", "node_modules\n.yarn\n.pnp.*\n");
    lab.write(
        "lib/package.json",
        json!({"name": "lib", "version": "1.0.0", "scripts": scripts, "dependencies": needed}).to_string(),
    );
    lab.write("lib/source.js", "module.exports = 3 + require('@lab/dep')");
    lab.write("lib/a.test.js", "require('node:test')('it', () => require('node:assert').equal(require('./built'), 6))");
    let own = "CI=false YARN_CACHE_FOLDER=$PWD/../yarn YARN_GLOBAL_FOLDER=$PWD/../yarn XDG_CACHE_HOME=$PWD/../cache";
    let to_the_forge: String = git.iter().map(|(name, value)| format!("{name}='{value}' ")).collect();
    lab.shell(&format!("{to_the_forge}{own} npx --yes --prefer-offline {lock}"));
    lab.commit();

    let from = |registry: &str| {
        let cache = lab.path("npm").display().to_string();
        [&git[..], &[("npm_config_@lab:registry", registry.to_owned()), ("npm_config_cache", cache)]].concat()
    };
    let refused = build(&lab, &from(&tampered), &[]);
    let reason = refused.json["reason"].to_string();
    assert!(reason.contains("does not have the hash") || reason.contains("checksum"), "{reason}");
    build(&lab, &from(&registry), &[]).exits(0);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());

    lab.write("lib/source.js", "module.exports = (require('file') + require('dep')) * require('@lab/dep')");
    lab.run(&["check", "--require-red"]).is("supported", "tests_passed").says("1 passed");
}

#[test]
#[ignore = "needs npm and its registry"]
fn pnpm() {
    installs_and_runs(
        "pnpm@10.28.0",
        "pnpm@10.28.0 install --lockfile-only --ignore-scripts",
        "pnpm install && pnpm -r test",
    );
}

#[test]
#[ignore = "needs npm and its registry"]
fn yarn_1() {
    installs_and_runs("yarn@1.22.22", "yarn@1.22.22 install --ignore-scripts", "yarn workspaces run test");
}

#[test]
#[ignore = "needs npm and its registry"]
fn yarn_4() {
    installs_and_runs(
        "yarn@4.9.1",
        "--package @yarnpkg/cli-dist@4.9.1 yarn install --mode=update-lockfile",
        "yarn workspace lib test",
    );
}
