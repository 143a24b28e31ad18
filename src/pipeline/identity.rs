//! Whether a trace is StarPU's, and one that can be read.

use super::Pipeline;
use crate::fxt::DamageKind;
use crate::model::Sink;
use crate::model::anomaly::Anomaly;

/// StarPU introduces a memory node or a worker long before this many records.
const RECORDS_TO_IDENTIFY: u64 = 1000;
/// FxT itself starts every trace with about a dozen.
const PROLOGUE_RECORDS: u64 = 20;
/// A program that wants the thread word filled asks for it within this many bytes.
const PROLOGUE_BYTES: u64 = 4096;

/// What the records have shown the trace to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    Undecided,
    Starpu,
    /// StarPU's records without their beginning: what a shutdown after Ctrl-C leaves.
    Stub,
    /// It is not read, and `Pipeline::refusal` says why.
    Foreign,
}

/// Why a trace is not read. The caller adds the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("an FxT trace of a program other than StarPU")]
    OtherProgram,
    #[error("a trace of StarPU 1.0 or older, which fxtail does not read; it reads 1.1 to 1.5")]
    TooOld,
}

impl<S: Sink> Pipeline<S> {
    /// Why the identity is `Identity::Foreign`, if it is.
    pub fn refusal(&self) -> Option<Refusal> {
        let is_too_old = self.decoder.layout.is_too_old();
        let refusal = if is_too_old { Refusal::TooOld } else { Refusal::OtherProgram };
        (self.identity() == Identity::Foreign).then_some(refusal)
    }

    pub fn identity(&self) -> Identity {
        let model = self.model();
        let anomalies = model.anomalies();
        let strange =
            anomalies.get(Anomaly::UnknownRecords) + anomalies.get(Anomaly::MalformedRecords);
        let introduced = !model.workers().is_empty() || !self.decoder.waiting.is_empty();
        // Other programs may have FxT fill the thread word, and to StarPU's framer that is damage.
        let first_damage = self.decoder.warnings.first_damage.or(self.framer.open_damage());
        let fills_thread_word = !introduced
            && !model.has_nodes()
            && first_damage.is_some_and(|damage| {
                damage.kind == DamageKind::UnusualThread
                    && damage.offset.saturating_sub(self.events_offset) <= PROLOGUE_BYTES
            });
        if self.decoder.layout.is_too_old() || fills_thread_word {
            Identity::Foreign
        } else if model.has_setup() && (introduced || (model.has_nodes() && strange == 0)) {
            Identity::Starpu
        } else if !model.has_setup() && model.events() > 2 && strange <= model.events() / 2 {
            Identity::Stub
        } else if strange >= RECORDS_TO_IDENTIFY
            || (self.finished && (strange > 0 || model.events() > PROLOGUE_RECORDS))
        {
            Identity::Foreign
        } else {
            Identity::Undecided
        }
    }
}
