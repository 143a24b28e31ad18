//! Runs `fxtail convert` on each job whose ranks have all ended: one at a time, at low priority.
//!
//! The daemon `offer`s each run that has ended, and calls `advance` regularly.

use std::fs::DirBuilder;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;

use super::converter::Converter;
use super::output::{Audience, total};
use super::run::{FollowedRun, RunContext};
use crate::api::board;
use crate::input::reader::{Extent, RunReader};
use crate::job::settle_job_ids;
use crate::os::safe_path::handle_path;
use crate::store::folder::{CONVERSION_INPUTS_NAME, CONVERTED_NAME, RunFolder};
use crate::text::printable;

#[derive(Default)]
pub struct Conversions {
    /// In the order of their ends.
    waiting: Vec<EndedRank>,
    running: Option<(Conversion, Converter)>,
}

/// The ranks of one job that are converted together, lowest first.
struct Conversion {
    ranks: Vec<EndedRank>,
}

struct EndedRank {
    shown: Arc<board::Run>,
    ended_at: Instant,
    reader: RunReader,
    extent: Extent,
    folder: RunFolder,
    audience: Audience,
}

/// Whether two runs are different ranks of one MPI job.
fn are_ranks_of_one_job(one: &board::Run, other: &board::Run) -> bool {
    let is_same_job = one.job_key() == other.job_key();
    let is_same_size = one.snapshot.ranks > Some(1) && one.snapshot.ranks == other.snapshot.ranks;
    is_same_job && is_same_size && one.snapshot.rank != other.snapshot.rank
}

/// Without a launcher's word, a rank shows its job only some way into its trace.
fn may_turn_out_a_rank(ended: &board::Run, running: &board::Run) -> bool {
    let lacks_key =
        running.snapshot.ranks == ended.snapshot.ranks && running.snapshot.mpi_key.is_none();
    running.owner == ended.owner && (lacks_key || !running.caught_up)
}

impl Conversions {
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.running.is_none()
    }

    /// Takes a run that has ended, if it is to be converted.
    pub fn offer(&mut self, run: FollowedRun, context: &RunContext) {
        let Some(shown) = run.shown().cloned() else { return };
        let awaits =
            |folder: &RunFolder| folder.manifest.ended.is_some_and(|ended| ended.awaits_conversion);
        let Some(folder) = run.output.folder.filter(awaits) else { return };
        let waiting = self.waiting.len();
        if !context.config.convert.enabled {
            return;
        } else if waiting >= context.config.limits.traces.get() {
            return tracing::warn!(
                "{}: not converted: {waiting} traces wait already",
                run.reader.place
            );
        }
        self.waiting.push(EndedRank {
            shown,
            ended_at: Instant::now(),
            extent: run.reader.extent(),
            audience: run.output.audience,
            reader: run.reader,
            folder,
        });
    }

    pub fn advance(
        &mut self,
        following: &[Arc<board::Run>],
        context: &RunContext,
        finishing: bool,
    ) {
        if let Some((mut job, mut converter)) = self.running.take() {
            let Some(status) = converter.process.try_wait().transpose() else {
                self.running = Some((job, converter));
                return;
            };
            let outcome =
                status.map_err(Into::into).and_then(|status| job.collect(converter, status));
            job.conclude(outcome);
            context.outputs.total.count(0, total::bytes_in(&job.path(CONVERTED_NAME)));
        }
        let patience =
            if finishing { Duration::ZERO } else { context.config.convert.wait_for_ranks };
        if let Some(mut job) = self.take_ready(following, patience) {
            match job.start(context) {
                Ok(converter) => self.running = Some((job, converter)),
                Err(error) => job.conclude(Err(error)),
            }
        }
    }

    /// The first job that has no rank left to wait for. Other ranks may run on other nodes, so
    /// those that have not appeared get only `patience`.
    fn take_ready(
        &mut self,
        following: &[Arc<board::Run>],
        patience: Duration,
    ) -> Option<Conversion> {
        let ended = self.waiting.iter().map(|rank| &rank.shown);
        let mut runs: Vec<_> = ended.chain(following).cloned().collect();
        settle_job_ids(&mut runs);
        let (ended, running) = runs.split_at(self.waiting.len());
        let ready = (0..ended.len()).find_map(|first| {
            let mut members = vec![first];
            for (index, run) in ended.iter().enumerate() {
                if members.iter().all(|&member| are_ranks_of_one_job(&ended[member], run)) {
                    members.push(index);
                }
            }
            let run = &ended[first];
            let is_whole = Some(members.len() as u32) >= run.snapshot.ranks;
            let is_awaited = |other: &Arc<_>| {
                are_ranks_of_one_job(run, other) || may_turn_out_a_rank(run, other)
            };
            let has_waited = |&member: &usize| self.waiting[member].ended_at.elapsed() >= patience;
            let is_given_up = !running.iter().any(is_awaited) && members.iter().all(has_waited);
            (is_whole || is_given_up).then_some(members)
        });
        let mut members = ready?;
        members.sort_unstable();
        let mut ranks: Vec<_> =
            members.into_iter().rev().map(|at| self.waiting.remove(at)).collect();
        ranks.sort_by_key(|rank| rank.shown.snapshot.rank);
        tracing::debug!(
            "{}: converting it with {} ranks in all",
            ranks[0].reader.place,
            ranks.len()
        );
        Some(Conversion { ranks })
    }
}

