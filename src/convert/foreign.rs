//! Converts another program's trace, which reaches Paje, Perfetto and OTF2 as slices.

use anyhow::{Context, bail};
use tracing::warn;

use super::ConvertRequest;
use super::destination::cannot_write;
use super::files::{BATCH_BYTES, Files};
use super::interruption::Interruption;
use crate::export::OutputKind;
use crate::export::otf2::Otf2Writer;
use crate::export::paje::SlicePaje;
use crate::export::perfetto::PerfettoWriter;
use crate::input::foreign::ForeignTrace;
use crate::pipeline::slices::{InRange, Slices};
use crate::text::printable;

type Writers = (Option<SlicePaje>, (Option<PerfettoWriter>, Option<Otf2Writer>));

/// A file that is cut or damaged is converted as far as it goes, and then fails the command.
pub fn convert(
    request: &ConvertRequest,
    mut trace: ForeignTrace,
    interruption: Interruption,
) -> anyhow::Result<()> {
    let mut files = Files::create(request, trace.audience, interruption)?;
    let paje = request
        .wants(OutputKind::Paje)
        .then(|| SlicePaje::new(&request.comments, request.switches.basic_header));
    let perfetto = request.wants(OutputKind::Perfetto).then(|| PerfettoWriter::new(0));
    let writers: Writers = (paje, (perfetto, files.otf2_folder().map(Otf2Writer::new)));
    let mut slices = Slices::new(InRange::new(request.range, writers));
    trace
        .read(&mut slices, |writers| drain(request, &mut writers.sink, &mut files, BATCH_BYTES))?;
    drain(request, &mut slices.sink.sink, &mut files, 0)?;

    let name = trace.paths[0].to_string_lossy();
    for warning in trace.warnings(&slices) {
        warn!("{}", printable(&format!("{name}: {warning}")));
    }
    let errors = trace.errors().join("\n");
    if let Some(earlier) = files.earlier_result()
        && !errors.is_empty()
    {
        bail!("{errors}\n{} is kept as it is", earlier.display());
    }
    request.warn_if_range_is_after(slices.latest());
    if let (_, (_, Some(otf2))) = slices.sink.sink {
        files.complete_otf2(Vec::new(), otf2)?;
    }
    files.commit()?;
    if !errors.is_empty() {
        bail!("{errors}\nThe outputs hold all that could be read.");
    }
    Ok(())
}

fn drain(
    request: &ConvertRequest,
    (paje, (perfetto, otf2)): &mut Writers,
    files: &mut Files,
    at_least: usize,
) -> anyhow::Result<()> {
    files.interruption.check()?;
    if let Some(paje) = paje {
        files.write_from(OutputKind::Paje, paje.output(), at_least)?;
    }
    if let Some(perfetto) = perfetto {
        files.write_from(OutputKind::Perfetto, perfetto.output(), at_least)?;
    }
    let written = otf2.as_ref().map_or(Ok(()), Otf2Writer::check);
    written.with_context(cannot_write(&request.path_of(OutputKind::Otf2)))
}
