//! dag.dot: tasks, tags and messages, and what depends on what. StarVZ reads it line by line.

use super::tasks::Recursion;
use super::{RankContext, escape};
use crate::export::buffer::Buffer;
use crate::export::style::color_of_name;
use crate::model::Model;
use crate::pipeline::merge::{MergedRank, Message};
use crate::starpu::{TaskFact, WorkerKind};

/// Shades of Graphviz's colour schemes, given to workers in turn.
const CPU_SHADES: (&str, &[u8]) = ("greens9", &[7, 6, 5, 4, 9, 3, 2, 1]);
const DEVICE_SHADES: (&str, &[u8]) = ("ylorrd9", &[9, 6, 3, 1, 8, 7, 4, 2, 1]);

pub(super) struct Dag {
    pub out: Buffer,
    clusters: u64,
    worker_colors: Vec<String>,
    /// How many CPU workers, and how many others, all ranks have had so far.
    colored: [usize; 2],
}

impl Dag {
    pub fn new(place: &MergedRank) -> Dag {
        let earlier = place.earlier;
        let mut dag = Dag {
            out: Buffer::default(),
            clusters: earlier.waits_for_all,
            worker_colors: Vec::new(),
            colored: [earlier.cpu_workers, earlier.other_workers],
        };
        if place.position == 0 {
            dag.out.put("digraph G {\n\tcolor=white\n\trankdir=LR;\n");
            dag.open_cluster();
        } else {
            // The previous rank's last cluster goes on.
            dag.clusters += 1;
        }
        dag
    }

    fn open_cluster(&mut self) {
        self.out.put("subgraph cluster_").number(self.clusters).put(" {\n\tcolor=black;\n");
        self.clusters += 1;
    }

    /// A box in each worker's colour, which `-show-workers` asks for.
    pub fn write_legend(&mut self, context: &RankContext, model: &Model) {
        self.out
            .put("subgraph \"cluster_")
            .piece(&context.prefix)
            .put("workers\" {\n\tcolor=green;\n");
        for (worker, color) in model.workers().iter().zip(&self.worker_colors) {
            self.out.put("\t \"worker_").piece(&context.prefix).put(format!(
                "{}_{}\" [ shape=box, style=filled, fillcolor=\"{color}\", fontcolor=\"black\"]\n",
                worker.id,
                worker.kind.title()
            ));
        }
        self.out.put("}\n");
    }

    /// Opens the clusters of an iteration and its subiteration, and gives their number.
    pub fn open_iteration(&mut self, iterations: [i64; 2]) -> usize {
        let depth = iterations.iter().take_while(|&&level| level >= 0).count();
        for end in 1..=depth {
            self.out.put("subgraph cluster_iterations_");
            self.out.list(iterations[..end].iter().copied(), "_sub_", Buffer::signed).put(" {\n");
        }
        depth
    }

    pub fn close_clusters(&mut self, depth: usize) {
        self.out.put("}\n".repeat(depth));
    }

    pub fn add_worker(&mut self, kind: WorkerKind) {
        let is_device = kind != WorkerKind::Cpu;
        let (scheme, shades) = if is_device { DEVICE_SHADES } else { CPU_SHADES };
        let count = &mut self.colored[usize::from(is_device)];
        self.worker_colors.push(format!("/{scheme}/{}", shades[*count % shades.len()]));
        *count += 1;
    }

    /// Starts a line with a task's node.
    #[inline(always)]
    fn start(&mut self, context: &RankContext, job: u64) -> &mut Buffer {
        task_node(self.out.put("\t "), context, job)
    }

    pub fn task(
        &mut self,
        context: &RankContext,
        job: u64,
        name: &[u8],
        color: u32,
        worker: Option<usize>,
    ) {
        escape::dot(self.start(context, job).put(" [ style=filled, label=\""), name).put("\"");
        let own = Some(color).filter(|&color| color != 0);
        self.fill(
            own.or_else(|| context.switches.color_by_name.then(|| rgb_of(name))),
            worker,
            "#aaaaaa",
        );
    }

