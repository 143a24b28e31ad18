//! Which of two runs is faster, and why.
//!
//! Each PATH becomes a `Side`. `changes` lists what differs between them, and `verdict` draws the
//! conclusion, which is printed or checked against a tolerance.

mod changes;
mod side;
mod verdict;

pub use side::Side;
pub use verdict::Comparison;
