//! Finds, pairs and reads traces and their tail files, whether they still grow or not.

pub mod finished;
pub mod growing;
pub mod tail;
