//! Turns the writer's news into the output's state, and into what its run must act on.

use std::time::Instant;

use super::files::{Beginning, Cap, News};
use super::growing_file::Stop;
use super::{Occasion, Output, Resumed};
use crate::api::board::OutputState;
use crate::export::OutputKind;
use crate::os::timeouts;

pub const STALL_WARNING: &str =
    "the output disk does not answer; the figures go on, and the files wait for it";

/// What a run must act on.
pub enum OutputEvent {
    /// The files take lines from a checkpoint on, or from where the trace's records begin.
    Begun(Option<Box<Resumed>>),
    /// The files have begun new segments, which take lines from the present on.
    Rejoined,
    /// The disk has answered again.
    Recovered,
    Warning(String),
}

impl Output {
    pub fn next_event(&mut self, now: Instant) -> Option<OutputEvent> {
        let is_stalled = self.stalled_for(now) >= timeouts::OUTPUT_STALL;
        if is_stalled != self.is_stalled {
            self.is_stalled = is_stalled;
            return Some(if is_stalled {
                OutputEvent::Warning(STALL_WARNING.into())
            } else {
                OutputEvent::Recovered
            });
        }
        while let Ok(news) = self.news.try_recv() {
            if let Some(event) = self.take(news, now) {
                return Some(event);
            }
        }
        None
    }

    fn take(&mut self, news: News, now: Instant) -> Option<OutputEvent> {
        match news {
            News::Begun(beginning) => {
                let occasion = self.asked.remove(0);
                if self.asked.is_empty() {
                    self.take_beginning(*beginning, occasion, now)
                } else {
                    None
                }
            }
            News::Stopped(stop) => {
                self.replays.fail(now);
                Some(self.stop(&stop))
            }
            News::Capped(kind, cap) => {
                self.growing.retain(|&(growing, _)| growing != kind);
                if kind == OutputKind::Paje {
                    self.state = OutputState::SizeCap;
                }
                let reached = match cap {
                    Cap::MaxSize => "it has reached output.max_size",
                    Cap::MaxTotal => "all outputs together have reached output.max_total",
                };
                Some(OutputEvent::Warning(format!(
                    "{} ends here, because {reached} (unless set, a quarter of the free room); \
                     the figures go on, and `fxtail convert` makes all of it",
                    kind.file_name()
                )))
            }
            News::Completed(folder) => {
                self.growing.clear();
                self.ended = folder.as_ref().and_then(|folder| folder.manifest.ended);
                self.folder = folder;
                self.is_complete = true;
                if self.state == OutputState::Writing {
                    self.state = OutputState::Complete;
                }
                None
            }
            News::Warning(warning) => Some(OutputEvent::Warning(warning)),
        }
    }

    fn take_beginning(
        &mut self,
        begun: Beginning,
        occasion: Occasion,
        now: Instant,
    ) -> Option<OutputEvent> {
        let is_retry = occasion == Occasion::Retry;
        self.path = begun.folder;
        self.ended = begun.ended;
        self.segment_bytes = begun.segment_bytes;
        self.growing = begun.growing.iter().map(|&kind| (kind, 0)).collect();
        self.state = match &begun.stop {
            Some(stop) => state_after(stop),
            None if begun.ended.is_some() => OutputState::Complete,
            None if begun.capped.contains(&OutputKind::Paje) => OutputState::SizeCap,
            None => OutputState::Writing,
        };
        match begun.stop {
            Some(_) => self.attempts.fail(now),
            None => self.attempts.reset(),
        }
        if is_retry && self.growing.is_empty() {
            None
        } else if is_retry && self.segment_bytes.is_some() {
            Some(OutputEvent::Rejoined)
        } else {
            Some(OutputEvent::Begun(begun.resumed.map(Box::new)))
        }
    }

    fn stop(&mut self, stop: &Stop) -> OutputEvent {
        self.growing.clear();
        self.state = state_after(stop);
        OutputEvent::Warning(stop.to_string())
    }
}

fn state_after(stop: &Stop) -> OutputState {
    match stop {
        Stop::DiskFull => OutputState::DiskFull,
        Stop::Failed(_) => OutputState::Failed,
    }
}
