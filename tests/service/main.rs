//! Installing and operating: `doctor`, the systemd units and the Debian package.

mod doctor;
mod doctor_program;
mod package;
mod rooms;
mod units;
