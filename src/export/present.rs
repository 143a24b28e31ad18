//! Tells an exporter that starts in the middle of a run what exists, and what is under way.

use crate::model::{Change, Model, Sink};
use crate::starpu::Step;

/// Gives the changes that would have led to the model's present, all dated now.
///
/// The model does not keep the states that are stacked on a thread, so those are left out.
pub fn replay(model: &Model, sink: &mut dyn Sink) {
    let mut tell = |change| sink.apply(model, model.now(), change);
    for node in model.nodes() {
        tell(Change::NodeAdded { node });
    }
    for (&node, &bytes) in model.memory_used() {
        tell(Change::MemoryUsed { node, bytes });
    }
    for thread in 0..model.threads().len() {
        tell(Change::ThreadAdded { thread });
    }
    for worker in 0..model.workers().len() {
        tell(Change::WorkerAdded { worker });
        tell(Change::WorkerReady { worker });
    }
    for (index, thread) in model.threads().iter().enumerate() {
        if thread.ended {
            tell(Change::ThreadEnded { thread: index });
        } else if !thread.workers.is_empty() {
            let activity = thread.activity;
            tell(Change::ThreadActivity { thread: index, step: Step::Set, activity, job: None });
        }
    }
    for (index, worker) in model.workers().iter().enumerate() {
        for execution in model.running_on(worker) {
            let node = worker.node.into();
            let change = Change::TaskStarted { worker: index, execution, context: 0, node };
            sink.apply(model, execution.start, change);
        }
    }
    for transfer in model.open_transfers() {
        sink.apply(model, transfer.start, Change::TransferStarted(transfer));
    }
}
