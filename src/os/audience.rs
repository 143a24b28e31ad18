//! Who may read a run's outputs: nobody who may not read the files that they are made of.
//!
//! `Audience::of` asks an open input, and `and` joins several. Then `admit_to` serves the daemon,
//! `restrict` a command that a user runs, and `narrow` a file that has permissions already.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use xattr::FileExt;

use super::process::Status;
use super::safe_path::handle_path;
use super::users;

const ACL_NAME: &str = "system.posix_acl_access";
const ACL_VERSION: u32 = 2;
const ACL_OWNER: u16 = 0x01;
const ACL_USER: u16 = 0x02;
const ACL_OWNING_GROUP: u16 = 0x04;
const ACL_GROUP: u16 = 0x08;
const ACL_MASK: u16 = 0x10;
const ACL_OTHERS: u16 = 0x20;
const READ: u32 = 4;
const ENTER: u32 = 1;
const STRICTEST_UMASK: u32 = 0o077;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Audience {
    owner: u32,
    /// Apart from the trace's owner and ourselves.
    readers: Readers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Readers {
    Nobody,
    Group(u32),
    Everybody,
}

impl Readers {
    /// Those who have this right to a file or folder. An access list can shut anyone out.
    fn of(path: &Path, right: u32) -> io::Result<Readers> {
        let metadata = path.metadata()?;
        let mode = metadata.mode();
        Ok(if (mode >> 3) & right == 0 || has_access_list(path) {
            Readers::Nobody
        } else if mode & right == 0 {
            Readers::Group(metadata.gid())
        } else {
            Readers::Everybody
        })
    }

    fn and(self, other: Readers) -> Readers {
        match (self, other) {
            (Readers::Everybody, narrower) | (narrower, Readers::Everybody) => narrower,
            _ if self == other => self,
            _ => Readers::Nobody,
        }
    }
}

impl Audience {
    /// The folders above a trace count too: StarPU makes open files in closed folders.
    pub fn of(trace: &File) -> Audience {
        let above = || {
            let mut readers = Readers::Everybody;
            for folder in handle_path(trace).read_link()?.ancestors().skip(1) {
                readers = readers.and(Readers::of(folder, ENTER)?);
            }
            io::Result::Ok(readers)
        };
        let alone = Audience::of_file_alone(trace);
        Audience { readers: alone.readers.and(above().unwrap_or(Readers::Nobody)), ..alone }
    }

    /// For a file that lies beside this one, and so behind the same folders.
    pub fn of_file_alone(file: &File) -> Audience {
        let Ok(metadata) = file.metadata() else { return Audience::own() };
        let readers = Readers::of(&handle_path(file), READ).unwrap_or(Readers::Nobody);
        Audience { owner: metadata.uid(), readers }
    }

    /// Only the user that we run as.
    pub fn own() -> Audience {
        Audience::private(users::own_uid())
    }

    pub fn everybody() -> Audience {
        Audience { readers: Readers::Everybody, ..Audience::own() }
    }

    pub fn is_everybody(&self) -> bool {
        self.readers == Readers::Everybody
    }

    pub fn private(owner: u32) -> Audience {
        Audience { owner, readers: Readers::Nobody }
    }

    /// For what is made of two files. It keeps the owner of the first.
    pub fn and(self, other: Audience) -> Audience {
        Audience { readers: self.readers.and(other.readers), ..self }
    }

    /// Gives a new file, which was made private, what both the umask and this audience allow.
    pub fn restrict(&self, file: &File) -> io::Result<()> {
        let metadata = file.metadata()?;
        let usual = if metadata.is_dir() { 0o777 } else { 0o666 };
        let mode = usual & !own_umask() & self.allowed_mode(metadata.gid());
        file.set_permissions(Permissions::from_mode(mode))
    }

    /// Takes from a file every right that this audience does not give.
    pub fn narrow(&self, file: &File) -> io::Result<()> {
        let metadata = file.metadata()?;
        let mode = metadata.mode() & 0o777;
        let allowed = mode & self.allowed_mode(metadata.gid());
        if allowed == mode { Ok(()) } else { file.set_permissions(Permissions::from_mode(allowed)) }
    }

    /// The mode bits that a file of this group may have.
    fn allowed_mode(&self, group: u32) -> u32 {
        match self.readers {
            Readers::Everybody => 0o777,
            Readers::Group(readers) if readers == group => 0o770,
            Readers::Group(_) | Readers::Nobody => 0o700,
        }
    }

    /// Sets the permissions of a file or folder of ours. It stays ours, so that nobody can put
    /// links in it; an access list names the others. Without such lists, it is private.
    pub fn admit_to(&self, file: &File) -> io::Result<()> {
        let metadata = file.metadata()?;
        let (own, read) = if metadata.is_dir() { (7, READ | ENTER) } else { (6, READ) };
        let everybody = if self.readers == Readers::Everybody { read } else { 0 };
        let our_group =
            if self.readers == Readers::Group(metadata.gid()) { read } else { everybody };
        let guest = (self.owner != metadata.uid() && everybody == 0).then_some(self.owner);
        let guest_group = match self.readers {
            Readers::Group(group) if our_group == 0 => Some(group),
            _ => None,
        };
        let named = guest.or(guest_group).is_some();
        let entries = [
            Some((ACL_OWNER, own, u32::MAX)),
            guest.map(|user| (ACL_USER, read, user)),
            Some((ACL_OWNING_GROUP, our_group, u32::MAX)),
            guest_group.map(|group| (ACL_GROUP, read, group)),
            named.then_some((ACL_MASK, read, u32::MAX)),
            Some((ACL_OTHERS, everybody, u32::MAX)),
        ];
        // A plain list is set too: it replaces one that the output folder handed down.
        set_access_list(file, entries.into_iter().flatten()).or_else(|_| {
            file.set_permissions(Permissions::from_mode(own << 6 | our_group << 3 | everybody))
        })
    }
}

/// Lets these users read a private file of ours. It needs a file system with access lists.
pub fn admit_users(file: &File, users: &BTreeSet<u32>) -> io::Result<()> {
    let mut entries = vec![(ACL_OWNER, 6, u32::MAX)];
    entries.extend(users.iter().map(|&user| (ACL_USER, READ, user)));
    entries.push((ACL_OWNING_GROUP, 0, u32::MAX));
    if !users.is_empty() {
        entries.push((ACL_MASK, READ, u32::MAX));
    }
    entries.push((ACL_OTHERS, 0, u32::MAX));
    set_access_list(file, entries.into_iter())
}

/// The system call can only tell the umask by changing it, for all threads.
fn own_umask() -> u32 {
    let stated = |status: Status| u32::from_str_radix(status.field("Umask")?.trim(), 8).ok();
    Status::own().ok().and_then(stated).unwrap_or(STRICTEST_UMASK)
}

fn has_access_list(path: &Path) -> bool {
    xattr::get_deref(path, ACL_NAME).is_ok_and(|list| list.is_some_and(|list| !list.is_empty()))
}

fn set_access_list(file: &File, entries: impl Iterator<Item = (u16, u32, u32)>) -> io::Result<()> {
    let mut list = ACL_VERSION.to_le_bytes().to_vec();
    for (tag, rights, id) in entries {
        list.extend([tag, rights as u16].map(u16::to_le_bytes).as_flattened());
        list.extend(id.to_le_bytes());
    }
    file.set_xattr(ACL_NAME, &list)
}
