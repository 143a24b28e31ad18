//! The names of user accounts. A look-up may ask a directory server, and so may block.

use nix::unistd::{Uid, User, geteuid};

pub fn own_uid() -> u32 {
    geteuid().as_raw()
}

pub fn name_of(uid: u32) -> Option<String> {
    Some(User::from_uid(Uid::from_raw(uid)).ok()??.name)
}

/// A number stands for itself.
pub fn uid_of(name: &str) -> Option<u32> {
    name.parse().ok().or_else(|| Some(User::from_name(name).ok()??.uid.as_raw()))
}

/// The name that a job of this owner is shown under, whatever its environment claims. `None` if
/// the claim stands: for our own jobs, and for an owner who has no account here.
pub fn binding_name(owner: u32) -> Option<String> {
    if owner == own_uid() { None } else { name_of(owner) }
}
