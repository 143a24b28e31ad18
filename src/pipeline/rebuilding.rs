//! Copies a pipeline into a base, and rebuilds it from one. Unlike the cache of `saving`, a base
//! outlives this build, and may come from another user.

use super::decoder::{Decoder, MAX_WAITING_RECORDS, Observers};
use super::warnings::Warnings;
use super::{FirstFlush, Options, Pipeline};
use crate::base::{self, Base, copy_fields, ensure};
use crate::fxt::{Framer, OwnedRecord};
use crate::model::diagnosis::Diagnoser;
use crate::model::timeline::Timeline;
use crate::model::{self, Model, Sink, Validator};
use crate::starpu::{HABITS, Layout};

impl<S: Sink> Pipeline<S> {
    /// For a pipeline that keeps its diagnoses, has no range and is not finished. Its sink is left out.
    pub fn to_base(&self) -> Base {
        let Decoder { layout, waiting, model, sinks: (observers, _), warnings } = &self.decoder;
        let (graph, forecast, evidence) = observers.diagnoser.to_base();
        let reading = base::Reading {
            events_offset: self.events_offset,
            first_flush: self
                .first_flush
                .map(|flush| copy_fields!(flush, base::FirstFlush { time, end_offset })),
            framer: self.framer.to_base(),
            layout: layout.to_base(),
            waiting: waiting.iter().map(OwnedRecord::to_base).collect(),
            warnings: warnings.to_base(),
        };
        let timeline = observers.timeline.as_ref().map(Timeline::to_base);
        Base {
            legend: model::legend(),
            reading,
            run: model.to_base(),
            graph,
            forecast,
            evidence,
            timeline,
        }
    }

    /// Feed it next the bytes from `offset` on, and call `Sink::join` on its sink.
    pub fn from_base(saved: Base, options: Options, sink: S) -> base::Result<Self> {
        let Base { legend, reading, run, graph, forecast, evidence, timeline } = saved;
        ensure(reading.events_offset <= reading.framer.offset, "an impossible offset")?;
        let mut layout = Layout::from_base(reading.layout)?;
        let mut valid = Validator::new(legend, Some(&run))?;
        valid.to_old_numbering = options.layout.and_then(|release| layout.force(release));
        let mut model = Model::from_base(run, options.limits, &valid)?;
        // A run cannot give these bytes back when it is over its share of memory.
        ensure(
            model.lasting_bytes() as u64 <= options.base_bytes / 2,
            "it would take more memory than is allowed",
        )?;
        options.configure(&mut model);
        let timeline = match timeline {
            _ if !options.timeline => None,
            Some(saved) => Some(Timeline::from_base(saved, &model, &valid)?),
            None => Some(Timeline::default()),
        };
        let cache_stamp = options.cache_stamp();
        let diagnoser =
            Diagnoser::from_base((graph, forecast, evidence), &model, options.thresholds, &valid)?;
        let observers = Observers { diagnoser, timeline, exports_only: options.exports_only };
        Ok(Pipeline {
            framer: Framer::from_base(reading.framer, HABITS)?,
            decoder: Decoder {
                layout,
                waiting: reading.waiting.convert(MAX_WAITING_RECORDS, OwnedRecord::from_base)?,
                model,
                sinks: (observers, sink),
                warnings: Warnings::from_base(reading.warnings)?,
            },
            events_offset: reading.events_offset,
            first_flush: reading
                .first_flush
                .map(|flush| copy_fields!(flush, FirstFlush { time, end_offset })),
            finished: false,
            memory_share: None,
            cache_stamp,
        })
    }
}
