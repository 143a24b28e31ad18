//! The two promises: what a release offered keeps working, and what it stored still opens.

#[path = "../support/mod.rs"]
mod support;

mod names;
mod stored;

use std::path::PathBuf;

/// A file that was kept from release 0.1.0.
fn released(name: &str) -> PathBuf {
    support::source("tests/promises/0.1.0").join(name)
}
