//! Accepts connections, decides who may ask, and routes their requests.

mod assets;
pub mod clients;
pub mod connection;
pub mod guard;
pub mod listener;
pub mod plan;
pub mod routes;
pub mod site;
mod tls;
mod token;
