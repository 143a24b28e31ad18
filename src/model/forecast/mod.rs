//! The time left.

mod figures;

pub use figures::*;
