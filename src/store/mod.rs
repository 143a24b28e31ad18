//! What fxtail keeps of a run, and how it is found again.
//!
//! A run has a `folder`, which holds its `result`, its `checkpoints` and its Paje file, whole or in
//! `segments`. `paths` leads from what a user names to results.

pub mod checkpoints;
pub mod description;
pub mod folder;
pub mod paths;
pub mod result;
pub mod segments;
