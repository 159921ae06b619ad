//! Node's runners.

crate::ecosystems::runner::register! {
    node_test,
    jest,
    vitest,
    mocha,
    ava,
    tap,
}
