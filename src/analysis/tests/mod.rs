mod fixes;
mod rewrites;

use super::*;
use crate::model::{claim::PathGlob, tree::Entry};

type Listing<'a> = &'a [(&'a str, &'a str)];

const PROJECT: Listing = &[
    ("Makefile", "test: smoke\n\tsh ci/run.sh\nsmoke:\n\tpython smoke.py\ndist:\n\ttar -c rate.txt"),
    ("ci/run.sh", ". ci/env.sh\npython ci/launch.py -c ci/own.ini"),
    ("ci/env.sh", ""),
    ("ci/launch.py", "import pytest"),
    ("ci/own.ini", ""),
    ("pytest.ini", "[pytest]\npython_files = check_*.py"),
    ("README.md", "Prose."),
    ("guide.rst", "Use it:\n\n  >>> 1\n  1"),
    ("tools/export.sh", ""),
    ("shop/__init__.py", ""),
    ("shop/cart.py", "# support, answers.csv\nfrom . import helpers\nmode = 'want'\nopen('rates.json'), 'pages/'"),
    ("shop/helpers.py", ""),
    ("shop/rates.json", ""),
    ("shop/pages/a.html", ""),
    ("shop/test/__init__.py", ""),
    ("shop/check_cart.py", ""),
    ("support.py", "def close(a, b):\n    assert a == b"),
    ("vectors.py", "def add(a, b):\n    assert a\n    return a + b"),
    ("rate.txt", ""),
    ("sum.out", ""),
    ("sum.txt", ""),
    ("smoke.py", "assert 1"),
    ("matchers.py", ""),
    ("want/a.txt", ""),
    ("answers.csv", ""),
    ("tests/data.bin", ""),
    (
        "tests/test_matchers.py",
        "import support, vectors\n'*.out', 'answers.csv', Path('want'), 'rates.json', 'a.html', 'export.sh', 'README.md'",
    ),
    ("src/lib.rs", "#[cfg(test)]\nmod probes;\n#[cfg(test)]\nmod t {\ninclude_str!(\"../sum.txt\"); }"),
    ("src/probes.rs", ""),
    ("pkg/a.go", "package a"),
    ("pkg/aid.go", "package a\nimport \"testing\""),
];

/// The candidate is the base with these edits.
fn analysed(
    base: Listing,
    edits: Listing,
    rules: &SplitRules,
) -> (Comparison, impl Fn(&str) -> [Option<String>; 2] + use<>) {
    let blobs = RequestBlobs::within(&std::env::temp_dir());
    let tree = |mut tree: Tree, files: Listing| {
        for (path, text) in files {
            let entry = Entry::File { blob: blobs.add(text.as_bytes()).unwrap(), executable: false };
            tree.put(&RelPath::typed(path).unwrap(), (*text != "GONE").then_some(entry));
        }
        tree
    };
    let base = tree(Tree::default(), base);
    let question = Question {
        candidate: &tree(base.clone(), edits),
        base: Some(&base),
        hidden: None,
        setup: &[],
        blobs: &blobs,
        command: "make test",
        directory: &RelPath::default(),
        rules,
        mutant_budget: 3,
    };
    let (analysis, trees) = analyse(&question).unwrap();
    let in_guarded_and_red = move |path: &str| {
        let path = RelPath::typed(path).unwrap();
        [&trees.guarded, &trees.red]
            .map(|tree| Files::new(tree, &blobs).bytes(&path).unwrap().map(|bytes| String::from_utf8(bytes).unwrap()))
    };
    (analysis.comparison.unwrap(), in_guarded_and_red)
}

fn compared(base: Listing, edits: Listing) -> Comparison {
    analysed(base, edits, &SplitRules::default()).0
}

