//! Installing and operating: `doctor`, the systemd units and the Debian package.

#[path = "../support/mod.rs"]
mod support;

mod doctor;
mod doctor_program;
mod package;
mod rooms;
mod units;
