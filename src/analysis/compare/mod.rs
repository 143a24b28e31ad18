//! Which of two runs is faster and why, and the same for any number of them.
//!
//! Each PATH becomes a `Side`. `changes` lists what differs between two, and `verdict` draws the
//! conclusion, which is printed or checked against a tolerance. A `Ranking` makes a side of each
//! group of repeats.

mod changes;
mod ranking;
pub mod ranking_text;
mod settings;
mod side;
mod verdict;

pub use ranking::Ranking;
pub use side::{Side, load_all};
pub use verdict::Comparison;
