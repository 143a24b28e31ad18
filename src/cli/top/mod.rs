//! The jobs of one or more daemons in a terminal, from their /ws.

mod client;
mod command;
mod message;
mod node;
mod once;
mod screen;
mod target;
mod terminal;
mod trust;
mod view;

pub use client::Client;
pub use command::{Arguments, execute};
pub use once::print_once;
pub use target::{DEFAULT_URL, Target};
pub use terminal::show;
