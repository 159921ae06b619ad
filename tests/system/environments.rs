//! Project images. The packages are the tests' own, but for pytest, setuptools, one crate and one Debian package.

mod addons;
mod builds;
mod locks;
mod managers;
mod maven;
mod npm;
mod python_index;
mod toolchains;

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use serde_json::json;

use crate::support::{Daemon, Lab, Outcome, PASSING};

fn build(lab: &Lab, settings: &[(&str, String)], flags: &[&str]) -> Outcome {
    Outcome::of(lab.command(&[&["env", "build", "--json"], flags].concat()).envs(settings.iter().cloned()))
}

fn own_index(lab: &Lab) -> [(&'static str, String); 1] {
    [("PIP_FIND_LINKS", lab.path("index").display().to_string())]
}

/// An sdist whose build leaves a mark where it runs, and tries to reach this port.
fn publish_sdist(lab: &Lab, port: u16, requires: &[&str]) {
    let setup = format!(
        "import socket, setuptools\nsocket.socket().connect_ex(('127.0.0.1', {port}))\n\
         try: open({:?}, 'w')\nexcept OSError: pass\n\
         setuptools.setup(name='reprove-test-dep', version='1', py_modules=['dep'], install_requires={requires:?})",
        lab.path("mark")
    );
    lab.write("../index/reprove_test_dep-1/setup.py", setup);
    lab.write("../index/reprove_test_dep-1/dep.py", "FACTOR = 2");
    let requires: String = requires.iter().map(|name| format!("Requires-Dist: {name}\n")).collect();
    lab.write(
        "../index/reprove_test_dep-1/PKG-INFO",
        format!("Metadata-Version: 2.1\nName: reprove-test-dep\nVersion: 1\n{requires}"),
    );
    lab.shell("cd ../index && tar -czf reprove_test_dep-1.tar.gz reprove_test_dep-1 && rm -r reprove_test_dep-1");
}

fn manifest(version: u8, more: &str) -> String {
    format!(
        "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n[project]\nname = 'calc'\n\
         version = '{version}'\ndependencies = ['reprove-test-dep'{more}]\nscripts.calc = 'calc:main'\n"
    )
}

#[test]
fn a_python_project_is_built_once_with_no_network_and_its_candidate_is_what_runs() {
    let code = |sign| format!("import dep\ndef main():\n    print(3 {sign} dep.FACTOR)\n");
    let tests = "import importlib.metadata, subprocess\ndef test_it():\n    \
                 assert subprocess.check_output('calc') == b'6\\n' and importlib.metadata.version('calc') == '2'\n";
    let lab = Lab::changed(
        &[("pyproject.toml", &manifest(1, "")), ("src/calc/__init__.py", &code('+')), ("tests/test_it.py", tests)],
        &[("pyproject.toml", &manifest(2, ""))],
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    publish_sdist(&lab, listener.local_addr().unwrap().port(), &[]);
    lab.run(&["check"]).is("inconclusive", "missing_dependency").says("reprove env build");

    let built = build(&lab, &own_index(&lab), &[]);
    assert!(built.exits(0).json["image"]["environment"]["packages"].to_string().contains("reprove_test_dep-1.tar.gz"));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && !lab.path("mark").exists());
    let again = build(&lab, &[("PATH", String::new())], &[]);
    assert_eq!(
        [&again.exits(0).json["changed"], &again.json["image"]["id"]],
        [&json!(false), &built.json["image"]["id"]]
    );

    lab.run(&["check"]).is("unsupported", "tests_failed");
    lab.write("src/calc/__init__.py", code('*'));
    let outcome = lab.check("uv run --frozen --extra test pytest", &["--require-red"]);
    assert_eq!(
        outcome.is("supported", "tests_passed").report()["image"]["environment"]["builder_uid"],
        outcome.report()["caller_uid"]
    );

    lab.write("pyproject.toml", manifest(2, ", 'six'"));
    lab.run(&["check"]).is("inconclusive", "dependencies_changed").says("six").says("env build --working-tree");
    lab.write("pyproject.toml", manifest(2, "").replace("calc:main", "not a target"));
    lab.run(&["check"]).is("unsupported", "load_failed");
}

#[test]
fn a_workspaces_members_come_from_the_tree_and_computed_needs_are_compared() {
    let lock = "[[package]]\nname = 'root'\nsource = {virtual = '.'}\n[[package]]\nname = 'six'\nsource = {editable = 'libs/six'}\n\
                [[package]]\nname = 'iniconfig'\nversion = '2.0.0'\nsource = {registry = 'https://index.invalid'}";
    let setup = |needs| {
        format!(
            "import setuptools\nNEEDS = [{needs}]\nsetuptools.setup(name='six', py_modules=['six'], install_requires=NEEDS)"
        )
    };
    let tests = "import importlib.metadata, six\ndef test_it():\n    assert six.ours() == 1 and importlib.metadata.version('iniconfig') == '2.0.0'";
    let manifest = "[project]\nname = 'root'\ndependencies = ['six']";
    let base = [
        ("pyproject.toml", manifest),
        ("uv.lock", lock),
        ("libs/six/setup.py", &setup("")),
        ("libs/six/six.py", "def ours(): return 2"),
        ("test_it.py", tests),
    ];
    let lab = Lab::changed(&base, &[]);
    assert!(!build(&lab, &[], &[]).exits(0).json["image"]["environment"]["packages"].to_string().contains("six-"));

    lab.write("libs/six/setup.py", setup("") + "\nopen('six.py', 'w').write('def ours(): return 1')");
    lab.run(&["check"]).is("inconclusive", "needs_approval");
    lab.write("libs/six/six.py", "def ours(): return 1");
    lab.write("libs/six/setup.py", setup("'idna'"));
    lab.run(&["check"]).is("inconclusive", "dependencies_changed").says("idna");
    lab.write("libs/six/setup.py", setup(""));
    lab.check("uv run --project . pytest", &[]).is("supported", "tests_passed");
    lab.write("uv.lock", "torn [");
    lab.run(&["check"]).is("inconclusive", "dependencies_changed").says("uv.lock");
}

#[test]
fn a_version_comes_from_the_tags_and_the_bases_tests_keep_the_packages_that_the_change_drops() {
    let manifest = |needs| {
        format!(
            "[build-system]\nrequires = ['setuptools', 'setuptools-scm']\n[project]\nname = 'calc'\ndynamic = ['version']\ndependencies = [{needs}]\n[tool.setuptools_scm]\n"
        )
    };
    let tests = "import importlib.metadata\ndef test_it(): assert importlib.metadata.version('calc') == '1.2.1.dev1'\n";
    let lab = Lab::changed(
        &[("pyproject.toml", &manifest("'six'")), ("src/calc/__init__.py", "")],
        &[("tests/test_it.py", &format!("import six\n{tests}"))],
    );
    lab.shell("git tag v1.2.0");
    lab.publish();
    build(&lab, &[], &[]).exits(0);
    lab.write("pyproject.toml", manifest(""));
    lab.write("tests/test_it.py", tests);
    build(&lab, &[], &["--working-tree"]).exits(0);
    let outcome = lab.run(&["check"]);
    assert_eq!(
        outcome.is("supported", "tests_passed").runs()[1]["image"],
        outcome.report()["other_images"][0]["id"].as_str().unwrap()
    );
}

#[test]
fn an_old_base_with_no_lock_gets_the_releases_of_its_day() {
    let tests = "import six\ndef test_it(): assert six.__version__ == '1.16.0'";
    // Building takes another release of wheel.
    let lab = Lab::with(&[("requirements.txt", "six\nwheel==0.40.0"), ("test_it.py", tests)]);
    lab.shell("git init -qb main && git add . && GIT_COMMITTER_DATE=2024-06-01T00:00:00Z git commit -qm old");
    lab.run(&["init"]).exits(0);
    lab.commit();
    assert!(build(&lab, &[], &[]).exits(0).stderr.contains("the releases of 2024-06-01"));
    lab.run(&["check"]).is("supported", "tests_passed");
}

#[test]
fn a_crate_comes_from_a_repository_at_its_locked_commit() {
    let lab = Lab::new();
    lab.write("../forge/dep/Cargo.toml", "[package]\nname = 'dep'\nversion = '1.0.0'\n");
    lab.write("../forge/dep/src/lib.rs", "pub const TWO: u8 = 2;");
    let (id, settings) = publish_repository(&lab);
    let source = format!("git+https://forge.invalid/dep#{id}");
    lab.write("Cargo.toml", "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\ndep.git = 'https://forge.invalid/dep'");
    lab.write("Cargo.lock", format!("version = 4\n[[package]]\nname = 'a'\nversion = '0.1.0'\ndependencies = ['dep']\n[[package]]\nname = 'dep'\nversion = '1.0.0'\nsource = '{source}'"));
    lab.write("src/lib.rs", "#[test] fn it() { assert_eq!(dep::TWO, 2) }");
    lab.commit();
    lab.policy("");
    build(&lab, &settings, &[]).is("invalid", "not_permitted").says("forge.invalid");
    lab.policy("environments.hosts = ['*.invalid']");
    build(&lab, &settings, &[]).exits(0);
    lab.run(&["check"]).is("supported", "tests_passed");
}

#[test]
fn a_python_package_comes_from_a_repository_and_is_built_in_the_sandbox() {
    let lab = Lab::with(&[("test_it.py", "import dep\ndef test_it(): assert dep.TWO == 2")]);
    lab.write(
        "../forge/dep/setup.py",
        "import setuptools\nsetuptools.setup(name='dep', version='1', py_modules=['dep'])",
    );
    lab.write("../forge/dep/dep.py", "TWO = 2");
    let (id, settings) = publish_repository(&lab);
    lab.write("requirements.txt", format!("dep @ git+https://forge.invalid/dep@{id}"));
    lab.commit();
    build(&lab, &settings, &[]).exits(0);
    lab.run(&["check"]).is("supported", "tests_passed");
}

/// Commits `../forge/dep`, and has the policy allow its host. Gives the commit, and the settings that lead git there.
fn publish_repository(lab: &Lab) -> (String, [(&'static str, String); 5]) {
    let id = lab.shell("cd ../forge/dep && git init -q && git add . && git -c user.name=a -c user.email=a@a.invalid commit -qm a && git rev-parse HEAD");
    lab.policy("environments.hosts = ['forge.invalid', '127.0.0.1']");
    let settings = [
        ("GIT_CONFIG_COUNT", "1".into()),
        ("GIT_CONFIG_KEY_0", format!("url.file://{}/.insteadOf", lab.path("forge").display())),
        ("GIT_CONFIG_VALUE_0", "https://forge.invalid/".into()),
        ("CARGO_NET_GIT_FETCH_WITH_CLI", "true".into()),
        ("CARGO_HOME", lab.path("cargo").display().to_string()),
    ];
    (id.trim().into(), settings)
}

#[test]
fn the_images_copy_of_a_project_never_passes_for_it() {
    let tests = "import packaging.version\ndef test_it(): assert packaging.version.parse('1')";
    let lab = Lab::with(&[("src/packaging/__init__.py", "broken"), ("test_it.py", tests)]);
    lab.check("pytest", &[]).is("inconclusive", "missing_dependency").says("`packaging` is in the workspace");
}

#[test]
fn a_download_that_does_not_match_the_lock_is_not_installed() {
    let lab =
        Lab::changed(&[("requirements.txt", &format!("reprove-test-dep==1 --hash=sha256:{}", "0".repeat(64)))], &[]);
    publish_sdist(&lab, 1, &[]);
    build(&lab, &own_index(&lab), &[]).is("invalid", "bad_input").says("does not have a hash that the lock file gives");
}

#[test]
fn a_failed_download_shows_no_credential() {
    let lab = Lab::changed(&[("requirements.txt", "absent")], &[]);
    let index = format!("http://me:sesame@{}/simple", serve(Vec::new()));
    let outcome = build(&lab, &[("PIP_INDEX_URL", index), ("PIP_EXTRA_INDEX_URL", String::new())], &[]);
    outcome.is("inconclusive", "missing_dependency").says("Cannot download");
    assert!(!format!("{}{}", outcome.stdout, outcome.stderr).contains("sesame"));
}

/// Answers with these files on loopback, and with 404 otherwise. Those whose paths start with `/private` take a password.
fn serve(files: Vec<(String, Vec<u8>)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let own = address.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let found =
                files.iter().find(|(path, _)| head.first().is_some_and(|line| line.contains(&format!(" {path} "))));
            let body =
                found.map(|(_, body)| bstr::ByteSlice::replace(body.as_slice(), "ADDRESS", &own)).unwrap_or_default();
            let request = head.first().map_or("", String::as_str);
            let has_password = head.iter().any(|line| line.to_lowercase().starts_with("authorization: basic"));
            let (status, body) = match found {
                _ if request.contains(" /private") && !has_password => (401, Vec::new()),
                Some(_) => (200, body),
                None => (404, body),
            };
            let kind = if request.contains("/ ") { "text/html" } else { "application/octet-stream" };
            let length = body.len();
            let _ = write!(
                stream,
                "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\r\n"
            );
            let _ = stream.write_all(&body);
        }
    });
    address
}

