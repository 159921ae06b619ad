//! Python's runners.

crate::ecosystems::runner::register! {
    pytest,
    unittest,
}
