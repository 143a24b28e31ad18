//! Which user is at the other end of a connection, for `server.per_user`.
//!
//! The kernel knows that of a Unix socket, and of a TCP socket whose other end is on this machine.
//! sshd makes a tunnel's connection as the user who logged in.

use std::collections::BTreeSet;

use super::listener::Peer;
use super::listener::is_loopback;
use super::socket_owners::SocketOwners;
use crate::os::users;
use crate::server::source::Visibility;
use crate::server::{ServerSettings, Unit};

const DEFAULT_OVERFLOW_UID: u32 = 65534;
/// The account that Prometheus's packages make.
pub const PROMETHEUS: &str = "prometheus";

pub struct PerUser {
    privileged: BTreeSet<u32>,
    /// In a user namespace, all users from outside it have this one uid.
    stranger: Option<u32>,
    sockets: SocketOwners,
}

impl PerUser {
    /// `None` if every client sees every job.
    pub fn new(settings: &ServerSettings) -> Option<PerUser> {
        if !settings.is_per_user() {
            return None;
        }
        let mut privileged = BTreeSet::from([0]);
        for name in &settings.privileged_users {
            match users::uid_of(name) {
                Some(uid) => _ = privileged.insert(uid),
                // The shipped configuration names it, in case it is there.
                None if name == PROMETHEUS => {}
                None => tracing::warn!(
                    "privileged_users names {name:?}, who is no user here, and is left out"
                ),
            }
        }
        // A configuration that sets `per_user` itself has named all who may see more.
        match (settings.per_user, settings.unit) {
            (None, Some(Unit::System)) => privileged.extend(users::uid_of(PROMETHEUS)),
            // Whoever starts fxtail by hand can read all that they give it, such as a colleague's
            // trace or a result from another machine.
            (None, None) => _ = privileged.insert(users::own_uid()),
            _ => {}
        }
        Some(PerUser { privileged, stranger: overflow_uid(), sockets: SocketOwners::new() })
    }

    /// The users who see every job.
    pub fn privileged(&self) -> &BTreeSet<u32> {
        &self.privileged
    }

    pub async fn visibility_of(&self, peer: Peer) -> Visibility {
        let uid = match peer {
            Peer::User(uid) => Some(uid),
            Peer::Tcp { ours, theirs } if is_loopback(theirs) => {
                self.sockets.owner(theirs, ours).await
            }
            Peer::Tcp { .. } | Peer::Unknown => None,
        };
        let visibility = match uid {
            Some(uid) if Some(uid) == self.stranger => Visibility::Nothing,
            Some(uid) if self.privileged.contains(&uid) => Visibility::All,
            Some(uid) => Visibility::Owner(uid),
            None => Visibility::Nothing,
        };
        tracing::debug!("{peer:?} has the uid {uid:?}, and sees {visibility:?}");
        visibility
    }
}

/// `None` if this process can tell every user of the machine from every other.
fn overflow_uid() -> Option<u32> {
    let map = std::fs::read_to_string("/proc/self/uid_map").ok()?;
    if map.split_whitespace().eq(["0", "0", "4294967295"]) {
        return None;
    }
    let configured = std::fs::read_to_string("/proc/sys/kernel/overflowuid").unwrap_or_default();
    Some(configured.trim().parse().unwrap_or(DEFAULT_OVERFLOW_UID))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_peer_on_another_machine_sees_nothing() {
        let per_user = PerUser::new(&ServerSettings::default()).unwrap();
        let [ours, theirs] = ["192.0.2.1:80", "192.0.2.2:9"].map(|text| text.parse().unwrap());
        assert_eq!(per_user.visibility_of(Peer::Tcp { ours, theirs }).await, Visibility::Nothing);
    }
}