#[test]
#[ignore = "needs npm and openssl"]
fn an_npm_project_gets_its_packages_and_their_scripts_run_in_the_sandbox() {
    let lab = Lab::new();
    let script = format!("echo 'exports.factor = 2' > index.js; touch {} || true", lab.path("mark").display());
    lab.write(
        "../package/package.json",
        json!({"name": "dep", "version": "1.0.0", "scripts": {"install": script, "prepack": script}}).to_string(),
    );
    let hash =
        lab.shell("cd .. && tar -czf dep.tgz package && openssl dgst -sha512 -binary dep.tgz | openssl base64 -A");
    let release = json!({"name": "dep", "version": "1.0.0", "dist": {"tarball": "http://ADDRESS/dep/-/dep-1.0.0.tgz"}});
    let listing = json!({"name": "dep", "versions": {"1.0.0": release}}).to_string();
    let tarball = std::fs::read(lab.path("dep.tgz")).unwrap();
    let registry = serve(vec![("/dep".into(), listing.into()), ("/dep/-/dep-1.0.0.tgz".into(), tarball)]);

    let manifest = json!({"name": "a", "scripts": {"test": "node --test"}, "dependencies": {"dep": "1"}});
    let locked = json!({"version": "1.0.0", "resolved": "https://registry.invalid/dep/-/dep-1.0.0.tgz", "integrity": format!("sha512-{hash}"), "hasInstallScript": true});
    lab.write("package.json", manifest.to_string());
    lab.write(
        "package-lock.json",
        json!({"lockfileVersion": 3, "packages": {"": manifest, "node_modules/dep": locked}}).to_string(),
    );
    lab.write("lib/node_modules/three.js", "module.exports = 3");
    lab.write("lib/three.js", "module.exports = require('three')");
    lab.write("a.js", "module.exports = require('./lib/three') * require('dep').factor");
    lab.write("a.test.js", "require('node:test')('a', () => require('node:assert').equal(require('./a'), 6))");
    lab.commit();
    let settings = [
        ("npm_config_registry", format!("http://{registry}")),
        ("npm_config_cache", lab.path("npm").display().to_string()),
    ];
    build(&lab, &settings, &[]).exits(0);
    assert!(!lab.path("mark").exists());
    lab.run(&["check"]).is("supported", "tests_passed").says("1 passed");
    lab.write("lib/node_modules/three.js", "module.exports = 4");
    lab.run(&["check"]).is("unsupported", "tests_failed");
}

