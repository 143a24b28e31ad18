//! The server, its metrics, and the dashboards that are built on them.

mod access;
mod dashboard_rules;
mod dashboards;
mod end_to_end;
mod gathering;
mod handover;
mod jobs;
mod limits;
mod metrics;
mod per_user;
mod push;
mod setup;
mod step;
mod textfile;
mod transport;
