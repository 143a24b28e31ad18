//! The sentences that tell what is wrong with a run. Each is logged once, and the latest are shown.

use super::FollowedRun;
use crate::input::causes::{self, Circumstances};
use crate::input::tail::ProcessState;
use crate::model::vocabulary::Phase;
use crate::pipeline::Warning;
use crate::text::printable;

const SHOWN_WARNINGS: usize = 8;

impl FollowedRun {
    pub(super) fn warn(&mut self, warning: String) {
        if add(&mut self.warnings, &warning) {
            let whose =
                if self.shares_log { format!(" ({})", self.user_and_job()) } else { String::new() };
            tracing::warn!("{}: {}{whose}", self.reader.place, printable(&warning));
            self.changed = true;
        }
    }

    pub(super) fn warn_of_records(&mut self, warning: String) {
        add(&mut self.record_warnings, &warning);
        self.warn(warning);
    }

    pub(super) fn take_record_warnings(&mut self) {
        // A pipeline that began on a tail file counts its offsets without the trace's header.
        let events_offset = self.pipeline.offset().saturating_sub(self.reader.position());
        for warning in self.pipeline.take_warnings() {
            if let Warning::Damage(damage) | Warning::OpenDamage(damage) = warning {
                // If the place cannot be read, the next look says so.
                let _ = self.reader.watch_damage(damage.offset.saturating_sub(events_offset));
                self.trace_disk.note_gap(&self.reader);
            }
            if let Warning::Damage(damage) = warning {
                let open = Warning::OpenDamage(damage).to_string();
                self.warnings.retain(|earlier| *earlier != open);
                self.record_warnings.retain(|earlier| *earlier != open);
            }
            let circumstances = Circumstances {
                key: Some(&self.reader.key),
                events_offset,
                disk_is_full: self.trace_disk.figures().is_full,
            };
            self.warn_of_records(circumstances.explain(warning));
        }
    }

    /// For a run that has ended: why its last records may be missing.
    pub(super) fn warn_of_lost_end(&mut self) {
        let has_closed = self.reader.tail().is_some_and(|state| state.job == ProcessState::Closed);
        if self.trace_disk.figures().is_full {
            let end = self.reader.header.events_offset() + self.reader.position();
            self.warn(causes::full_disk_at(end));
        } else if has_closed && self.phase() != Phase::Finished && self.reader.is_of_another_run() {
            self.warn(causes::overwritten(self.reader.place.path()));
        }
    }
}

/// Returns whether the warning is new.
fn add(warnings: &mut Vec<String>, warning: &str) -> bool {
    if warnings.iter().any(|earlier| earlier == warning) {
        return false;
    }
    warnings.drain(..warnings.len().saturating_sub(SHOWN_WARNINGS - 1));
    warnings.push(warning.into());
    true
}
