//! Installing and operating: `doctor`, the manual, the systemd units and the Debian package.

mod doctor;
mod doctor_program;
mod manual;
mod package;
mod rooms;
mod units;