#[test]
#[ignore = "needs go and python3"]
fn a_go_project_gets_its_modules() {
    let lab = Lab::new();
    let (module, shelf) = ("module example.invalid/dep\n", "../proxy/example.invalid/dep/@v");
    lab.write("../example.invalid/dep@v1.0.0/go.mod", module);
    lab.write("../example.invalid/dep@v1.0.0/dep.go", "package dep\nconst Factor = 2\n");
    lab.write(&format!("{shelf}/v1.0.0.mod"), module);
    lab.write(&format!("{shelf}/v1.0.0.info"), r#"{"Version": "v1.0.0"}"#);
    lab.shell(&format!(
        "zip=$PWD/{shelf}/v1.0.0.zip; cd ..; python3 -c \"import zipfile, glob; \
        z = zipfile.ZipFile('$zip', 'w'); [z.write(f) for f in glob.glob('example.invalid/*/*')]; z.close()\""
    ));
    let code = |sign| format!("package a\nimport \"example.invalid/dep\"\nconst Six = 3 {sign} dep.Factor\n");
    lab.write("go.mod", "module a\ngo 1.19\nrequire example.invalid/dep v1.0.0\n");
    lab.write("a.go", code('*'));
    lab.write("a_test.go", "package a\nimport \"testing\"\nfunc TestA(t *testing.T) { if Six != 6 { t.Fail() } }\n");
    let proxy = format!("file://{}", lab.path("proxy").display());
    lab.shell(&format!("GOPROXY={proxy} GONOSUMDB='*' GOFLAGS=-modcacherw GOMODCACHE=$PWD/../modules go mod tidy"));
    lab.commit();
    let settings = [("GOPROXY", proxy), ("GONOSUMDB", "*".into())];
    lab.shell("sed -i 's/ h1:..../ h1:AAAA/' go.sum");
    build(&lab, &settings, &["--working-tree"]).is("inconclusive", "missing_dependency").says("checksum mismatch");
    lab.shell("git checkout go.sum");
    build(&lab, &settings, &[]).exits(0);
    lab.run(&["check"]).is("supported", "tests_passed").says("1 passed");
    lab.write("a.go", code('+'));
    lab.run(&["check"]).is("unsupported", "tests_failed");
}

#[test]
#[ignore = "needs apt and Debian's keyring"]
fn debian_packages_come_with_what_they_depend_on() {
    let tests = format!(
        "{PASSING}def test_jq():\n    import subprocess; assert subprocess.check_output(['jq', '-n', '1+1']) == b'2\\n'\n"
    );
    let lab = Lab::changed(&[("apt.txt", "jq\n"), ("requirements.txt", ""), ("test_it.py", &tests)], &[]);
    lab.run(&["check"]).is("inconclusive", "missing_dependency").says("apt.txt");
    build(&lab, &[], &[]).exits(0);
    lab.run(&["check"]).is("supported", "tests_passed");
}

#[test]
#[ignore = "needs root"]
fn only_those_whom_the_policy_names_may_build() {
    let lab = Lab::changed(&[("requirements.txt", "")], &[]);
    lab.configure("socket_mode = 0o666");
    let _daemon = Daemon::start(&lab);
    crate::support::User::new(&lab, 54321, 54321)
        .run(&["env", "build"])
        .is("invalid", "not_permitted")
        .says("environments.builders");
}

#[test]
fn what_a_build_cannot_read_is_named_before_anything_is_downloaded() {
    let lab = Lab::changed(&[("requirements.txt", "-r lists/common.pip"), ("lists/common.pip", "-c pins.txt")], &[]);
    let without_tools = [("PATH", String::new())];
    build(&lab, &without_tools, &[]).is("invalid", "bad_input").says("lists/common.pip includes \"pins.txt\"");
    build(&lab, &without_tools, &["--working-dir", "absent"]).is("invalid", "bad_input").says("absent is not in");
    build(&lab, &without_tools, &["--image", "pyton"]).is("invalid", "bad_input").says("not a stock image");
}
