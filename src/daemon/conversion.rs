//! Runs `fxtail convert` on each job whose ranks have all ended: one at a time, at low priority.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, ensure};

use super::output::Audience;
use super::output::folder::{CONVERTED_NAME, RunFolder};
use super::run::{FollowedRun, RunContext};
use crate::api::board;
use crate::input::growing::{Extent, GrowingTrace};
use crate::os::safe_path::handle_path;
use crate::text::printable;

const LOG_NAME: &str = "convert.log";
const LOWEST_PRIORITY: libc::c_int = 19;
/// For `ioprio_set`: this process, and the class that gets the disk only when nobody else wants it.
const IO_PRIORITY: (libc::c_int, libc::c_int) = (1, 3 << 13);

#[derive(Default)]
pub struct Conversions {
    waiting: Vec<Job>,
    running: Option<(Job, Child)>,
}

struct Job {
    key: Option<JobKey>,
    ranks: Vec<Rank>,
    last_end: Instant,
}

/// What the ranks of one MPI job share.
#[derive(Clone, Copy, PartialEq, Eq)]
struct JobKey {
    owner: u32,
    mpi_key: Option<u64>,
    size: u32,
}

struct Rank {
    number: Option<u32>,
    stream: GrowingTrace,
    extent: Extent,
    folder: RunFolder,
    audience: Audience,
}

fn job_key(run: &board::Run) -> Option<JobKey> {
    let snapshot = &run.snapshot;
    let size = snapshot.ranks.filter(|&size| size > 1)?;
    Some(JobKey { owner: run.owner, mpi_key: snapshot.mpi_key, size })
}

impl JobKey {
    /// A rank shows its key only some way into its trace.
    fn may_include(self, run: &board::Run) -> bool {
        job_key(run).is_some_and(|key| key == self || key == JobKey { mpi_key: None, ..self })
            || (!run.caught_up && run.owner == self.owner)
    }
}

impl Conversions {
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.running.is_none()
    }

    /// Takes a run that has ended, if it is to be converted.
    pub fn offer(&mut self, run: FollowedRun, context: &RunContext) {
        let key = run.shown().and_then(|shown| job_key(shown));
        let number = run.shown().and_then(|shown| shown.snapshot.rank);
        let awaits =
            |folder: &RunFolder| folder.manifest.ended.is_some_and(|ended| ended.awaits_conversion);
        let Some(folder) = run.output.folder.filter(awaits) else { return };
        let waiting: usize = self.waiting.iter().map(|job| job.ranks.len()).sum();
        if !context.config.convert.enabled {
            return;
        } else if waiting >= context.config.limits.traces.get() {
            return tracing::warn!(
                "{}: not converted: {waiting} traces wait already",
                run.stream.place
            );
        }
        let (extent, audience) = (run.stream.extent(), run.output.audience);
        let rank = Rank { number, stream: run.stream, extent, folder, audience };
        // The key is only a time in seconds, so a rank that is there already shows another job.
        let lacks_it = |job: &&mut Job| {
            key.is_some() && job.key == key && job.ranks.iter().all(|rank| rank.number != number)
        };
        match self.waiting.iter_mut().find(lacks_it) {
            Some(job) => {
                job.ranks.push(rank);
                job.ranks.sort_by_key(|rank| rank.number);
                job.last_end = Instant::now();
            }
            None => self.waiting.push(Job { key, ranks: vec![rank], last_end: Instant::now() }),
        }
    }

    pub fn advance(
        &mut self,
        following: &[Arc<board::Run>],
        context: &RunContext,
        finishing: bool,
    ) {
        if let Some((job, child)) = &mut self.running {
            let Some(status) = child.try_wait().transpose() else { return };
            let outcome = status.map_err(Into::into).and_then(|status| job.collect(status));
            job.conclude(outcome);
            self.running = None;
        }
        if let Some(index) =
            self.waiting.iter().position(|job| job.is_ready(following, context, finishing))
        {
            let mut job = self.waiting.remove(index);
            match job.start(context) {
                Ok(child) => self.running = Some((job, child)),
                Err(error) => job.conclude(Err(error)),
            }
        }
    }
}

impl Drop for Conversions {
    /// The next daemon starts the conversion again.
    fn drop(&mut self) {
        if let Some((job, child)) = &mut self.running {
            let _ = child.kill().and_then(|()| child.wait());
            job.clear_up();
        }
    }
}

