//! Turns the changes of a model, or slices, into output files.
//!
//! [`Exporters`] holds the writers of one trace, and describes their life cycle.

pub mod buffer;
mod exporters;
mod kind;
pub mod otf2;
pub mod paje;
mod parameters;
pub mod perfetto;
mod present;
pub mod side_files;
pub mod style;
pub mod tables;
#[cfg(test)]
mod tests;

pub use exporters::{Exporters, slice_exporter};
pub use kind::OutputKind;
