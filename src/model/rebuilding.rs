//! Copies the model into a base, and rebuilds it from one.
//!
//! Each part of the model has its own `to_base` and `from_base`, beside the code whose assumptions
//! they must uphold. Whatever can be derived is derived again, and a `Validator` checks the rest.

use super::record_cost::RecordCost;
use super::time_sheet::Surroundings;
use super::validator::Validator;
use super::{
    Limits, Model, TICK, anomaly, data, executions, mpi, names, pending, recording, totals,
};
use crate::base::{self};

impl Model {
    /// For a model that has neither ended nor been given a range.
    pub fn to_base(&self) -> base::Run {
        let (anomalies, unknown_codes) = self.anomalies.to_base();
        let Surroundings { flush, transfers_until } = &self.surroundings;
        base::Run {
            origin: self.origin,
            now: self.now,
            events: self.events,
            recording: self.recording.to_base(),
            names: self.names.to_base(),
            threads: self.threads().iter().map(|thread| thread.to_base()).collect(),
            workers: self.workers().iter().map(|worker| worker.to_base()).collect(),
            devices: self.gpus_to_base(),
            surroundings: Some((flush.start, flush.end, *transfers_until)),
            record_cost: Some(self.record_cost.to_base()),
            halts: (self.workers.halts, self.workers.halted_at),
            sleep: self.idle.to_base(&self.workers.kinds),
            queue: self.queue.to_base(),
            executed: self.executed.to_base(),
            data: self.data.to_base(),
            mpi: self.mpi.to_base(),
            recent: self.history.to_base(),
            anomalies,
            unknown_codes,
            has_lost_detail: self.shortage.has_lost_detail,
        }
    }

    /// What it holds beyond the limits stays.
    pub fn from_base(saved: base::Run, limits: Limits, valid: &Validator) -> base::Result<Model> {
        valid.counts([saved.events])?;
        valid.times([saved.halts.1])?;
        let mut model = Model {
            origin: saved.origin,
            now: saved.now,
            next_tick: (saved.now / TICK + 1) * TICK,
            events: saved.events,
            recording: recording::RecordingState::from_base(saved.recording, valid)?,
            names: names::Names::from_base(saved.names)?,
            queue: pending::PendingQueue::from_base(saved.queue, valid)?,
            executed: executions::Executed::from_base(saved.executed, valid)?,
            data: data::Data::from_base(saved.data, valid)?,
            mpi: mpi::Mpi::from_base(saved.mpi)?,
            history: totals::RecentTotals::from_base(saved.recent, valid)?,
            anomalies: anomaly::Anomalies::from_base(saved.anomalies, saved.unknown_codes)?,
            ..Model::new(limits)
        };
        model.shortage.has_lost_detail = saved.has_lost_detail;
        (model.workers.halts, model.workers.halted_at) = saved.halts;
        for thread in saved.threads.at_most(Limits::OFFLINE.threads)? {
            model.threads.add_from_base(thread)?;
        }
        for worker in saved.workers.at_most(Limits::OFFLINE.workers)? {
            model.add_worker_from_base(worker, valid)?;
        }
        model.threads.check_roles()?;
        model.gpus_from_base(saved.devices, valid)?;
        model.idle = super::idle::Idle::from_base(saved.sleep, &model, valid)?;

        // A base of 0.2.0 has neither of these, which then count from here on.
        let has_transfers = !model.open_transfers().is_empty();
        let (start, end, transfers_until) =
            saved.surroundings.unwrap_or((0, 0, if has_transfers { u64::MAX } else { 0 }));
        model.surroundings = Surroundings { flush: start..end, transfers_until };
        match saved.record_cost {
            Some(cost) => model.record_cost = RecordCost::from_base(cost, valid)?,
            None => model.settle_record_cost(),
        }
        Ok(model)
    }
}
