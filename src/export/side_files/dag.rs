//! dag.dot: tasks, tags and messages, and what depends on what. StarVZ reads it line by line.

use super::{RankContext, escape};
use crate::export::buffer::Buffer;
use crate::export::style::color_of_name;
use crate::model::Model;
use crate::pipeline::merge::MergedRank;
use crate::pipeline::merge::Message;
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
    pub fn new() -> Dag {
        let mut dag =
            Dag { out: Buffer::default(), clusters: 0, worker_colors: Vec::new(), colored: [0; 2] };
        dag.out.put("digraph G {\n\tcolor=white\n\trankdir=LR;\n");
        dag.open_cluster();
        dag
    }

    fn open_cluster(&mut self) {
        self.out.put("subgraph cluster_").number(self.clusters).put(" {\n\tcolor=black;\n");
        self.clusters += 1;
    }

    pub fn finish(&mut self) {
        self.out.put("}\n}\n");
    }

    pub fn add_worker(&mut self, worker: usize, kind: WorkerKind) {
        let is_device = kind != WorkerKind::Cpu;
        let (scheme, shades) = if is_device { DEVICE_SHADES } else { CPU_SHADES };
        let count = &mut self.colored[usize::from(is_device)];
        self.worker_colors.truncate(worker);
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

    pub fn message(&mut self, message: &Message, [sender, receiver]: [&MergedRank; 2]) {
        let node = format!("\"mpi_{}_{}\"", message.send.tag as u64, message.number);
        if let Some(job) = message.send.job {
            self.out
                .put("\t \"task_")
                .put(&sender.prefix)
                .number(job)
                .put("\"->")
                .put(&node)
                .put("\n");
        }
        if let Some(job) = message.receive.job {
            self.out
                .put("\t ")
                .put(&node)
                .put("->\"task_")
                .put(&receiver.prefix)
                .number(job)
                .put("\"\n");
        }
    }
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
