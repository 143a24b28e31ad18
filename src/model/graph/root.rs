//! Follows what a blocked graph waits for, down to the thing that nothing in the graph can bring.

use foldhash::HashMap;

use super::Graph;
use super::node::{ACQUIRES, Node, RELEASES, Stage};
use crate::model::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Waiter {
    Job(u64),
    Tag(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Root {
    /// No job carries the tag, and the application has not notified it.
    Tag { tag: u64, awaited_by: u64 },
    /// Each waits for the next, and the last for the first.
    Cycle(Vec<Waiter>),
    /// The application has acquired data, and this job would release them.
    Data { job: u64, handle: Option<u64> },
    /// StarPU-MPI has acquired data for a request, and this job would release them.
    Message { job: u64 },
    /// A job that others depend on was never submitted.
    Unsubmitted { job: u64 },
}

impl Graph {
    /// `None` if the graph shows no reason why nothing runs. A hang is asked about again and again,
    /// and the search reads the whole graph, so its result is kept until the next record.
    pub fn root(&self, model: &Model) -> Option<Root> {
        let mut known = self.known_root.borrow_mut();
        if known.as_ref().is_none_or(|(events, _)| *events != model.events()) {
            *known = Some((model.events(), self.find_root(model)));
        }
        known.as_ref()?.1.clone()
    }

    fn find_root(&self, model: &Model) -> Option<Root> {
        let first = |wanted: &dyn Fn(&Node) -> bool| {
            self.nodes
                .needed()
                .filter(|node| wanted(node))
                .map(|node| node.job)
                .min()
                .map(Waiter::Job)
        };
        let mut waiter = first(&|node| node.stage == Stage::Pending)
            .or_else(|| first(&|node| self.awaits_message(model, node)))
            .or_else(|| {
                self.tags.first_waiting().filter(|_| !self.tags.has_forgotten).map(Waiter::Tag)
            })?;
        let mut path = Vec::new();
        let mut places = HashMap::default();
        loop {
            if let Some(place) = places.insert(waiter, path.len()) {
                return Some(Root::Cycle(path.split_off(place)));
            }
            path.push(waiter);
            match self.awaited_by(model, waiter) {
                Some(next) => waiter = next,
                None => return self.root_at(model, &path),
            }
        }
    }

    fn awaited_by(&self, model: &Model, waiter: Waiter) -> Option<Waiter> {
        match waiter {
            Waiter::Job(job) => {
                // A job that no record has introduced may have run while tracing was off.
                let is_known = |node: &Node| model.is_whole() || node.has(RELEASES);
                let is_awaited = |node: &&Node| {
                    node.stage == Stage::Pending
                        || (node.stage == Stage::Mentioned && !node.has(ACQUIRES) && is_known(node))
                };
                let before = self.nodes.before(self.nodes.get(job)?).filter(is_awaited).last();
                let has_open_tag = |&tag: &u64| {
                    self.tags.get(tag).is_some_and(|tag| self.tags.first_awaited(tag).is_some())
                };
                match before {
                    Some(node) => Some(Waiter::Job(node.job)),
                    None => self.tags.of_job(job).filter(has_open_tag).map(Waiter::Tag),
                }
            }
            Waiter::Tag(tag) => {
                let tag = self.tags.get(tag)?;
                match self.tags.first_awaited(tag) {
                    Some(awaited) => Some(Waiter::Tag(awaited)),
                    None => tag.carrier.map(Waiter::Job),
                }
            }
        }
    }

    /// What the last of a path stands for, given that it waits for nothing else in the graph.
    fn root_at(&self, model: &Model, path: &[Waiter]) -> Option<Root> {
        // What a partial graph lacks would look as if the program had never done it.
        let is_whole = !self.is_partial(model) && model.is_whole();
        match *path {
            [.., Waiter::Tag(awaited_by), Waiter::Tag(tag)] => {
                is_whole.then_some(Root::Tag { tag, awaited_by })
            }
            [.., Waiter::Job(job)] => {
                let node = self.nodes.get(job).filter(|node| node.stage == Stage::Mentioned)?;
                if self.awaits_message(model, node) {
                    Some(Root::Message { job })
                } else if node.has(RELEASES) {
                    Some(Root::Data { job, handle: self.acquisitions.handle_of(job) })
                } else {
                    is_whole.then_some(Root::Unsubmitted { job })
                }
            }
            _ => None,
        }
    }

    /// StarPU-MPI acquires with a callback, which numbers its first job before its second. The
    /// application's blocking `starpu_data_acquire` numbers them the other way round.
    fn awaits_message(&self, model: &Model, node: &Node) -> bool {
        model.rank().is_some()
            && node.stage == Stage::Mentioned
            && node.has(RELEASES)
            && self.nodes.before(node).any(|first| first.has(ACQUIRES) && first.job < node.job)
    }
}
