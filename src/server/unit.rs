//! The two systemd units, and the sockets on which `run` and `doctor` find them.

use std::path::PathBuf;

use crate::os::environment::variable;
use crate::os::users;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Unit {
    /// The node's service, for all its users
    System,
    /// One user's own service
    User,
}

impl Unit {
    pub const ALL: [Unit; 2] = [Unit::System, Unit::User];

    /// It lies in the unit's `RuntimeDirectory=`.
    pub fn socket(self) -> PathBuf {
        let of_user = || format!("/run/user/{}", users::own_uid()).into();
        let runtime_folder = match self {
            Unit::System => "/run".into(),
            Unit::User => variable("XDG_RUNTIME_DIR").unwrap_or_else(of_user),
        };
        PathBuf::from(runtime_folder).join("fxtail/jobs.sock")
    }

    pub fn title(self) -> &'static str {
        match self {
            Unit::System => "the system service",
            Unit::User => "your user service",
        }
    }
}
