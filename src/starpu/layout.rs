//! Which StarPU wrote the trace. No trace says, so this gathers the evidence.
//!
//! Most records show their own layout by their parameter count. Two things do not: how kinds of
//! worker are numbered, and how the MPI codes are.

use serde::{Deserialize, Serialize};

use super::WorkerKind;
use super::classes::TracingSwitch;
use super::codes::*;
use super::recursions::Recursions;
use super::release_1_1::{self, Rewriter};
use crate::base::{self, copy_fields, member, word};
use crate::fxt::{self, OwnedRecord, Record};

/// The default mask from 1.4 on, which leaves out two classes that did not exist before.
const MASK_SINCE_1_4: u64 = 0x7fcf_ffff;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, clap::ValueEnum,
)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Release {
    #[serde(rename = "1.1")]
    #[value(name = "1.1")]
    V1_1,
    #[serde(rename = "1.2")]
    #[value(name = "1.2")]
    V1_2,
    #[serde(rename = "1.3")]
    #[value(name = "1.3")]
    V1_3,
    #[serde(rename = "1.4")]
    #[value(name = "1.4")]
    V1_4,
    #[serde(rename = "1.5")]
    #[value(name = "1.5")]
    V1_5,
}

impl std::fmt::Display for Release {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

impl Release {
    pub fn name(self) -> &'static str {
        ["1.1", "1.2", "1.3", "1.4", "1.5"][self as usize]
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Layout {
    forced: Option<Release>,
    /// Kinds of worker are numbered as up to 1.3.
    old_numbering: Option<bool>,
    /// The numbering was assumed, for want of evidence.
    assumed: bool,
    /// Records have the short forms of 1.2, and its MPI codes.
    pub(super) before_1_3: bool,
    pub(super) starts_name_their_thread: bool,
    pub(super) has_started_a_task: bool,
    /// Before 1.2.3, no record says that a task is done.
    pub(super) has_done_records: bool,
    pub(super) switch: TracingSwitch,
    pub(super) recursions: Recursions,
    /// Present for a trace of 1.1.
    rewriter: Option<Rewriter>,
    is_too_old: bool,
}

impl Layout {
    pub fn new(forced: Option<Release>) -> Layout {
        let old_numbering = forced.map(|release| release < Release::V1_4);
        let rewriter = (forced == Some(Release::V1_1)).then(Rewriter::default);
        Layout { forced, old_numbering, rewriter, ..Layout::default() }
    }

    /// Whether this record cannot be read until later ones have shown the numbering.
    #[inline(always)]
    pub fn must_wait_at(&mut self, record: Record) -> bool {
        if record.code != WORKER_INIT_START {
            return false;
        }
        self.observe(record);
        !self.is_decided()
    }

    pub fn is_decided(&self) -> bool {
        self.old_numbering.is_some()
    }

    /// Whether records can go straight to `decode_common`, without `must_wait_at` and `rewrite`.
    pub fn is_routine(&self) -> bool {
        self.is_decided() && self.rewriter.is_none()
    }

    /// The records to decode in place of one of a very old layout. `None` for any other.
    pub fn rewrite(&mut self, record: Record) -> Option<Vec<OwnedRecord>> {
        self.rewriter.as_mut()?.rewrite(record)
    }

    /// Whether the trace is of StarPU 1.0 or older, whose records cannot be read.
    pub fn is_too_old(&self) -> bool {
        self.is_too_old
    }

    pub(super) fn is_1_1(&self) -> bool {
        self.rewriter.is_some()
    }

