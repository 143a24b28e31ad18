//! Accepts connections, decides who may ask, and routes their requests.
//!
//! A `plan` turns the settings into `listener`s. Each `connection` gets a place among the
//! `clients`, and its `peer` is identified. Its request then passes the `guard` to the `routes`.

pub mod assets;
pub mod clients;
pub mod connection;
pub mod guard;
pub mod listener;
pub mod peer;
pub mod plan;
pub mod routes;
pub mod site;
mod socket_owners;
pub mod tls;
pub mod token;