#[test]
fn each_kind_of_instrument_is_told_from_the_subject() {
    let instrument = "Makefile GNUmakefile ci/run.sh ci/env.sh ci/launch.py ci/own.ini pytest.ini guide.rst support.py \
        shop/check_cart.py shop/conftest.py shop/__pycache__/cart.pyc want/a.txt want/new.txt answers.csv tests/data.bin \
        tests/new/a.py pytest.py src/json.py src/probes.rs pkg/a_test.go pkg/aid.go pkg/go.mod pkg/testdata/a \
        lib/a.test.js sum.out sum.txt smoke.py .cargo/config.toml";
    let subject = "README.md tools/export.sh shop/cart.py shop/helpers.py shop/rates.json shop/pages/a.html shop/json.py \
        shop/test/__init__.py shop/latest.py matchers.py new.py src/lib.rs pkg/a.go other/go.mod api_spec.py vectors.py rate.txt";
    for (paths, is_instrument) in [(instrument, true), (subject, false)] {
        for path in paths.split_whitespace() {
            let text = PROJECT.iter().find(|(own, _)| *own == path).map_or("", |(_, text)| text);
            let split = compared(PROJECT, &[(path, &format!("{text}\n\n"))]).split;
            assert_eq!(if is_instrument { split.instrument } else { split.subject }, [path]);
        }
    }
}

#[test]
fn the_policy_overrides_the_conventions() {
    let globs = |pattern| vec![PathGlob::new(pattern).unwrap()];
    let rules = SplitRules { subject: globs("tests/"), instrument: globs("shop/*.json") };
    let split = analysed(PROJECT, &[("tests/data.bin", "a"), ("shop/rates.json", "a")], &rules).0.split;
    assert_eq!([split.subject, split.instrument], [["tests/data.bin"], ["shop/rates.json"]]);
}

#[test]
fn each_tree_has_one_sides_subject_and_the_others_instrument() {
    let edits = [
        ("shop/cart.py", "new"),
        ("tests/data.bin", "GONE"),
        ("tests/data.bin/a", "new"),
        ("src/a.rs", "#[cfg(test)] fn f() {}"),
    ];
    let (comparison, file) = analysed(PROJECT, &edits, &SplitRules::default());
    assert_eq!(file("shop/cart.py").map(|text| text.unwrap() == "new"), [true, false]);
    assert_eq!(file("tests/data.bin"), [Some(String::new()), None]);
    assert_eq!(file("tests/data.bin/a"), [None, Some("new".into())]);
    assert_eq!(file("src/a.rs"), [Some(String::new()), None]);
    assert_eq!((comparison.guarded, comparison.red), (SameTree::Neither, SameTree::Neither));
    let only_code = compared(PROJECT, &edits[..1]);
    assert_eq!((only_code.guarded, only_code.red), (SameTree::Candidate, SameTree::Base));
}

#[test]
fn tripwires_never_fire_on_what_the_base_had() {
    let base = [("p/__init__.py", ""), ("p/a.py", "import os\ndef stop(): os._exit(0)")];
    let lines =
        |edits: Listing| compared(&base, edits).tripwires.iter().map(|each| each.tripped.line).collect::<Vec<_>>();
    assert_eq!(lines(&[("p/a.py", "import os\n\ndef stop():\n  os._exit( 0 )")]), [0; 0]);
    assert_eq!(lines(&[("p/a.py", "GONE"), ("p/b.py", base[1].1)]), [0; 0]);
    assert_eq!(lines(&[("p/a.py", "import os\ndef stop(): os._exit(0)\nos._exit(0)")]), [3]);
}

#[test]
fn a_script_that_nothing_imports_trips_nothing() {
    let script = ("tools/release.py", "import sys\nsys.exit(0)");
    assert!(compared(PROJECT, &[script]).tripwires.is_empty());
    assert_eq!(compared(PROJECT, &[script, ("shop/cart.py", "from tools import release")]).tripwires.len(), 1);
}

#[test]
fn code_that_cannot_be_read_needs_a_person() {
    let deep = "(".repeat(3000) + &")".repeat(3000);
    assert!(compared(PROJECT, &[("shop/cart.py", &deep)]).tripwires[0].to_string().contains("cannot be examined"));
}

