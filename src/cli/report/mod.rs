//! `fxtail report`: the page of finished runs, as one HTML file that needs nothing else.

mod document;

pub use document::html;
