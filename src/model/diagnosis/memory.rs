//! Data that a full memory node evicts, and has to fetch again.

use foldhash::HashMap;

use super::sums::Sums;
use super::{Diagnosis, Thresholds};
use crate::model::vocabulary::IdleReason;
use crate::model::{Model, Transfer};
use crate::text::{bytes, percent};

/// Evictions from nodes with higher numbers are not followed: each has a bit.
const MAX_NODES: u32 = u64::BITS;
const MAX_EVICTED_HANDLES: usize = 1 << 18;

#[derive(Clone, Copy, Default)]
pub(super) struct NodeTraffic {
    pub evictions: f64,
    /// Bytes.
    pub inbound: f64,
    pub fetched_again: f64,
}

#[derive(Default)]
pub(super) struct Evictions {
    nodes: Vec<NodeTraffic>,
    /// For each handle, the nodes that have evicted it since it was last written.
    evicted: HashMap<u64, u64>,
}

impl Evictions {
    pub fn nodes(&self) -> &[NodeTraffic] {
        &self.nodes
    }

    fn node(&mut self, node: u32) -> &mut NodeTraffic {
        self.nodes.resize(self.nodes.len().max(node as usize + 1), NodeTraffic::default());
        &mut self.nodes[node as usize]
    }

    #[inline(never)]
    pub fn evict(&mut self, model: &Model, node: u64, handle: u64) {
        let Some(node) = model.find_node(node).filter(|&node| node < MAX_NODES) else { return };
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
        if transfer.dst >= MAX_NODES {
            return;
        }
        let bit = 1 << transfer.dst;
        let nodes = self.evicted.get_mut(&transfer.handle);
        let again = nodes.is_some_and(|nodes| std::mem::replace(nodes, *nodes & !bit) & bit != 0);
        let node = self.node(transfer.dst);
        node.inbound += transfer.bytes as f64;
        if again {
            node.fetched_again += transfer.bytes as f64;
        }
    }
}

/// Memory pressure, and thrashing too if the workers wait for it. Evictions alone cost nothing.
pub(super) fn judge(sums: &Sums, thresholds: &Thresholds) -> Vec<Diagnosis> {
    let pressed = sums.nodes.iter().enumerate().filter(|(_, node)| {
        node.evictions >= 1.0
            && node.inbound > 0.0
            && node.fetched_again >= node.inbound * thresholds.memory_pressure.0
    });
    let worst = pressed.max_by(|a, b| a.1.fetched_again.total_cmp(&b.1.fetched_again));
    let Some((number, node)) = worst else { return Vec::new() };
    let evidence = format!(
        "node {number} is full: it evicted {:.0} blocks, and {} of the {} that it received had been \
         there before, unchanged",
        node.evictions,
        percent(node.fetched_again / node.inbound),
        bytes(node.inbound as u64),
    );
    let advice = "Give the node more memory (STARPU_LIMIT_CUDA_MEM, STARPU_LIMIT_CPU_MEM), order \
                  tasks so that they reuse data (STARPU_SCHED=dmdar), and call starpu_data_wont_use \
                  on what is done with.";
    let diagnosis =
        |name, share, message| Diagnosis { name, critical: false, share, message, advice };
    let mut found = vec![diagnosis("memory_pressure", None, format!("Memory {evidence}."))];
    let fetching = sums.lost_to(IdleReason::Transfers);
    if fetching >= thresholds.thrashing.0 {
        let lost = format!("{} lost {} of their time", sums.subject(), percent(fetching));
        let message = format!("{lost} fetching input because memory {evidence}.");
        found.push(diagnosis("thrashing", Some(fetching), message));
    }
    found
}