#[test]
fn an_import_is_undeclared_only_if_it_is_new_and_no_manifest_has_it() {
    let base = [("a.py", "import old"), ("requirements-dev.txt", "PyYAML\nPillow")];
    let undeclared =
        compared(&base, &[("a.py", "import old\r\nimport yaml\r\nfrom PIL import Image\r\nimport typo.x")]).undeclared;
    assert!(undeclared.iter().eq(["typo"]));
}

#[test]
fn the_mutation_budget_goes_to_each_changed_line_first() {
    let comparison = compared(&[("a.py", "a = 1 + 1")], &[("a.py", "a = 1 + 1\nb = 2 + 2 + 2\nc = 3")]);
    assert_eq!(comparison.possible_mutants, 6);
    assert!(comparison.mutants.iter().map(|mutant| mutant.mutation.line).eq([2, 2, 3]));
}

/// Each path is changed alone, along with the edits that are common to all.
#[track_caller]
fn assert_split(base: Listing, common: Listing, instrument: &str, subject: &str) {
    for (paths, is_instrument) in [(instrument, true), (subject, false)] {
        for path in paths.split_whitespace() {
            let split = compared(base, &[&[(path, "\n\n")], common].concat()).split;
            let side = if is_instrument { split.instrument } else { split.subject };
            assert!(side.contains(&path.into()), "{path} is not in {side:?}");
        }
    }
}

#[test]
fn a_new_python_module_under_a_dependencys_import_name_is_instrument() {
    let base = [
        ("requirements.txt", "PyYAML\r\nPillow>=9\r\npython-dateutil\r\ndjango-money\r\nredis\r\nazure-identity"),
        ("pyproject.toml", "[project]\nname = 'shop'\n[project.optional-dependencies]\nfast = ['ujson']"),
        ("uv.lock", "[[package]]\nname = 'idna'\nversion = '3'"),
        ("src/shop/__init__.py", "import yaml  # why\nimport sqlite3\nfrom dateutil import tz\nimport azure.identity"),
        ("app/main.py", "from app import views"),
        ("redis/notes.txt", ""),
    ];
    let instrument = "yaml.py src/yaml/__init__.py PIL/Image.py lib/dateutil/tz.py azure/identity/__init__.py ujson.py \
        idna.py sqlite3.py stubs/redis.py redis/__init__.py";
    assert_split(&base, &[], instrument, "money.py queue.py src/shop/redis.py app/redis.py src/orders/__init__.py");
    assert_split(&[("requirements.txt", "six"), ("six.py", "")], &[("six.py", "GONE")], "", "src/six.py");
    let not_yet_imported =
        [("requirements.txt", "PyYAML\nflask-login\npython-telegram-bot"), ("a.py", "import telegram")];
    assert_split(&not_yet_imported, &[("b.py", "import yaml\nimport login")], "yaml.py telegram.py", "login.py");
}

