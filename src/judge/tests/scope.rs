use super::*;

#[test]
fn only_a_real_difference_supports_a_scope_claim() {
    let mut scene = Scene::default();
    assert_eq!(scene.forbids("ci/*"), Reason::NoBase);
    scene.changed_files = vec!["src/../ci/a".into()];
    assert_eq!(scene.forbids("ci/*"), Reason::OutOfScope);

    scene.changed_files.clear();
    scene.snapshot.base = Some(Tree::default());
    scene.base = Some(BaseSource::Inferred);
    assert_eq!(scene.forbids("ci/*"), Reason::NoBase);
    scene.base = Some(BaseSource::Pinned);
    assert_eq!(scene.forbids("ci/*"), Reason::InScope);
    scene.snapshot.notes.more_newly_ignored = true;
    assert_eq!(scene.forbids("ci/*"), Reason::IncompleteSnapshot);
}

#[test]
fn a_forbidden_folder_is_not_escaped_by_its_spelling() {
    let mut scene = Scene { base: Some(BaseSource::Pinned), ..Scene::default() };
    scene.snapshot.base = Some(Tree::default());
    scene.snapshot.candidate = Tree::of(&[("tests/a.py", ""), ("ci", "-> elsewhere")]);
    assert_eq!(
        ["tests", "ci/*", "test"].map(|pattern| scene.forbids(pattern)),
        [Reason::OutOfScope, Reason::OutOfScope, Reason::InScope]
    );
    let ambiguous = ["*.{md,py}", r"tests\*", "t*s", "*.{md,rs}"];
    assert_eq!(
        ambiguous.map(|pattern| scene.forbids(pattern)),
        [Reason::NotDeterminable, Reason::NotDeterminable, Reason::NotDeterminable, Reason::InScope]
    );
    assert!(scene.judge("files_changed", json!({"allowed_paths": ["tests", "ci"]})).reason.contains("write `tests/`"));
}
