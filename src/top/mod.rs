//! The jobs of one or more daemons in a terminal, from their /ws.
//!
//! A `client` for each `target` reads `message`s into a `node`. `shown` groups the runs of all nodes
//! into jobs, and `view` makes lines of them, which `once` prints or `terminal` keeps on `screen`.

mod client;
pub mod message;
mod node;
mod once;
mod screen;
mod shown;
mod target;
mod terminal;
mod view;

pub use client::Client;
pub use node::ShownNode;
pub use once::print_once;
pub use target::{DEFAULT_URL, NodeAddress};
pub use terminal::show;