impl Job {
    /// Other ranks may run on other nodes, so those that never appear are not waited for.
    fn is_ready(
        &self,
        following: &[Arc<board::Run>],
        context: &RunContext,
        finishing: bool,
    ) -> bool {
        let Some(key) = self.key.filter(|key| self.ranks.len() < key.size as usize) else {
            return true;
        };
        !following.iter().any(|run| key.may_include(run))
            && (finishing || self.last_end.elapsed() >= context.config.convert.wait_for_ranks)
    }

    /// The results go to the lowest rank's folder.
    fn path(&self, suffix: &str) -> PathBuf {
        self.ranks[0].folder.path.join(format!("{CONVERTED_NAME}{suffix}"))
    }

    fn clear_up(&self) {
        for suffix in [".inputs", ".part"] {
            let _ = std::fs::remove_dir_all(self.path(suffix));
        }
    }

    fn check_inputs(&mut self) -> anyhow::Result<()> {
        for Rank { stream, extent, .. } in &mut self.ranks {
            stream.look()?;
            ensure!(
                stream.extent() == *extent && stream.can_rewind(),
                "{} has been overwritten",
                stream.place
            );
        }
        Ok(())
    }

    fn start(&mut self, context: &RunContext) -> anyhow::Result<Child> {
        self.check_inputs()?;
        let (inputs, part) = (self.path(".inputs"), self.path(".part"));
        // All outputs together are some three times as large as the traces.
        let needed = self.ranks.iter().map(|rank| rank.stream.position().saturating_mul(3)).sum();
        ensure!(context.outputs.limits.has_room(&part, needed), "the output disk is too full");
        self.clear_up();
        DirBuilder::new().mode(0o700).create(&part)?;
        // This works even after an upgrade has replaced the program's file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("fxtail").arg("convert").arg("-d").arg(&part);
        let mut inherited = Vec::new();
        // The converter gets the very files that were followed. Their paths could be links by now.
        for (index, rank) in self.ranks.iter().enumerate() {
            let folder = inputs.join(index.to_string());
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut link = PathBuf::new();
            for (place, file) in
                rank.stream.files().take(1 + usize::from(rank.stream.has_unflushed()))
            {
                link = folder.join(place.name());
                std::os::unix::fs::symlink(handle_path(file), &link)?;
                inherited.push(file.as_raw_fd());
            }
            // A tail file, which comes last, leads to its trace.
            command.arg("-i").arg(link);
        }
        if let Some(release) = context.config.watch.layout {
            command.args(["--layout", release.name()]);
        }
        let log = File::create(part.join(LOG_NAME))?;
        command
            .args(&context.config.convert.arguments)
            .current_dir(&part)
            .env_remove("NOTIFY_SOCKET");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        // SAFETY: the closure makes only system calls, which are allowed between fork and exec.
        unsafe { command.pre_exec(move || step_back(&inherited)) };
        command.spawn().context("cannot start the converter")
    }

    fn collect(&mut self, status: ExitStatus) -> anyhow::Result<()> {
        let (part, converted) = (self.path(".part"), self.path(""));
        let log = std::fs::read_to_string(part.join(LOG_NAME)).unwrap_or_default();
        ensure!(
            status.success(),
            "{status}: {}",
            log.lines()
                .rfind(|line| line.starts_with("fxtail:") || line.starts_with("error:"))
                .unwrap_or_default()
        );
        self.check_inputs()?;
        if log.is_empty() {
            std::fs::remove_file(part.join(LOG_NAME))?;
        }
        let audiences = self.ranks.iter().map(|rank| rank.audience);
        open_to(&part, audiences.fold(self.ranks[0].audience, Audience::and))?;
        let _ = std::fs::remove_dir_all(&converted);
        Ok(std::fs::rename(part, converted)?)
    }

    fn conclude(&mut self, outcome: anyhow::Result<()>) {
        self.clear_up();
        let place = &self.ranks[0].stream.place;
        match outcome {
            Ok(()) => tracing::info!("{place}: converted into {}", self.path("").display()),
            // It is tried again when a daemon next starts.
            Err(error) => {
                return tracing::warn!(
                    "{place}: not converted: {}",
                    printable(&format!("{error:#}"))
                );
            }
        }
        for folder in self.ranks.iter_mut().map(|rank| &mut rank.folder) {
            folder.manifest.ended.iter_mut().for_each(|ended| ended.awaits_conversion = false);
            if let Err(error) = folder.save() {
                tracing::warn!("{}: {error}", folder.path.display());
            }
        }
    }
}

/// Runs in the converter's process, before it starts. What a sandbox forbids is left out.
fn step_back(inherited: &[RawFd]) -> io::Result<()> {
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
