//! Tasks that took far longer than the others of their name and size on their kind of worker.

use serde::{Deserialize, Serialize};

use super::sources::Sources;
use super::{GraphFigures, OutlierFigures, OutlierTask, quoted};
use crate::base::{self, List, copy_fields, ensure, word};
use crate::model::Validator;
use crate::model::{Execution, Model, NameId, seconds};
use crate::starpu::WorkerKind;
use crate::text::duration;

/// Up to this many tasks of a group, the count is exact. Later ones are held against the quartiles
/// of the latest this many.
const KEPT_TIMES: usize = 4096;
/// After how many of those later tasks the quartiles are found again.
const QUARTILES_LAST: u64 = 32_768;
const MOST_GROUPS: usize = 256;
const LISTED_GROUPS: usize = 5;
/// The sentence names an outlier that took this many medians, and a hundredth of the run.
const STRIKING_FACTOR: f64 = 3.0;

/// A task that has ended, with what tells it from the others.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct Culprit {
    job: u64,
    start: u64,
    time: u64,
    worker: usize,
    iteration: i64,
    tag: u64,
    source: u16,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
struct Quartiles {
    median: f32,
    limit: f32,
    outliers: u64,
}

#[derive(Deserialize, Serialize)]
struct OutlierGroup {
    name: NameId,
    kind: WorkerKind,
    /// StarPU's hash of the sizes of a task's data. A group from a base of 0.2.0 takes all sizes.
    footprint: Option<u32>,
    count: u64,
    /// The count at which the quartiles are next found.
    next_check: u64,
    /// A ring of nanoseconds.
    times: Vec<f32>,
    quartiles: Quartiles,
    longest: Culprit,
}

type GroupKey = (NameId, WorkerKind, Option<u32>);

impl OutlierGroup {
    fn key(&self) -> GroupKey {
        (self.name, self.kind, self.footprint)
    }

    /// The count of outliers is that among the kept times.
    fn measure(&self) -> Quartiles {
        let mut times = self.times.clone();
        let mut quantile = |share: f32| {
            let place = (times.len() - 1) as f32 * share;
            let (_, &mut below, above) =
                times.select_nth_unstable_by(place as usize, f32::total_cmp);
            let above = above.iter().copied().reduce(f32::min).unwrap_or(below);
            below + (above - below) * place.fract()
        };
        let [first, median, third] = [0.25, 0.5, 0.75].map(&mut quantile);
        let limit = third + 1.5 * (third - first);
        let outliers = self.times.iter().filter(|&&time| time > limit).count() as u64;
        Quartiles { median, limit, outliers }
    }

    #[cold]
    fn check(&mut self) {
        let counted = self.quartiles.outliers;
        self.quartiles = self.measure();
        if self.count > KEPT_TIMES as u64 {
            self.quartiles.outliers = counted;
        }
        let is_full = self.count >= KEPT_TIMES as u64;
        self.next_check = self.count + if is_full { QUARTILES_LAST } else { self.count };
    }
}

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Outliers {
    groups: Vec<OutlierGroup>,
    /// Each key with the index of their group, in order.
    index: Vec<(GroupKey, u16)>,
    /// Each worker's latest group, which its next task is likely to share.
    latest: Vec<u16>,
}

impl Outliers {
    pub fn add_worker(&mut self) {
        self.latest.push(0);
    }

    /// Groups from a base of 0.2.0 have begun with all tasks, and go on so.
    pub fn takes_all(&self) -> bool {
        self.groups.first().is_some_and(|group| group.footprint.is_none())
    }

    pub fn clear(&mut self) {
        self.groups.clear();
        self.index.clear();
    }

    #[inline(always)]
    pub fn add(
        &mut self,
        model: &Model,
        worker: usize,
        task: &Execution,
        (time, footprint): (u64, u32),
        origin: (u64, u16),
    ) {
        let key = (task.name, model.workers()[worker].kind, Some(footprint));
        let group = match self.groups.get_mut(usize::from(self.latest[worker])) {
            Some(group) if group.key() == key => group,
            _ => match self.find(key, worker) {
                Some(group) => group,
                None => return,
            },
        };
        let rounded = time as f32;
        match group.times.get_mut(group.count as usize % KEPT_TIMES) {
            Some(oldest) => *oldest = rounded,
            None => group.times.push(rounded),
        }
        group.count += 1;
        group.quartiles.outliers += u64::from(rounded > group.quartiles.limit);
        if time > group.longest.time {
            let (tag, source) = origin;
            let Execution { job, start, iterations: [iteration, _], .. } = *task;
            group.longest = Culprit { job, start, time, worker, iteration, tag, source };
        }
        if group.count == group.next_check {
            group.check();
        }
    }

    fn find(&mut self, key: GroupKey, worker: usize) -> Option<&mut OutlierGroup> {
        let (name, kind, footprint) = key;
        let search = |key| self.index.binary_search_by_key(&key, |entry| entry.0);
        let place = match search(key).or_else(|place| search((name, kind, None)).or(Err(place))) {
            Ok(place) => place,
            // That name stands for many.
            Err(_) if name == NameId::OTHER || self.groups.len() >= MOST_GROUPS => return None,
            Err(place) => {
                self.index.insert(place, (key, self.groups.len() as u16));
                self.groups.push(OutlierGroup {
                    name,
                    kind,
                    footprint,
                    count: 0,
                    next_check: 1,
                    times: Vec::new(),
                    quartiles: Quartiles::default(),
                    longest: Culprit::default(),
                });
                place
            }
        };
        self.latest[worker] = self.index[place].1;
        self.groups.get_mut(usize::from(self.index[place].1))
    }

