//! File systems of a test's own, in a mount namespace that only its thread and children see.

use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};

use support::{clean_command, stdout_of};

/// It is thawed and unmounted when it is dropped.
pub struct Disk(PathBuf);

impl Disk {
    pub fn in_memory(path: &Path, megabytes: u32) -> Disk {
        let disk = Disk::prepare(path);
        let size = format!("size={megabytes}m");
        stdout_of(clean_command("mount").args(["-t", "tmpfs", "-o", &size, "tmpfs"]).arg(path));
        disk
    }

    /// An ext4 image beside `path`, which can be frozen.
    pub fn on_image(path: &Path) -> Disk {
        let disk = Disk::prepare(path);
        let image = path.with_extension("image");
        std::fs::File::create(&image).unwrap().set_len(100 << 20).unwrap();
        stdout_of(clean_command("mkfs.ext4").arg("-q").arg(&image));
        stdout_of(clean_command("mount").args(["-o", "loop"]).arg(&image).arg(path));
        disk
    }

    fn prepare(path: &Path) -> Disk {
        const NONE: Option<&str> = None;
        unshare(CloneFlags::CLONE_NEWNS).unwrap();
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).unwrap();
        std::fs::create_dir_all(path).unwrap();
        Disk(path.into())
    }

    pub fn remount(&self, options: &str) {
        stdout_of(clean_command("mount").arg("-o").arg(format!("remount,{options}")).arg(&self.0));
    }

    /// Every write waits until the result is dropped.
    pub fn freeze(&self) -> Frozen<'_> {
        stdout_of(clean_command("fsfreeze").arg("--freeze").arg(&self.0));
        Frozen(self)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = umount2(&self.0, MntFlags::MNT_DETACH);
    }
}

pub struct Frozen<'a>(&'a Disk);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        let _ = clean_command("fsfreeze").arg("--unfreeze").arg(&self.0.0).status();
    }
}
