//! Data that a full memory node evicts, and has to fetch again.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::rule::{Evidence, Finding, Judges, Rule};
use super::sums::MAX_EVICTING_NODES;
use super::sums::NodeTraffic;
use crate::base::{self, Pairs};
use crate::model::Validator;
use crate::model::vocabulary::IdleReason;
use crate::model::{Model, Transfer};
use crate::text::{bytes, percent};

const MAX_EVICTED_HANDLES: usize = 1 << 18;

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Evictions {
    nodes: Vec<NodeTraffic>,
    /// For each handle, the nodes that have evicted it since it was last written.
    #[serde(serialize_with = "crate::model::saving::sorted_map")]
    evicted: HashMap<u64, u64>,
}

impl Evictions {
    pub fn nodes(&self) -> &[NodeTraffic] {
        &self.nodes
    }

    pub fn memory_bytes(&self) -> usize {
        self.evicted.len() * 2 * size_of::<(u64, u64)>()
    }

    /// Forgets which handles were evicted, and returns how many they were.
    pub fn shed(&mut self) -> u64 {
        std::mem::take(&mut self.evicted).len() as u64
    }

    fn node(&mut self, node: u32) -> &mut NodeTraffic {
        self.nodes.resize(self.nodes.len().max(node as usize + 1), NodeTraffic::default());
        &mut self.nodes[node as usize]
    }

    #[inline(never)]
    pub fn evict(&mut self, model: &Model, node: u64, handle: u64) {
        let Some(node) = model.find_node(node).filter(|&node| node < MAX_EVICTING_NODES) else {
            return;
        };
        self.node(node).evictions += 1.0;
        // Starting afresh only undercounts, and only for a while.
        if self.evicted.len() >= MAX_EVICTED_HANDLES {
            self.evicted.clear();
        }
        *self.evicted.entry(handle).or_default() |= 1 << node;
    }

    /// The evicted copies are out of date, so fetching the data is no waste.
    #[inline(always)]
    pub fn forget(&mut self, handle: u64) {
        if !self.evicted.is_empty() {
            self.evicted.remove(&handle);
        }
    }

    #[inline(never)]
    pub fn transferred(&mut self, transfer: &Transfer) {
        if transfer.dst >= MAX_EVICTING_NODES {
            return;
        }
        let bit = 1 << transfer.dst;
        let mut again = false;
        if let Some(nodes) = self.evicted.get_mut(&transfer.handle) {
            again = *nodes & bit != 0;
            *nodes &= !bit;
        }
        let node = self.node(transfer.dst);
        node.inbound += transfer.bytes as f64;
        if again {
            node.fetched_again += transfer.bytes as f64;
        }
    }
}

const ADVICE: &str = "Give that node more memory (STARPU_LIMIT_CUDA_MEM, STARPU_LIMIT_CPU_MEM).";

pub(super) const MEMORY_PRESSURE: Rule = Rule::new("memory_pressure", Judges::Span, |evidence| {
    let finding = Finding::new(format!("Memory {}.", fullest_node(evidence)?), ADVICE);
    Some(finding.costing_up_to(1.0 - evidence.sums.share(evidence.sums.busy)))
});

/// Memory pressure that the workers wait for. Evictions alone cost nothing.
pub(super) const THRASHING: Rule = Rule::new("thrashing", Judges::Span, |evidence| {
    let share = evidence.sums.lost_to(IdleReason::Transfers);
    if share < evidence.thresholds().thrashing.0 {
        return None;
    }
    let message = format!(
        "{} lost {} of their time fetching input because memory {}.",
        evidence.sums.subject(),
        percent(share),
        fullest_node(evidence)?,
    );
    Some(Finding::new(message, ADVICE).costing(share))
})
.root_cause(&["memory_pressure", "transfers"]);

/// Describes the node that fetches the most data again, if that is too much.
fn fullest_node(evidence: &Evidence) -> Option<String> {
    let pressed = evidence.sums.nodes.iter().enumerate().filter(|(_, node)| {
        node.evictions >= 1.0
            && node.inbound > 0.0
            && node.fetched_again >= node.inbound * evidence.thresholds().memory_pressure.0
    });
    let (number, node) = pressed.max_by(|a, b| a.1.fetched_again.total_cmp(&b.1.fetched_again))?;
    Some(format!(
        "node {number} is full: it evicted {:.0} blocks, and {} of the {} that it received had been \
         there before, unchanged",
        node.evictions,
        percent(node.fetched_again / node.inbound),
        bytes(node.inbound as u64),
    ))
}

impl Evictions {
    pub fn to_base(&self) -> base::Evictions {
        base::Evictions {
            nodes: NodeTraffic::to_base(&self.nodes),
            evicted: Pairs::of(&self.evicted),
        }
    }

    pub fn from_base(saved: base::Evictions, valid: &Validator) -> base::Result<Evictions> {
        Ok(Evictions {
            nodes: NodeTraffic::from_base(saved.nodes, valid)?,
            evicted: saved.evicted.at_most(MAX_EVICTED_HANDLES)?,
        })
    }
}