    fn fill(&mut self, rgb: Option<u32>, worker: Option<usize>, otherwise: &str) {
        self.out.put(", fillcolor=\"");
        match rgb {
            Some(rgb) => self.out.put("#").hex((rgb & 0xff_ffff).into(), 6),
            None => self.out.put(worker.map_or(otherwise, |worker| &self.worker_colors[worker])),
        };
        let is_light = rgb.is_some_and(|rgb| {
            rgb.to_le_bytes()[..3].iter().map(|&part| u32::from(part)).sum::<u32>() >= 512
        });
        self.out.put(if is_light {
            "\", fontcolor=\"black\"]\n"
        } else {
            "\", fontcolor=\"white\"]\n"
        });
    }

    pub fn line(&mut self, context: &RankContext, job: u64, file: &[u8], line: i32) {
        escape::dot(self.start(context, job).put(" [ href=\""), file)
            .put("#")
            .signed(line)
            .put("\" ]\n");
    }

    pub fn dependency(&mut self, context: &RankContext, before: u64, after: u64, label: &[u8]) {
        task_node(self.start(context, before).put("->"), context, after);
        self.end_edge(context, label);
    }

    pub fn end_dependency(&mut self, context: &RankContext, before: u64, after: u64) {
        self.start(context, after).put(" [ end_dep=\"").number(before).put("\"]\n");
    }

    pub fn recursion(&mut self, context: &RankContext, job: u64, recursion: Recursion) {
        let out = self.start(context, job).put(" [ recursive_task=\"");
        out.number(recursion.is_recursive.into()).put("\" ");
        if recursion.parent != 0 {
            out.put(", recursive_task_parent=\"").number(recursion.parent).put("\"");
        }
        out.put("]\n");
    }

    fn end_edge(&mut self, context: &RankContext, label: &[u8]) {
        if context.switches.label_deps {
            escape::dot(self.out.put(" [label=\""), label).put("\"]");
        }
        self.out.put("\n");
    }

    pub fn tag_fact(&mut self, context: &RankContext, model: &Model, fact: TaskFact) {
        match fact {
            TaskFact::Tag { tag, job } => {
                let out = tag_node(self.out.put("\t "), context, tag).put("->");
                tag_node(task_node(out, context, job).put("->"), context, tag)
                    .put(" [style=dashed]");
                self.end_edge(context, b"tag");
            }
            TaskFact::TagDependency { before, after } => {
                tag_node(tag_node(self.out.put("\t "), context, before).put("->"), context, after);
                self.end_edge(context, b"tag");
            }
            TaskFact::TagDone { tag, thread, name } => {
                tag_node(self.out.put("\t "), context, tag).put(" [ style=filled");
                let rgb = context
                    .switches
                    .color_by_name
                    .then(|| rgb_of(name.map_or(b"unknown", |name| name.bytes())));
                self.fill(rgb, model.worker_of_thread(thread), "white");
            }
            TaskFact::WaitedForAll => {
                self.out.put("}\n");
                self.open_cluster();
            }
            _ => {}
        }
    }
}

pub(super) fn write_message(out: &mut Buffer, message: &Message, ends: [&MergedRank; 2]) {
    let [sender, receiver] = ends;
    let node = format!("\"mpi_{}_{}\"", message.send.tag as u64, message.number);
    if let Some(job) = message.send.job {
        out.put("\t \"task_").put(&sender.prefix).number(job).put("\"->").put(&node).put("\n");
    }
    if let Some(job) = message.receive.job {
        out.put("\t ").put(&node).put("->\"task_").put(&receiver.prefix).number(job).put("\"\n");
    }
}

/// Closes the last cluster and the graph.
pub(super) fn write_end(out: &mut Buffer) {
    out.put("}\n}\n");
}

#[inline(always)]
fn task_node<'a>(out: &'a mut Buffer, context: &RankContext, job: u64) -> &'a mut Buffer {
    out.put("\"task_").piece(&context.prefix).number(job).put("\"")
}

fn tag_node<'a>(out: &'a mut Buffer, context: &RankContext, tag: u64) -> &'a mut Buffer {
    out.put("\"tag_").piece(&context.prefix).hex(tag, 1).put("\"")
}

fn rgb_of(name: &[u8]) -> u32 {
    color_of_name(name).into_iter().fold(0, |rgb, channel| rgb << 8 | (channel / 4))
}
