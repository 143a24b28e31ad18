//! Turns the changes of a model into the text of output files.

pub mod buffer;
pub mod paje;
mod parameters;
pub mod side_files;
pub mod style;
