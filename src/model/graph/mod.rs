//! The task graph.

mod figures;

pub use figures::*;
