//! What is asked of finished runs: `summary`, `compare`, `predict` and `report`.

pub mod compare;
pub mod opened;
pub mod predict;
pub mod report;
pub mod summary;
mod table;
