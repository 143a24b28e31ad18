//! What is asked of finished runs: their `summary`, which of two is faster, and the `report`.

pub mod compare;
pub mod opened;
pub mod predict;
pub mod report;
pub mod summary;
mod table;
