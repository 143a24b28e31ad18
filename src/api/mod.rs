//! What fxtail tells others of its runs.

pub mod board;
pub mod exit;
pub mod storage;
pub mod view;
