//! The two promises: what a release offered keeps working, and what it stored still opens.

mod jobs;
mod names;
mod stored;

use std::path::PathBuf;

const RELEASES: [&str; 2] = ["0.1.0", "0.2.0"];

/// A file that was kept from a release.
fn kept_from(release: &str, name: &str) -> PathBuf {
    support::source("tests/promises").join(release).join(name)
}
