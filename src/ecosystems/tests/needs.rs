use proptest::prelude::*;
use sha2::{Digest, Sha512};

use crate::{
    ecosystems::{
        Ecosystem, Needs,
        go::Go,
        node::Node,
        python::{self, Python},
        rust::Rust,
    },
    model::tree::{RelPath, Tree},
    testing::{seeded, tree_of},
};

pub fn needs(ecosystem: &dyn Ecosystem, files: &[(&str, &str)]) -> Result<Needs, String> {
    let (tree, blobs) = tree_of(files);
    Needs::of(ecosystem, &tree, &blobs, &RelPath::default())
}

fn declared(files: &[(&str, &str)]) -> String {
    let needs = needs(&Python, files).unwrap();
    let each = needs.declared.iter().flat_map(|(name, asked)| asked.iter().map(move |asked| format!("{name}{asked}")));
    each.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_way_of_declaring_python_packages_is_read() {
    let pyproject = "[project]\nname = 'My.Own'\ndependencies = ['A_b >= 1']\n[project.optional-dependencies]\n\
        test = ['my-own[fast]', 'pytest']\nfast = ['c[x]']\ndev = ['linter']\n[dependency-groups]\n\
        tests = [{include-group = 'more'}]\nmore = ['d']\n[build-system]\nrequires = ['e']";
    assert_eq!(declared(&[("pyproject.toml", pyproject)]), "a-b>=1 build:e c[x] d");
    let poetry = "[tool.poetry.dependencies]\npython = '^3'\na = '^0.2.3'\nb = {version = '~1.2', extras = ['x']}\n\
        c = {version = '1', optional = true}\n[tool.poetry.group.dev.dependencies]\nd = '*'";
    assert_eq!(declared(&[("pyproject.toml", poetry)]), "a>=0.2.3,<0.3 b[x]>=1.2,<1.3 d");
    let lists = [
        (
            "requirements/test.txt",
            "\u{feff}# why\r\n-r base.txt\r\n\r\n--index-url https://a\r\nb==1 \\\r\n  --hash=sha256:ab  # c\r\n",
        ),
        ("requirements/base.txt", "a\n-r test.txt\n-e ."),
        ("apt.txt", "LibX-dev # why\r\n"),
    ];
    assert_eq!(declared(&lists), "a b==1 debian:libx-dev");
    assert_eq!(declared(&[("requirements.txt", "a>=1,\nb>=2011k\nc (==1)")]), "a>=1, b>=2011k c==1");
    let setuptools = [
        ("setup.cfg", "[options]\ninstall_requires =\n    a>=1\n    b\n"),
        ("setup.py", "setup(install_requires=['c[x]',\n # 'old'\n \"d\"])"),
        ("tox.ini", "[base]\ndeps = g\n[testenv]\ndeps =\n    e\n# why\n\n    py27: f\n    {[base]deps}\n"),
    ];
    assert_eq!(declared(&setuptools), "a>=1 b c[x] d e g");
}

#[test]
fn toxs_settings_are_read_wherever_they_are() {
    let lists = "project.optional-dependencies.x = ['b']\ndependency-groups.My_G = ['c']\n";
    let ini = "[testenv]\ndeps =\n a\n git+https://forge.invalid/d\nextras = x\ndependency_groups = my-g\n";
    let toml = "deps = ['a', {replace = 'ref'}]\nextras = ['x']\ndependency_groups = ['My_G']";
    for (in_the_manifest, file) in [
        (String::new(), ("tox.ini", ini.to_owned())),
        (String::new(), ("setup.cfg", ini.to_owned())),
        (String::new(), ("tox.toml", format!("[env_run_base]\n{toml}"))),
        (format!("[tool.tox.env_run_base]\n{toml}"), ("other", String::new())),
        (format!("tool.tox.legacy_tox_ini = '''\n{ini}'''"), ("other", String::new())),
    ] {
        let manifest = format!("{lists}{in_the_manifest}");
        assert_eq!(declared(&[("pyproject.toml", &manifest), (file.0, &file.1)]), "a b c", "{manifest} {file:?}");
    }
}

#[test]
fn members_and_default_groups_follow_the_lock() {
    let pyproject = "[project]\ndependencies = ['lib']\noptional-dependencies.test = ['a']\n[dependency-groups]\ndev = ['b']\ndocs = ['c']";
    let lock = "[[package]]\nname = 'lib'\nsource = {editable = 'lib'}";
    let member = ("lib/pyproject.toml", "[project]\nname = 'lib'\ndependencies = ['d']");
    assert_eq!(declared(&[("pyproject.toml", pyproject), ("uv.lock", lock), member]), "a b d");
    assert_eq!(declared(&[("requirements.txt", "-e ./lib\nlib"), member]), "d");
    assert!(needs(&Python, &[("requirements.txt", "-e ../lib")]).unwrap().unfetchable.contains("../lib"));

    let lock = r#"{"packages": {"node_modules/lib": {"link": true, "resolved": "lib"}}}"#;
    let manifests = [
        ("package.json", r#"{"dependencies": {"lib": "*"}}"#),
        ("lib/package.json", r#"{"dependencies": {"a": "1"}}"#),
    ];
    assert!(
        needs(&Node, &[manifests[0], manifests[1], ("package-lock.json", lock)]).unwrap().declared.keys().eq(["a"])
    );
    assert!(
        needs(&Rust, &[("Cargo.toml", "[patch.crates-io]\na.git = 'https://h'")]).unwrap().unfetchable.contains("a")
    );
}

#[test]
fn only_a_change_of_dependencies_changes_the_digest() {
    let crates_io = "source = 'registry+https://github.com/rust-lang/crates.io-index'";
    for (ecosystem, path, text) in [
        (&Python as &dyn Ecosystem, "pyproject.toml", "[project]\nversion = 'OWN'\ndependencies = ['dep==THEIRS']\n[tool.ruff]\na = 'OWN'".into()),
        (&Python, "uv.lock", "[[package]]\nname = 'a'\nversion = 'OWN'\nsource = {editable = '.'}\n[[package]]\nname = 'dep'\nversion = 'THEIRS'".into()),
        (&Rust, "Cargo.toml", "[package]\nversion = 'OWN'\n[dependencies]\ndep = 'THEIRS'\nb = {path = 'b', version = 'OWN'}".into()),
        (&Rust, "Cargo.lock", format!("[[package]]\nname = 'a'\nversion = 'OWN.0.0'\n[[package]]\nname = 'dep'\nversion = 'THEIRS.0.0'\n{crates_io}")),
        (&Node, "package-lock.json", r#"{"packages": {"": {"version": "OWN"}, "node_modules/dep": {"version": "THEIRS"}}}"#.into()),
        (&Go, "go.mod", "module aOWN\nrequire (\n\tdep vTHEIRS // indirect\n)".into()),
    ] {
        let version = |own, theirs| needs(ecosystem, &[(path, &text.replace("OWN", own).replace("THEIRS", theirs))]).unwrap();
        assert_eq!(version("1", "1").digest(), version("2", "1").digest(), "{path}");
        assert_ne!(version("1", "1").digest(), version("1", "2").digest(), "{path}");
        assert!(version("1", "1").changed_in(&version("2", "2")).iter().eq(["dep"]), "{path}");
    }
}

#[test]
fn a_file_with_another_hash_than_the_lock_gives_is_refused() {
    let locked =
        needs(&Python, &[("poetry.lock", "[[package]]\nname = 'a.b'\nversion = '1'\nfiles = [{hash = 'sha256:aa'}]")])
            .unwrap();
    let refuses = |file, hash| Python.refuses_download(&locked, file, hash, &Vec::new).is_some();
    assert!(refuses("a_b-1-py3-none-any.whl", "bb") && refuses("A-b-2.tar.gz", "bb"));
    assert!(!refuses("a_b-1-py3-none-any.whl", "aa") && !refuses("other-1.tar.gz", "bb"));
}

#[test]
fn what_cannot_be_fetched_safely_is_named_without_its_credentials() {
    let found =
        needs(&Python, &[("requirements.txt", "a @ https://h/a.zip\ngit+https://me:secret@h/b")]).unwrap().unfetchable;
    assert!(found.iter().eq(["a", "git+https://***@h/b"]), "{found:?}");
    assert!(needs(&Go, &[("apt.txt", "-oAPT::X=1")]).unwrap_err().contains("not the name of a Debian package"));
}

#[test]
fn an_input_that_cannot_be_used_is_named() {
    let list = |text| ("requirements.txt", text);
    for (file, named) in [
        (list("-r lists/absent.txt"), "requirements.txt includes \"lists/absent.txt\""),
        (list("--constraint=absent.txt"), "\"absent.txt\""),
        (list("-r lists"), "\"lists\""),
        (list("-r ../outside.txt"), "\"../outside.txt\""),
        (list("-c https://me:secret@h/c.txt"), "\"https://***@h/c.txt\""),
        (list("-rlists/inner.txt"), "lists/inner.txt includes \"gone.txt\""),
        (list("-c lists/inner.txt"), "lists/inner.txt includes \"gone.txt\""),
        (list("--requirment lists/inner.txt"), "\"--requirment\" is not an option"),
        (list("a>=1 --hash=sha256:aa"), "no exact version"),
        (list("a==1 --hash=md5:aa"), "is not sha256"),
        (("setup.cfg", "[options]\ninstall_requires = file: gone.txt, absent.in"), "setup.cfg includes \"absent.in\""),
        (("setup.cfg", "[options]\ninstall_requires =\na"), "in setup.cfg, line 3"),
        (("pyproject.toml", "tool.setuptools.dynamic.dependencies.file = ['absent.in']"), "\"absent.in\""),
        (("tox.ini", "[testenv]\ndeps = -r{toxinidir}/absent.txt"), "absent.txt"),
        (("pyproject.toml", "project.dependencies = 'a'"), "`project.dependencies` must be a list"),
        (("pyproject.toml", "dependency-groups.test = [{include-group = 'b'}]"), "includes the group \"b\""),
    ] {
        let problem = needs(&Python, &[file, ("lists/inner.txt", "-c\tgone.txt"), ("gone.txt", "")]).unwrap_err();
        assert!(problem.contains(named), "{problem}");
    }
    let (dangling, (_, blobs)) = (Tree::of(&[list("-> absent.txt")]), tree_of(&[]));
    assert!(
        Needs::of(&Python, &dangling, &blobs, &RelPath::default()).unwrap_err().contains("is a link to absent.txt")
    );
    let lock = ("package-lock.json", r#"{"packages": {"node_modules/lib": {"link": true, "resolved": "lib"}}}"#);
    assert!(needs(&Node, &[lock, ("lib/package.json", "{")]).unwrap_err().contains("lib/package.json"));
    assert!(needs(&Node, &[("package.json", r#"{"dependencies": {"a": "1"}}"#)]).unwrap().is_unlocked);
}

#[test]
fn constraints_extras_and_sources_are_not_dropped() {
    let files =
        [("requirements.txt", "-c 'pins/a.pip'\n-e ./lib[fast]"), ("pins/a.pip", "a < 2\n-c b"), ("pins/b", "b==1")];
    let member =
        ("lib/pyproject.toml", "[project]\nname = 'lib'\noptional-dependencies = {fast = ['c'], slow = ['d']}");
    let found = needs(&Python, &[&files[..], &[member]].concat()).unwrap();
    assert_eq!(python::constraints(&found), ["b==1", "a<2"]);
    assert!(found.declared.keys().eq(["c"]) && found.included_files.contains("pins/b"));
    let manifest = "project.dependencies = ['a']\ntool.uv.sources.a.git = 'https://h/a'";
    assert!(needs(&Python, &[("pyproject.toml", manifest)]).unwrap().unfetchable.contains("a"));

    let line = format!("a==1 --hash sha512:{}", hex::encode(Sha512::digest("right")));
    let locked = needs(&Python, &[("requirements.txt", &line)]).unwrap();
    let refuses = |content: &str| Python.refuses_download(&locked, "a-1.tar.gz", "", &|| content.into()).is_some();
    assert!(refuses("wrong") && !refuses("right"));
}

#[test]
fn an_npm_download_is_checked_by_the_strongest_hash_that_the_lock_has() {
    let of_nothing = "sha1-2jmj7l5rSw0yVb/vlWAYkK/YBwk=";
    let refuses = |integrity: &str, content: &str| {
        let lock = serde_json::json!({"packages": {"node_modules/a": {"version": "1.0.0", "integrity": integrity}}});
        let needs = needs(&Node, &[("package-lock.json", &lock.to_string())]);
        needs.map(|needs| Node.refuses_download(&needs, "a-1.0.0.tgz", "", &|| content.into()).is_some())
    };
    assert_eq!([refuses(of_nothing, ""), refuses(of_nothing, "other")], [Ok(false), Ok(true)]);
    assert_eq!(refuses(&format!("{of_nothing} sha512-AAAA"), ""), Ok(true));
    assert!(refuses("md5-AAAA", "").unwrap_err().contains("not a SHA-1 or SHA-2 hash"));
}

#[test]
fn each_of_nodes_lock_files_is_read() {
    let hash = "sha512-AAAA";
    for (file, text, manager) in [
        (
            "pnpm-lock.yaml",
            format!("lockfileVersion: '9.0'\npackages:\n  '@s/a@1.0.0':\n    resolution: {{integrity: {hash}}}"),
            "pnpm 10",
        ),
        (
            "pnpm-lock.yaml",
            format!(
                "lockfileVersion: '6.0'\npackages:\n  /@s/a@1.0.0(b@2.0.0):\n    resolution: {{integrity: {hash}}}"
            ),
            "pnpm 8",
        ),
        (
            "pnpm-lock.yaml",
            format!("lockfileVersion: 5.4\npackages:\n  /@s/a/1.0.0_b@2.0.0:\n    resolution: {{integrity: {hash}}}"),
            "pnpm 7",
        ),
        (
            "yarn.lock",
            format!(
                "# v1\n\n\"b@npm:@s/a@1\", c@1:\n  version \"1.0.0\"\n  resolved \"https://h/@s/a/-/a-1.0.0.tgz\"\n  integrity {hash}\n"
            ),
            "yarn 1",
        ),
        (
            "yarn.lock",
            format!("__metadata:\n  version: 8\n\"@s/a@npm:1\":\n  resolution: \"@s/a@npm:1.0.0\"\n  checksum: {hash}"),
            "yarn 4",
        ),
    ] {
        for text in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let found = needs(&Node, &[(file, &text)]).unwrap();
            let (locked, (name, version)) = (found.locked["@s/a"].first().unwrap(), found.manager.clone().unwrap());
            assert_eq!(
                (&*locked.version, locked.hashes.contains(hash), &*format!("{name} {version}")),
                ("1.0.0", true, manager)
            );
        }
    }
    let workspace = [
        ("package.json", r#"{"packageManager": "pnpm@9.1.0", "dependencies": {"lib": "*"}}"#),
        ("package-lock.json", "{}"),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'"),
        ("pnpm-workspace.yaml", "packages: ['libs/*', '!libs/old']"),
        ("libs/new/package.json", r#"{"name": "lib", "dependencies": {"a": "1"}}"#),
        ("libs/old/package.json", r#"{"dependencies": {"b": "1"}}"#),
    ];
    let found = needs(&Node, &workspace).unwrap();
    assert!(
        found.declared.keys().eq(["a"]) && found.members.iter().eq(["libs/new"]) && found.manager.unwrap().1 == "9.1.0"
    );
}

#[test]
fn with_no_lock_npm_is_given_no_place_to_go_to() {
    for table in ["dependencies", "peerDependencies", "overrides"] {
        let obstacle = |asked| {
            let manifest = serde_json::json!({table: {"a": asked}}).to_string();
            needs(&Node, &[("package.json", &manifest)]).unwrap().obstacle()
        };
        assert!(["^1 || >=2.0.0-rc.1", "latest", "npm:@s/b@1"].into_iter().all(|asked| obstacle(asked).is_none()));
        assert!(
            ["https://h/a", "file:/etc", "user/repo", "..", "a.tgz"].into_iter().all(|asked| obstacle(asked).is_some())
        );
    }
}

#[test]
fn a_patch_is_a_dependency_and_only_dropping_packages_stays_within_the_base() {
    let patched =
        |text| needs(&Node, &[("pnpm-lock.yaml", "lockfileVersion: '9.0'"), ("patches/a.patch", text)]).unwrap();
    assert!(patched("+1").changed_in(&patched("+2")).iter().eq(["patches/a.patch"]));
    let lock = ("poetry.lock", "[[package]]\nname = 'a'\nversion = '1'");
    let base = needs(&Python, &[("requirements.txt", "a>=1\nb"), lock]).unwrap();
    assert!(needs(&Python, &[("requirements.txt", "b"), lock]).unwrap().is_within(&base));
    assert!(!needs(&Python, &[("requirements.txt", "a>=2")]).unwrap().is_within(&base));
}

#[test]
fn each_of_pythons_lock_files_is_read() {
    let pins = |files: &[(&str, &str)]| python::constraints(&needs(&Python, files).unwrap());
    let by_group = "[[package]]\nname = 'a'\nversion = '1'\nmarkers = {main = 'X', dev = 'Y'}\n[[package]]\nname = 'a'\nversion = '2'\nmarkers = 'Z'";
    assert_eq!(pins(&[("poetry.lock", by_group)]), ["a==1; (Y) or (X)", "a==2; (Z)"]);
    let pdm = [
        ("pyproject.toml", "tool.pdm.dev-dependencies.unit = ['a']"),
        ("pdm.lock", "metadata.groups = ['unit']\n[[package]]\nname = 'a'\nversion = '1'"),
    ];
    let pipenv =
        [("Pipfile", "[dev-packages]\na = '*'"), ("Pipfile.lock", r#"{"develop": {"a": {"version": "==1"}}}"#)];
    for files in [pdm, pipenv] {
        assert_eq!((declared(&files), pins(&files)), ("a".into(), vec!["a==1".into()]));
    }
}

#[test]
fn a_package_from_elsewhere_is_fetched_only_if_it_is_pinned_and_its_host_is_allowed() {
    let id = "a".repeat(40);
    let uv = format!("[[package]]\nname = 'a'\nsource = {{git = 'https://forge.invalid/a?rev=main#{id}'}}");
    let npm = format!(
        r#"{{"packages": {{"node_modules/a": {{"version": "1.0.0", "resolved": "git+ssh://git@forge.invalid/a#{id}"}}}}}}"#
    );
    let cargo =
        format!("version = 3\n[[package]]\nname = 'a'\nversion = '1.0.0'\nsource = 'git+https://forge.invalid/a#{id}'");
    for (ecosystem, file, text) in [
        (&Python as &dyn Ecosystem, "requirements.txt", format!("a @ git+https://forge.invalid/a@{id}")),
        (&Python, "uv.lock", uv),
        (&Node, "package-lock.json", npm),
        (&Rust, "Cargo.lock", cargo),
    ] {
        let read =
            |text: &str| needs(ecosystem, &[(file, text), ("pyproject.toml", "project.dependencies = ['a']")]).unwrap();
        let pinned = read(&text);
        assert!(pinned.obstacle().is_none() && pinned.refused_by(&["*.invalid".into()]).is_none(), "{file}");
        assert!(pinned.refused_by(&["other.invalid".into()]).unwrap().contains("forge.invalid"), "{file}");
        assert!(read(&text.replace(&id, "main")).obstacle().is_some(), "{file}");
        assert!(!pinned.changed_in(&read(&text.replace(&id, &"b".repeat(40)))).is_empty(), "{file}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_requirement_becomes_an_option_or_a_url(text in r"(-r |-e |a|==1|\[|\]|@|https://h| |\n|\\|;|--hash=|requirements\.txt|é){0,12}") {
        for (name, asked) in needs(&Python, &[("requirements.txt", &text)]).iter().flat_map(|needs| &needs.declared) {
            let versions = |asked: &String| asked.split(';').next().unwrap().rsplit(']').next().unwrap().to_owned();
            prop_assert!(!name.starts_with('-') && asked.iter().all(|asked| !asked.contains('\n') && !versions(asked).contains('@')));
        }
    }
}
