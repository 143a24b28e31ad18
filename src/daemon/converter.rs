//! Starts `fxtail convert` for a job that has ended, and puts its results in a run's folder.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, ensure};

use super::Config;
use crate::os::audience::Audience;
use crate::store::folder::{CONVERSION_DRAFT_NAME, CONVERTED_NAME};

const LOG_NAME: &str = "convert.log";
const LOWEST_PRIORITY: libc::c_int = 19;
/// For `ioprio_set`: this process, and the class that gets the disk only when nobody else wants it.
const IO_PRIORITY: (libc::c_int, libc::c_int) = (1, 3 << 13);

/// Dropping it ends the process and removes what that has written. So does the end of the thread
/// that has started it.
pub struct Converter {
    pub process: Child,
    draft: PathBuf,
}

impl Converter {
    /// The flags that the configuration asks for.
    pub fn arguments(config: &Config) -> Vec<String> {
        let layout = config.watch.layout.iter().flat_map(|release| ["--layout", release.name()]);
        layout.map(String::from).chain(config.convert.arguments.clone()).collect()
    }

    /// It runs at the lowest priority, and keeps the `inherited` files open.
    pub fn start(
        run_folder: &Path,
        inputs: &[PathBuf],
        arguments: &[String],
        inherited: Vec<RawFd>,
    ) -> anyhow::Result<Converter> {
        let draft = std::path::absolute(run_folder.join(CONVERSION_DRAFT_NAME))?;
        let _ = fs::remove_dir_all(&draft);
        DirBuilder::new().mode(0o700).create(&draft)?;
        // This works even after an upgrade has replaced the program's file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("fxtail").arg("convert").arg("-d").arg(&draft);
        for input in inputs {
            command.arg("-i").arg(std::path::absolute(input)?);
        }
        command.args(arguments).current_dir(&draft).env_remove("NOTIFY_SOCKET");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(draft.join(LOG_NAME))?);
        // SAFETY: the closure makes only system calls, which are allowed between fork and exec.
        unsafe { command.pre_exec(move || prepare(&inherited)) };
        let started = command.spawn().inspect_err(|_| _ = fs::remove_dir_all(&draft));
        Ok(Converter { process: started.context("cannot start the converter")?, draft })
    }

    /// For a process that has ended: fails with its last words, unless it has succeeded.
    pub fn check(&self, status: ExitStatus) -> anyhow::Result<()> {
        let log = fs::read_to_string(self.draft.join(LOG_NAME)).unwrap_or_default();
        let is_error = |line: &&str| line.starts_with("fxtail:") || line.starts_with("error:");
        ensure!(status.success(), "{status}: {}", log.lines().rfind(is_error).unwrap_or_default());
        if log.is_empty() {
            fs::remove_file(self.draft.join(LOG_NAME))?;
        }
        Ok(())
    }

    /// Returns the folder of the results.
    pub fn put_in_place(self, audience: Audience) -> io::Result<PathBuf> {
        let converted = self.draft.with_file_name(CONVERTED_NAME);
        open_to(&self.draft, audience)?;
        let _ = fs::remove_dir_all(&converted);
        fs::rename(&self.draft, &converted)?;
        Ok(converted)
    }
}

impl Drop for Converter {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        let _ = fs::remove_dir_all(&self.draft);
    }
}

/// Runs in the converter's process, before it starts. What a sandbox forbids is left out.
fn prepare(inherited: &[RawFd]) -> io::Result<()> {
    // SAFETY: these calls take no pointers.
    unsafe {
        libc::setpriority(libc::PRIO_PROCESS, 0, LOWEST_PRIORITY);
        libc::syscall(libc::SYS_ioprio_set, IO_PRIORITY.0, 0, IO_PRIORITY.1);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        for &file in inherited {
            nix::errno::Errno::result(libc::fcntl(file, libc::F_SETFD, 0))?;
        }
    }
    Ok(())
}

fn open_to(path: &Path, audience: Audience) -> io::Result<()> {
    let file = File::open(path)?;
    if file.metadata()?.is_dir() {
        std::fs::read_dir(path)?.try_for_each(|entry| open_to(&entry?.path(), audience))?;
    }
    audience.admit_to(&file)
}
