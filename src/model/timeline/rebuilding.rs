//! Copies a timeline into a base and a view into a result's file, and rebuilds each from there.

use std::sync::Arc;

use super::marks::MarkLog;
use super::names::{MAX_NAMES, NameNumbers, longest_from_base, longest_to_base};
use super::samples::{Samples, SamplesView};
use super::span::Page;
use super::track::Track;
use super::{MAX_LINKS, Timeline, TimelineView};
use crate::base::{self, List, copy_fields, ensure, member, version_1, word};
use crate::model::graph::ChainStep;
use crate::model::{Limits, Model, Validator, legend};

/// More pages, and more steps of the chain, than a view has.
const MAX_PARTS: usize = 4096;

impl Timeline {
    pub fn to_base(&self) -> base::Timeline {
        copy_fields!(
            self,
            base::Timeline {
                tasks: self.tasks.to_base(),
                transfers: self.transfers.to_base(),
                links: List::of(&self.links),
                transfers_without_lane,
                names: self.names.to_base(),
                longest: longest_to_base(&self.names.longest),
                names_over_limit: self.names.over_limit,
                samples: self.samples.to_base(),
                marks: self.marks.to_base(),
                resumed_at,
                in_damage
            }
        )
    }

    pub fn from_base(
        mut saved: base::Timeline,
        model: &Model,
        valid: &Validator,
    ) -> base::Result<Timeline> {
        valid.counts([saved.transfers_without_lane])?;
        valid.times([saved.resumed_at])?;
        Ok(copy_fields!(
            saved,
            Timeline {
                names: NameNumbers::from_base(&mut saved, model, valid)?,
                tasks: Track::from_base(saved.tasks, valid.workers(), valid)?,
                transfers: Track::from_base(saved.transfers, saved.links.len(), valid)?,
                links: saved.links.at_most(MAX_LINKS)?,
                transfers_without_lane,
                samples: Samples::from_base(saved.samples, valid)?,
                marks: MarkLog::from_base(saved.marks, valid)?,
                resumed_at,
                in_damage,
                close_up: None
            }
        ))
    }
}

impl TimelineView {
    pub fn to_base(&self) -> base::ShownTimeline {
        let pages = |pages: &[Arc<Page>]| pages.iter().map(|page| page.to_base()).collect();
        let chain = self.chain.iter().map(|step| {
            copy_fields!(
                step,
                base::ShownStep {
                    start_seconds,
                    end_seconds,
                    worker,
                    wait_seconds,
                    name: step.name.to_string(),
                    waited_for: word(step.waited_for)
                }
            )
        });
        base::ShownTimeline {
            until: self.until,
            settled: self.settled,
            workers: self.workers.iter().map(|(id, name)| (*id, name.to_string())).collect(),
            links: List::of(&self.links),
            names: self.names.iter().map(|name| name.to_string()).collect(),
            chain: chain.collect(),
            kinds: self.kinds.iter().map(word).collect(),
            tasks: pages(&self.tasks),
            running: self.running.to_base(),
            transfers: pages(&self.transfers),
            longest: longest_to_base(&self.longest),
            samples: self.samples.to_base(),
            marks: self.marks.to_base(),
            legend: Some(legend()).filter(|ours| *ours != version_1::legend()),
        }
    }

    pub fn from_base(saved: base::ShownTimeline) -> base::Result<TimelineView> {
        let valid = &Validator::new(saved.legend.unwrap_or_else(version_1::legend), None)?;
        let mut texts = saved
            .names
            .iter()
            .chain(saved.workers.iter().map(|worker| &worker.1))
            .chain(saved.chain.iter().map(|step| &step.name));
        ensure(texts.all(|text| text.len() <= base::MAX_TEXT_BYTES), "a text is too long")?;
        let chain = saved.chain.convert(MAX_PARTS, |step| {
            Ok(copy_fields!(
                step,
                ChainStep {
                    start_seconds,
                    end_seconds,
                    worker,
                    wait_seconds,
                    name: step.name.into(),
                    waited_for: member(&step.waited_for)?
                }
            ))
        })?;
        let most_workers = Limits::OFFLINE.workers;
        Ok(TimelineView {
            until: saved.until,
            settled: saved.settled,
            workers: saved.workers.convert(most_workers, |(id, name)| Ok((id, name.into())))?,
            links: saved.links.at_most(MAX_LINKS)?.into(),
            names: Arc::new(saved.names.convert(MAX_NAMES, |name| Ok(name.into()))?),
            chain,
            reader: None,
            stored: None,
            kinds: saved.kinds.convert(most_workers, |kind| valid.kind(&kind))?,
            tasks: saved.tasks.convert(MAX_PARTS, Page::from_base)?,
            running: Page::from_base(saved.running)?,
            transfers: saved.transfers.convert(MAX_PARTS, Page::from_base)?,
            longest: longest_from_base(saved.longest, valid)?,
            samples: SamplesView::from_base(saved.samples, valid)?,
            marks: MarkLog::from_base(saved.marks, valid)?,
        })
    }
}
