//! The daemon: configuration and wiring.
