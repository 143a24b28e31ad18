//! Why nothing has appeared.

use super::admission::{Reason, Refusals};
use crate::input::finding::Finder;

const MAX_NAMED_FILES: usize = 5;

/// What may be the matter with the job, which cannot be seen from here.
const ABOUT_THE_JOB: [&str; 3] = [
    "FxT may not have flushed its buffer yet: it writes no file until 64 MiB are full or the job \
     ends. Use `fxtail run` or `fxtail watch --pid` to see the job at once, or set \
     STARPU_TRACE_BUFFER_SIZE=1.",
    "Tracing may be off: start the job with STARPU_FXT_TRACE=1, and STARPU_FXT_PREFIX set to a \
     watched folder.",
    "The job's StarPU may be built without FxT, as Debian's packages are: `fxtail doctor PROGRAM` \
     tells.",
];

/// What is known comes first, then what is possible.
pub fn explain(finder: &Finder, refusals: &Refusals) -> Vec<String> {
    let mut hints = finder.problems();
    hints.extend(refusals.messages().take(MAX_NAMED_FILES).cloned());
    let count = |reason| refusals.files(reason).count();
    if let count @ 1.. = count(Reason::Old) {
        hints.push(format!(
            "Old traces are left alone ({count} here); name one to follow it: `fxtail watch FILE`."
        ));
    }
    if let count @ 1.. = count(Reason::OtherHost) {
        hints.push(format!("Other hosts' traces are left alone ({count} here), as configured."));
    }
    hints.extend(ABOUT_THE_JOB.map(String::from));
    hints
}