    /// A running job's snapshots come often, so they make do with the quartiles last found.
    pub fn report(
        &self,
        model: &Model,
        sources: &Sources,
        is_over: bool,
        graph: &mut GraphFigures,
    ) {
        let mut found = Vec::new();
        for group in &self.groups {
            let is_exact = group.count <= KEPT_TIMES as u64 && (is_over || group.count < 64);
            let quartiles = if is_exact { group.measure() } else { group.quartiles };
            if quartiles.outliers > 0 && group.longest.time as f32 > quartiles.limit {
                graph.outlier_tasks += quartiles.outliers;
                found.push((group, quartiles, is_exact));
            }
        }
        found.sort_by_key(|(group, quartiles, _)| {
            std::cmp::Reverse(group.longest.time.saturating_sub(quartiles.median as u64))
        });
        for (group, quartiles, is_exact) in found.into_iter().take(LISTED_GROUPS) {
            let task = group.longest;
            graph.outliers.push(OutlierFigures {
                name: model.name(group.name).clone(),
                kind: group.kind,
                count: quartiles.outliers,
                estimated: !is_exact,
                median_seconds: seconds(quartiles.median as u64),
                limit_seconds: seconds(quartiles.limit as u64),
                longest: OutlierTask {
                    job: task.job,
                    seconds: seconds(task.time),
                    start_seconds: seconds(task.start),
                    worker: model.workers()[task.worker].name.clone(),
                    iteration: (task.iteration >= 0).then_some(task.iteration),
                    tag: (task.tag != 0).then(|| format!("{:#x}", task.tag)),
                    source: sources.text(task.source),
                },
            });
        }
        let is_striking = |group: &&OutlierFigures| {
            let least = (STRIKING_FACTOR * group.median_seconds).max(graph.span_seconds / 100.0);
            group.longest.seconds >= least
        };
        graph.outlier_sentence = graph.outliers.iter().find(is_striking).map(sentence);
    }

    pub fn memory_bytes(&self) -> usize {
        let bytes =
            |group: &OutlierGroup| size_of::<OutlierGroup>() + size_of_val(group.times.as_slice());
        self.groups.iter().map(bytes).sum()
    }
}

fn sentence(group: &OutlierFigures) -> String {
    let task = &group.longest;
    let facts = [
        Some(format!("on {} at {}", task.worker, duration(task.start_seconds))),
        task.iteration.map(|iteration| format!("iteration {iteration}")),
        task.tag.as_ref().map(|tag| format!("tag {tag}")),
        task.source.as_ref().map(|source| format!("submitted at {source}")),
    ];
    format!(
        "One {} task took {}, against a median of {} ({}).",
        quoted(&group.name),
        duration(task.seconds),
        duration(group.median_seconds),
        facts.into_iter().flatten().collect::<Vec<_>>().join(", "),
    )
}

impl Outliers {
    pub fn to_base(&self) -> List<base::OutlierGroup> {
        let groups = self.groups.iter().map(|group| base::OutlierGroup {
            name: group.name.0,
            kind: word(group.kind),
            footprint: group.footprint,
            count: group.count,
            next_check: group.next_check,
            times: List::of(&group.times),
            quartiles: copy_fields!(group.quartiles, base::Quartiles { median, limit, outliers }),
            longest: copy_fields!(
                group.longest,
                base::LongestTask {
                    worker: group.longest.worker as u32,
                    job,
                    start,
                    time,
                    iteration,
                    tag,
                    source
                }
            ),
        });
        groups.collect()
    }

    pub fn from_base(saved: List<base::OutlierGroup>, valid: &Validator) -> base::Result<Outliers> {
        valid.counts(saved.iter().flat_map(|group| [group.count, group.quartiles.outliers]))?;
        let groups: Vec<_> = saved.convert(MOST_GROUPS, |saved| {
            let kept = saved.count.clamp(1, KEPT_TIMES as u64);
            ensure(saved.times.len() as u64 == kept, "its task times do not match their count")?;
            Ok(OutlierGroup {
                name: valid.name(saved.name)?,
                kind: valid.kind(&saved.kind)?,
                footprint: saved.footprint,
                count: saved.count,
                next_check: saved.next_check,
                times: saved.times.0,
                quartiles: copy_fields!(saved.quartiles, Quartiles { median, limit, outliers }),
                longest: copy_fields!(
                    saved.longest,
                    Culprit {
                        worker: valid.worker(saved.longest.worker)?,
                        job,
                        start,
                        time,
                        iteration,
                        tag,
                        source
                    }
                ),
            })
        })?;
        let mut index: Vec<_> = groups.iter().map(OutlierGroup::key).zip(0..).collect();
        index.sort_unstable();
        Ok(Outliers { groups, index, latest: vec![0; valid.workers()] })
    }
}
