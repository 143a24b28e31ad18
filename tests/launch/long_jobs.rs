//! What `run` tells early on: that the disk will fill, or that the time limit will be missed.

use crate::scene::{Scene, finish};

#[test]
fn a_keep_that_is_too_small_for_the_buffer_is_raised() {
    let scene = Scene::new();
    let said = finish(scene.run_with(&["--keep", "10MB"]).arg("true"), 0);
    assert!(said.contains("too small for a trace buffer of 67.1 MB, and is raised to"), "{said}");
    let mut command = scene.run_with(&["--keep", "10MB"]);
    let said = finish(command.arg("true").env("STARPU_TRACE_BUFFER_SIZE", "1"), 0);
    assert!(!said.contains("raised"), "{said}");
}