impl Drop for Conversions {
    /// The next daemon starts the conversion again.
    fn drop(&mut self) {
        if let Some((job, converter)) = self.running.take() {
            drop(converter);
            job.clear_up();
        }
    }
}

impl Conversion {
    /// The results go to the lowest rank's folder.
    fn path(&self, name: &str) -> PathBuf {
        self.ranks[0].folder.path.join(name)
    }

    fn clear_up(&self) {
        let _ = std::fs::remove_dir_all(self.path(CONVERSION_INPUTS_NAME));
    }

    fn check_inputs(&mut self) -> anyhow::Result<()> {
        for EndedRank { reader, extent, .. } in &mut self.ranks {
            reader.look()?;
            ensure!(
                reader.extent() == *extent && reader.can_rewind(),
                "{} has been overwritten",
                reader.place
            );
        }
        Ok(())
    }

    fn start(&mut self, context: &RunContext) -> anyhow::Result<Converter> {
        self.check_inputs()?;
        let inputs = self.path(CONVERSION_INPUTS_NAME);
        // All outputs together are some three times as large as the traces.
        let kept = |rank: &EndedRank| {
            rank.reader.position().saturating_sub(rank.shown.storage.dropped_bytes)
        };
        let needed = self.ranks.iter().map(|rank| kept(rank).saturating_mul(3)).sum();
        ensure!(context.outputs.limits.has_room(&inputs, needed), "the output disk is too full");
        ensure!(needed <= context.outputs.total.room(), "it would pass output.max_total");
        self.clear_up();
        let mut links = Vec::new();
        let mut inherited = Vec::new();
        // The converter gets the very files that were followed. Their paths could be links by now.
        for (index, rank) in self.ranks.iter().enumerate() {
            let folder = inputs.join(index.to_string());
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let mut link = PathBuf::new();
            for (place, file) in
                rank.reader.files().take(1 + usize::from(rank.reader.has_unflushed()))
            {
                link = folder.join(place.name());
                std::os::unix::fs::symlink(handle_path(file), &link)?;
                inherited.push(file.as_raw_fd());
            }
            // A tail file, which comes last, leads to its trace.
            links.push(link);
        }
        Converter::start(
            &self.ranks[0].folder.path,
            &links,
            &Converter::arguments(&context.config),
            inherited,
        )
    }

    fn collect(&mut self, converter: Converter, status: ExitStatus) -> anyhow::Result<()> {
        converter.check(status)?;
        self.check_inputs()?;
        let audiences = self.ranks.iter().map(|rank| rank.audience);
        converter.put_in_place(audiences.fold(self.ranks[0].audience, Audience::and))?;
        Ok(())
    }

    fn conclude(&mut self, outcome: anyhow::Result<()>) {
        self.clear_up();
        let place = &self.ranks[0].reader.place;
        let whose = self.ranks[0].shown.user_and_job();
        match outcome {
            Ok(()) => {
                let folder = self.path(CONVERTED_NAME);
                tracing::info!("{place}: converted into {} ({whose})", folder.display())
            }
            // It is tried again when a daemon next starts.
            Err(error) => {
                return tracing::warn!(
                    "{place}: not converted: {} ({whose})",
                    printable(&format!("{error:#}"))
                );
            }
        }
        for EndedRank { folder, audience, .. } in &mut self.ranks {
            folder.manifest.ended.iter_mut().for_each(|ended| ended.awaits_conversion = false);
            if let Err(error) = folder.save(*audience) {
                tracing::warn!("{}: {error}", folder.path.display());
            }
        }
    }
}