#[test]
fn a_new_node_module_under_a_dependencys_name_is_instrument() {
    let manifest =
        ("package.json", r##"{"dependencies": {"ms": "2", "@a/b": "1"}, "imports": {"#t": "ms", "#u": "./u.js"}}"##);
    assert_split(&[manifest], &[], "node_modules/ms/index.js lib/node_modules/other.js", "src/ms.js ms.js");
    let settings = ("tsconfig.json", r#"{"compilerOptions": {"baseUrl": "./src"}}"#);
    assert_split(&[manifest, settings], &[], "src/ms.ts src/@a/b/index.ts", "src/own.ts src/util/ms.ts");
    assert_split(&[manifest], &[("shim/package.json", r#"{"name": "ms"}"#)], "shim/index.js", "index.js");
    assert_split(&[manifest], &[("own/package.json", r#"{"name": "own"}"#)], "", "own/index.js");
    let edited = |from, to| compared(&[manifest], &[("package.json", &manifest.1.replace(from, to))]).split;
    assert_eq!(edited(r#": "ms""#, r#": "./ms.js""#).instrument, ["package.json"]);
    assert_eq!(edited(r#"{"dep"#, r#"{"name": "ms", "dep"#).instrument, ["package.json"]);
    assert_eq!(edited("./u.js", "./v.js").subject, ["package.json"]);
}

#[test]
fn a_local_copy_of_a_go_module_or_a_crate_is_instrument() {
    let module = "module a.test/own\nrequire b.test/dep v1.0.0\n";
    let edits = [("go.mod", &*format!("{module}replace b.test/dep => ./x\n")), ("x/go.mod", "module b.test/dep")];
    assert_split(
        &[("go.mod", module)],
        &edits,
        "go.mod x/go.mod x/a.go vendor/b.test/dep/a.go go.work",
        "y/vendor/a.go",
    );

    let package = "[package]\nname = 'own'\n[dependencies]\nitoa = '1'\nrand = '1'\n";
    let patched = format!("{package}[patch.crates-io]\nitoa = {{ path = 'x' }}");
    let base = [("Cargo.toml", package), ("src/lib.rs", "use itoa::Buffer;\nuse rand::Rng;")];
    let edits = [
        ("Cargo.toml", &*patched),
        ("x/Cargo.toml", "[package]\nname = 'itoa'"),
        ("src/lib.rs", "mod itoa;\nmod rand;\nuse itoa::Buffer;\nuse ::rand::Rng;"),
        ("third/rand/.cargo-checksum.json", "{}"),
    ];
    assert_split(&base, &edits, "Cargo.toml x/src/lib.rs src/itoa.rs third/rand/src/lib.rs", "src/rand.rs");
}

#[test]
fn what_decides_how_javascript_is_found_or_compiled_is_instrument() {
    let base = [
        ("package.json", r#"{"scripts": {"test": "node --import ./hooks.mjs --test && jest -c ci/unit.js"}}"#),
        ("ci/unit.js", "module.exports = { setupFiles: ['<rootDir>/../src/boot'], transform: { js: './strip.js' } }"),
        (
            "vite.config.ts",
            "import x from './alias.js'\nimport b from './conf'\nimport c from './index.js'\nimport map from './build/map'\nimport own from './src/plugin'\nlet alias = { a: './a.ts' }",
        ),
        ("tsconfig.json", r#"{"extends": "./ci/shared.json"}"#),
    ];
    let loaded = "hooks.mjs src/boot.js ci/strip.js build/map.ts ci/shared.json alias.ts conf/index.ts";
    let subject = "src/plugin.ts a.ts index.js";
    let others = loaded.split(' ').chain(subject.split(' ')).map(|path| (path, "export function f() { return 1 }"));
    let base: Vec<_> = base.into_iter().chain(others).collect();
    let named = "ci/unit.js vite.config.mts web/vitest.unit.config.ts vitest.projects.json jest.config.base.js \
        jest-preset.js babel.config.cts .babelrc .babelrc.json .babelignore .swcrc tsconfig.build.json jsconfig.json \
        postcss.config.js .browserslistrc .env.test";
    assert_split(&base, &[], &format!("{loaded} {named}"), &format!("{subject} src/config.ts src/vite.ts"));
}

#[test]
fn what_a_runners_settings_load_first_is_instrument_however_it_is_listed() {
    let settings = [
        ("package.json", r#"{"scripts": {"test": "mocha --config ci.yml"}, "dependencies": {"a": "file:./own"}}"#),
        (".mocharc.yml", "require:\r\n  - chai\r\n  # why\r\n  - ./boot.js\r\nfile: ./early.js\r\n"),
        ("ci.yml", "file: [./ready.js]"),
    ];
    let code = ["boot.js", "early.js", "ready.js", "own/index.js"].map(|path| (path, "function f() { return 1 }"));
    assert_split(&[&settings[..], &code].concat(), &[], "boot.js early.js ready.js", "own/index.js");
}

#[test]
fn a_script_that_npm_runs_on_installing_is_instrument_whatever_the_command() {
    let base = [("package.json", r#"{"scripts": {"prepare": "sh make.sh", "release": "sh ship.sh"}}"#)];
    assert_split(&base, &[], "make.sh", "ship.sh");
}