    /// Takes from a record what it shows of the numbering. The first evidence decides.
    #[cold]
    pub fn observe(&mut self, record: Record) {
        let is_old_worker = record.code == WORKER_INIT_START
            && (0x101..=0x103).contains(&record.word(0))
            && record.count() <= release_1_1::WORKER_PARAMETERS;
        if is_old_worker && !self.is_decided() {
            self.old_numbering = Some(true);
            self.is_too_old = record.count() < release_1_1::WORKER_PARAMETERS;
            self.rewriter = (!self.is_too_old).then(Rewriter::default);
        }
        let old = match (record.code, record.word(0)) {
            // A worker's first parameter is its kind: see `WorkerKind::from_key`.
            (WORKER_INIT_START, 0x100 | 0x107..) | (fxt::SETUP, MASK_SINCE_1_4) => false,
            (WORKER_INIT_START, 0x103) => true,
            // A CPU worker is synchronous, a CUDA worker is not.
            (WORKER_INIT_START, 0x101) => record.word(5) == 1,
            // Up to 1.3, the fifth parameter says whether a name follows.
            (START_CODELET_BODY, _) => record.count() > 4 && record.word(4) <= 1,
            _ => return,
        };
        self.old_numbering.get_or_insert(old);
    }

    /// Gives up waiting, and takes the current numbering.
    pub fn assume(&mut self) {
        self.assumed = !self.is_decided();
        self.old_numbering.get_or_insert(false);
    }

    pub fn is_assumed(&self) -> bool {
        self.assumed
    }

    /// Up to 1.3, a job that shuts down while its tracing is paused records nothing of that.
    pub fn hides_shutdown_in_pause(&self) -> bool {
        self.is_before_1_4()
    }

    pub(super) fn is_before_1_4(&self) -> bool {
        self.old_numbering == Some(true)
    }

    pub(super) fn is_before_1_3(&self) -> bool {
        self.is_1_1() || self.forced.map_or(self.before_1_3, |release| release == Release::V1_2)
    }

    pub(super) fn worker_kind(&self, key: u64) -> WorkerKind {
        WorkerKind::from_key(key, self.is_before_1_4())
    }

    /// The release whose layout the trace has, once it has shown enough.
    pub fn release(&self) -> Option<Release> {
        let shown = match (self.old_numbering?, self.before_1_3, self.starts_name_their_thread) {
            _ if self.is_1_1() => Release::V1_1,
            (true, true, _) => Release::V1_2,
            (true, false, _) => Release::V1_3,
            (false, _, false) => Release::V1_4,
            (false, _, true) => Release::V1_5,
        };
        self.forced.or((self.has_started_a_task && !self.assumed).then_some(shown))
    }
}

impl Layout {
    pub fn to_base(&self) -> base::Layout {
        copy_fields!(
            self,
            base::Layout {
                forced: self.forced.map(word),
                old_numbering,
                assumed,
                before_1_3,
                starts_name_their_thread,
                has_started_a_task,
                has_done_records,
                is_too_old,
                switch: self.switch.to_base(),
                recursions: self.recursions.to_base(),
                rewriter: self.rewriter.as_ref().map(Rewriter::to_base)
            }
        )
    }

    pub fn from_base(saved: base::Layout) -> base::Result<Layout> {
        Ok(copy_fields!(
            saved,
            Layout {
                forced: saved.forced.as_deref().map(member).transpose()?,
                old_numbering,
                assumed,
                before_1_3,
                starts_name_their_thread,
                has_started_a_task,
                has_done_records,
                is_too_old,
                switch: TracingSwitch::from_base(saved.switch),
                recursions: Recursions::from_base(saved.recursions)?,
                rewriter: saved.rewriter.map(Rewriter::from_base).transpose()?
            }
        ))
    }

    /// Overrides what the trace has shown so far. If that changes the numbering of the kinds of
    /// worker, returns whether it is now the old one.
    pub fn force(&mut self, release: Release) -> Option<bool> {
        let forced = Layout::new(Some(release));
        let earlier = std::mem::replace(&mut self.old_numbering, forced.old_numbering);
        self.forced = forced.forced;
        self.assumed = false;
        self.rewriter = self.rewriter.take().or(forced.rewriter);
        earlier.and(self.old_numbering).filter(|&is_old| earlier != Some(is_old))
    }
}
