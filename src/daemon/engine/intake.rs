//! The way of a file from its sighting to a run, or to a refusal.
//!
//! The pool opens it. It is offered to each followed run with its key, and compared with those that
//! have ended. If it is a stranger to all and the rules want it, the pool checks that it is StarPU's.
//! Other files may have been taken meanwhile, so after each of these steps `route` starts afresh.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{Engine, Subject, TaskOutcome};
use crate::daemon::admission::probe::{self, Candidate, Probed};
use crate::daemon::admission::rules::{self, Decision, Retry};
use crate::daemon::admission::{FileRefusal, Reason, is_likely_trace};
use crate::daemon::ended_runs::Relation;
use crate::daemon::foreign::ForeignRun;
use crate::input::finding::{FolderLook, Sighting};
use crate::os::executor::pool::{StallGroup, group_of};

/// A header is written in moments, so a file that has just changed is worth another look soon.
const YOUNG: Duration = Duration::from_secs(2);
const SOON: Duration = Duration::from_millis(50);

impl Engine {
    pub(super) fn take_in_look(&mut self, look: FolderLook, now: Instant) {
        let changes = self.finder.complete(look, now);
        changes.gone.iter().for_each(|path| self.refusals.forget(path));
        changes.sightings.into_iter().for_each(|sighting| self.open(sighting));
    }

    fn open(&mut self, sighting: Sighting) {
        let path = sighting.place.path().to_owned();
        if !sighting.place.is_named() && self.finder.is_named(&path) {
            // It is sighted under its own name too, and that is what counts.
            return;
        }
        if let Some(next) = self.probing.get_mut(&path) {
            *next = Some(sighting);
            return;
        }
        // The files of one folder are likely to stall together.
        let group = group_of(sighting.place.folder());
        self.probe(Subject::File(path), group, |_| probe::open(sighting));
    }

    fn probe(
        &mut self,
        subject: Subject,
        group: StallGroup,
        work: impl FnOnce(&mut [u8]) -> Probed + Send + 'static,
    ) {
        // A check of the output folder may stall, and must not hide that the file changes.
        if let Subject::File(path) = &subject {
            self.probing.entry(path.clone()).or_default();
        }
        self.pool.submit(subject, group, |chunk| TaskOutcome::Probed(Box::new(work(chunk))));
    }

    pub(super) fn take_in_probe(&mut self, path: &Path, probed: Probed, now: Instant) {
        let next = self.probing.remove(path).flatten();
        match probed {
            Probed::Candidate(candidate) => self.route(candidate, now),
            Probed::Refused(sighting, refusal) => self.refuse(&sighting, refusal, now),
            Probed::Vanished => self.refusals.forget(path),
            Probed::NotYet(sighting) => {
                tracing::trace!("{}: too short to tell what it is", sighting.place);
                if sighting.idle_before_watch.is_none() && sighting.unchanged_for < YOUNG {
                    self.finder.look_by(path, now + SOON);
                }
            }
        }
        next.into_iter().for_each(|sighting| self.open(sighting));
    }

    pub(super) fn route(&mut self, candidate: Box<Candidate>, now: Instant) {
        if let Some(number) = self.runs.claimant_of(&candidate) {
            self.accept(&candidate.sighting);
            if let Some(superseded) = self.runs.offer(number, *candidate) {
                self.close(superseded);
            }
            return;
        }
        let relation = self.ended_runs.relate(&candidate.reader);
        if relation == Relation::Known || (relation == Relation::Unrelated && candidate.is_unwanted)
        {
            self.accept(&candidate.sighting);
            return self.close(candidate);
        }
        if candidate.is_identified {
            return self.admit(candidate, relation, now);
        }
        let context = self.context.clone();
        let place = candidate.sighting.place.clone();
        match rules::decide(candidate.facts, self.policy) {
            Decision::Take(why) => {
                tracing::debug!("{place}: taken if it is StarPU's, since {why}");
                self.probe(
                    Subject::File(place.path().into()),
                    group_of(place.folder()),
                    move |chunk| candidate.identify(&context, chunk),
                );
            }
            Decision::TakeIfUnfinished => {
                let group = group_of(&context.outputs.dir);
                self.probe(Subject::OutputOf(place.path().into()), group, move |chunk| {
                    candidate.identify_if_unfinished(&context, chunk)
                });
            }
            Decision::Leave(reason) => {
                let is_named = place.is_named() || candidate.sighting.tail_of.is_some();
                let host = &candidate.reader.key.host;
                let message =
                    is_named.then(|| format!("{place}: recorded on {host}, not on this host"));
                self.refuse(&candidate.sighting, FileRefusal { reason, message }, now);
                self.close(candidate);
            }
        }
    }

