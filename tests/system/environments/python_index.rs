//! What is asked of a Python index, and with which of this machine's tools.

use std::fs;

use super::{build, own_index, publish_sdist, serve};
use crate::support::Lab;

/// A file's page in an index, and the file itself.
fn listed(lab: &Lab, name: &str, file: &str) -> [(String, Vec<u8>); 2] {
    let hash = &lab.shell(&format!("sha256sum < ../index/{file}"))[..64];
    let page = format!("<a href='/private-files/{file}#sha256={hash}'>{file}</a>");
    let content = fs::read(lab.path("index").join(file)).unwrap();
    [(format!("/private/{name}/"), page.into()), (format!("/private-files/{file}"), content)]
}

fn wheel(lab: &Lab, module: &str) -> [(String, Vec<u8>); 2] {
    let (name, about) = (module.replace('_', "-"), format!("../wheel/{module}-1.dist-info"));
    lab.write(&format!("../wheel/{module}.py"), "");
    lab.write(&format!("{about}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"));
    lab.write(&format!("{about}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    lab.write(&format!("{about}/RECORD"), "");
    let file = format!("{module}-1-py3-none-any.whl");
    lab.shell(&format!("mkdir -p ../index && cd ../wheel && python3 -m zipfile -c ../index/{file} * && rm -r *"));
    listed(lab, &name, &file)
}

/// As a user keeps it, with a password.
fn settings(lab: &Lab, files: Vec<(String, Vec<u8>)>) -> [(&'static str, String); 1] {
    lab.write("../pip.conf", format!("[global]\nextra-index-url =\n  http://me:sesame@{}/private/", serve(files)));
    [("PIP_CONFIG_FILE", lab.path("pip.conf").display().to_string())]
}

#[test]
fn a_private_index_gives_each_file_once_and_its_sdists_are_not_run() {
    let tests = "import dep, reprove_test_one\ndef test_it(): assert dep.FACTOR == 2";
    let lab = Lab::changed(&[("requirements.txt", "reprove-test-dep"), ("test_it.py", tests)], &[]);
    publish_sdist(&lab, 1, &["reprove-test-one"]);
    let [sdist_page, sdist] = listed(&lab, "reprove-test-dep", "reprove_test_dep-1.tar.gz");
    let [page, file] = wheel(&lab, "reprove_test_one");
    let first = vec![sdist_page.clone(), sdist, page.clone(), file.clone()];
    build(&lab, &settings(&lab, first), &[]).exits(0);
    assert!(!lab.path("mark").exists());
    lab.run(&["check"]).is("supported", "tests_passed");

    lab.write("requirements.txt", "reprove-test-dep\nreprove-test-two");
    let [new_page, (new_path, new_file)] = wheel(&lab, "reprove_test_two");
    // uv reads what a wheel requires from the wheel, so only the sdist can be left out.
    let with =
        |content| vec![sdist_page.clone(), page.clone(), file.clone(), new_page.clone(), (new_path.clone(), content)];
    let tampered = [&new_file[..10], &[!new_file[10]], &new_file[11..]].concat();
    build(&lab, &settings(&lab, with(tampered)), &["--working-tree"])
        .is("inconclusive", "missing_dependency")
        .says("hash");
    build(&lab, &settings(&lab, with(new_file)), &["--working-tree"]).exits(0);
}

#[test]
fn a_requirement_cannot_give_uv_an_option_that_would_build_a_package() {
    let requirement = r#"reprove-test-dep>=1; python_version>"3" --hash=sha256:00 --no-binary reprove-test-dep"#;
    let lab = Lab::changed(&[("pyproject.toml", &format!("build-system.requires = ['{requirement}']"))], &[]);
    publish_sdist(&lab, 1, &[]);
    build(&lab, &own_index(&lab), &[]).is("invalid", "bad_input").says("--no-binary");
    assert!(!lab.path("mark").exists());
}

#[test]
#[ignore = "needs micromamba"]
fn markers_go_by_the_images_python_on_a_machine_with_another_and_no_uv() {
    let release = |version, marker| {
        format!(
            "[[package]]\nname = 'six'\nversion = '{version}'\nsource.registry = 'https://index.invalid'\n\
             resolution-markers = [\"python_full_version {marker} '3.12'\"]\n"
        )
    };
    let base = [
        ("pyproject.toml", "[project]\nname = 'a'\nrequires-python = '>=3.10'\ndependencies = ['six']"),
        ("uv.lock", &(release("1.16.0", "<") + &release("1.17.0", ">="))),
        ("test_it.py", "import six\ndef test_it(): assert six.__version__ == '1.16.0'"),
    ];
    let lab = Lab::changed(&base, &[]);
    lab.shell("micromamba create --quiet --yes --channel conda-forge --prefix \"$PWD/../host\" python=3.12 pip");
    build(&lab, &[("PATH", lab.path("host/bin").display().to_string())], &[]).exits(0);
    lab.run(&["check"]).is("supported", "tests_passed");
}
