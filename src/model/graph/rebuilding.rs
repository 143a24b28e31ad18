//! Copies the graph into a base, and rebuilds it from one.

use super::acquisitions::Acquisitions;
use super::chain::Chain;
use super::levels::Levels;
use super::node::COUNTED;
use super::nodes::Nodes;
use super::outliers::Outliers;
use super::sources::Sources;
use super::tags::Tags;
use super::{Graph, WorkerNotes};
use crate::base::{self, copy_fields, ensure};
use crate::model::Validator;

impl Graph {
    pub fn to_base(&self) -> base::Graph {
        let workers = self
            .workers
            .iter()
            .map(|notes| copy_fields!(notes, base::WorkerNotes { fetched, tag }));
        base::Graph {
            jobs: self.nodes.to_base(),
            tags: self.tags.to_base(),
            levels: (self.levels.deepest, self.levels.reached),
            chain: self.chain.to_base(),
            outliers: self.outliers.to_base(),
            sources: self.sources.to_base(),
            acquisitions: self.acquisitions.to_base(),
            workers: workers.collect(),
            progress: copy_fields!(
                self,
                base::GraphProgress {
                    work,
                    worker_time: Some(self.worker_time),
                    critical_path,
                    began,
                    counted_from,
                    counting,
                    awaited_link,
                    message_wait,
                    message_wait_until,
                    last_step,
                    has_gaps,
                    flushed_at: Some(self.flushed_at).filter(|&time| time > 0),
                    last_task: self.last_task.map(|(name, source)| (name.0, source))
                }
            ),
        }
    }

    pub fn from_base(saved: base::Graph, valid: &Validator) -> base::Result<Graph> {
        let progress = saved.progress;
        let chain = Chain::from_base(saved.chain, valid)?;
        let ended = chain.latest();
        ensure(progress.awaited_link <= ended, "it has waited for a task that has not ended")?;
        ensure(saved.workers.len() == valid.workers(), "its graph has other workers")?;
        valid.times(progress.began.into_iter().chain([progress.message_wait]))?;
        let nodes = Nodes::from_base(saved.jobs, ended, valid)?;
        let mut levels = Levels::default();
        (levels.deepest, levels.reached) = saved.levels;
        for node in nodes.all().filter(|node| node.has(COUNTED)) {
            levels.add(node.level);
        }
        let workers =
            saved.workers.iter().map(|notes| copy_fields!(notes, WorkerNotes { fetched, tag }));
        let last_task = progress.last_task.map(|(name, source)| Ok((valid.name(name)?, source)));
        Ok(copy_fields!(
            progress,
            Graph {
                nodes: nodes,
                tags: Tags::from_base(saved.tags, ended, valid)?,
                levels: levels,
                chain: chain,
                outliers: Outliers::from_base(saved.outliers, valid)?,
                sources: Sources::from_base(saved.sources)?,
                acquisitions: Acquisitions::from_base(saved.acquisitions, valid)?,
                workers: workers.collect(),
                work,
                worker_time: progress.worker_time.unwrap_or(progress.work),
                critical_path,
                began,
                counted_from,
                counting,
                awaited_link,
                message_wait,
                message_wait_until,
                last_step,
                has_gaps,
                flushed_at: progress.flushed_at.unwrap_or(0),
                last_task: last_task.transpose()?,
                ..Graph::default()
            }
        ))
    }
}