    fn admit(&mut self, candidate: Box<Candidate>, relation: Relation, now: Instant) {
        if let Err((reason, why)) = self.make_room_for(candidate.reader.owner) {
            self.refuse(
                &candidate.sighting,
                FileRefusal::new(&candidate.sighting, reason, why),
                now,
            );
            return self.close(candidate);
        }
        self.accept(&candidate.sighting);
        let is_revived = relation == Relation::Revived;
        if is_revived {
            tracing::debug!(
                "{}: it grows after its end, so its pid misleads",
                candidate.reader.place
            );
        }
        self.ended_runs.give_way_to(&candidate.reader);
        let taken_ids = self.ended_runs.ids_of(&candidate.reader.key).collect();
        self.runs.add(candidate, !is_revived, taken_ids, now);
    }

    /// Fails with the limit that one more run of this owner would pass.
    fn make_room_for(&mut self, owner: u32) -> Result<(), (Reason, String)> {
        while let Some((reason, why)) =
            rules::crowding(self.runs.count_of(owner), self.runs.len(), &self.context.config.limits)
        {
            let whose = (reason == Reason::TooManyTracesOfUser).then_some(owner);
            let number = self.runs.evictable(whose).ok_or((reason, why))?;
            let name = self.name_of(&Subject::Run(number));
            tracing::debug!("{name}: given up, to make room for a new run");
            let slot = self.runs.remove(number);
            self.close(slot);
        }
        Ok(())
    }

    /// A file that is not StarPU's may be another program's run, or a part of one.
    fn admit_foreign(
        &mut self,
        sighting: &Sighting,
        refusal: FileRefusal,
        now: Instant,
    ) -> Result<(), FileRefusal> {
        let place = &sighting.place;
        let (path, map) = match refusal.reason {
            _ if sighting.tail_of.is_some() => return Err(refusal),
            Reason::Rastro => (place.folder(), None),
            Reason::NotStarpu if self.event_map.is_some() => (place.path(), self.event_map.clone()),
            _ => return Err(refusal),
        };
        let owner = sighting.metadata.uid();
        if self.runs.offer_foreign(path, owner, place) {
            return Ok(());
        }
        if sighting.idle_before_watch.is_some() && !place.is_named() {
            tracing::debug!("{place}: left: it has not changed since the watch began");
            return Ok(());
        }
        self.make_room_for(owner).map_err(|(reason, why)| {
            FileRefusal::new(sighting, if map.is_none() { Reason::Rastro } else { reason }, why)
        })?;
        self.runs.add_foreign(ForeignRun::new(path.into(), owner, map, now), now);
        self.runs.offer_foreign(path, owner, place);
        Ok(())
    }

    fn accept(&mut self, sighting: &Sighting) {
        self.refusals.forget(sighting.place.path());
        self.finder.keep_polling(sighting.place.path());
    }

    fn refuse(&mut self, sighting: &Sighting, refusal: FileRefusal, now: Instant) {
        let Err(refusal) = self.admit_foreign(sighting, refusal, now) else {
            return self.accept(sighting);
        };
        let path = sighting.place.path();
        match rules::retry(refusal.reason, is_likely_trace(sighting)) {
            Retry::Soon => {
                self.finder.report_again(path, now + self.context.config.watch.poll_interval)
            }
            Retry::WhenOverwritten => self.finder.keep_polling(path),
            Retry::Never => {}
        }
        self.publisher.is_outdated |= self.refusals.note(sighting, refusal);
    }

    /// On a slow output disk, this is learnt only after some traces have been left as old.
    pub(super) fn learn_unwatched_time(&mut self, time: Duration, now: Instant) {
        self.policy.unwatched_for = time;
        self.service.iter_mut().for_each(|service| service.unwatched_for = Some(time));
        for path in self.refusals.files(Reason::Old) {
            self.finder.report_again(path, now);
        }
    }
}
