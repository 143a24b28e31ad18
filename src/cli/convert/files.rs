//! The files of one conversion. None replaces an earlier one before all are whole.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::Request;
use super::destination::{self, Staged};
use super::interruption::Interruption;
use super::writer::Writer;
use crate::export::OutputKind;
use crate::export::buffer::Buffer;
use crate::export::side_files::{DataTrace, SideFiles};
use crate::text::printable;

/// Less than this is not worth a write.
const BATCH_BYTES: usize = 128 << 10;
/// The same for each of the many files of the data trace.
const SMALL_BATCH_BYTES: usize = 16 << 10;

pub struct Files {
    /// In the order of the writer's streams.
    outputs: Vec<OutputKind>,
    writer: Writer,
    staged: Vec<Staged>,
    /// In the order of `DataTrace::files`. They are staged beside their folder, which may not exist yet.
    data_trace: Vec<Staged>,
    folder: PathBuf,
    mode: u32,
    interruption: Interruption,
}

impl Files {
    pub fn create(request: &Request, interruption: Interruption) -> anyhow::Result<Files> {
        interruption.catch()?;
        fs::create_dir_all(&request.folder)
            .with_context(|| format!("cannot make the folder {}", request.folder.display()))?;
        let inputs: Vec<_> =
            request.inputs.iter().filter_map(|input| fs::metadata(input).ok()).collect();
        // Whoever may not read a trace may not read what is made of it.
        let mode = 0o600 | inputs.iter().fold(0o066, |mode, input| mode & input.mode());
        let outputs: Vec<_> = request
            .outputs
            .iter()
            .copied()
            .filter(|&output| output != OutputKind::DataTrace)
            .collect();
        let (mut streams, mut staged) = (Vec::new(), Vec::new());
        for &output in &outputs {
            let path = request.folder.join(if output == OutputKind::Paje {
                &request.paje
            } else {
                Path::new(output.file_name())
            });
            let is_input = |file: fs::Metadata| {
                inputs.iter().any(|input| (input.dev(), input.ino()) == (file.dev(), file.ino()))
            };
            if fs::metadata(&path).is_ok_and(|file| file.is_file() && is_input(file)) {
                bail!("{}: this output is also an input", path.display());
            }
            if streams.iter().any(|(other, _)| *other == path) {
                bail!("{}: the Paje file cannot have the name of another output", path.display());
            }
            let (stream, file) = destination::open(&path, mode)
                .with_context(|| format!("cannot write {}", path.display()))?;
            streams.push((path, stream));
            staged.extend(file);
        }
        let (writer, folder) = (Writer::start(streams)?, request.folder.clone());
        let mut files =
            Files { outputs, writer, staged, data_trace: Vec::new(), folder, mode, interruption };
        if request.comment {
            files.write(OutputKind::Paje, &mut comment(request))?;
        }
        Ok(files)
    }

    /// A file that this conversion would replace.
    pub fn earlier_result(&self) -> Option<&Path> {
        self.staged.iter().map(|file| file.target.as_path()).find(|target| target.exists())
    }

    pub fn write(&mut self, output: OutputKind, text: &mut Buffer) -> anyhow::Result<()> {
        let stream = self.outputs.iter().position(|&wanted| wanted == output);
        stream.map_or(Ok(()), |stream| self.writer.write(stream, text))
    }

    /// Writes the buffers that have filled.
    pub fn drain(
        &mut self,
        paje: Option<&mut Buffer>,
        side_files: Option<&mut SideFiles>,
    ) -> anyhow::Result<()> {
        if self.interruption.has_come() {
            bail!("interrupted; no file was changed");
        }
        if let Some(text) = paje.filter(|text| text.len() >= BATCH_BYTES) {
            self.write(OutputKind::Paje, text)?;
        }
        let Some(side_files) = side_files else { return Ok(()) };
        self.write_side_files(side_files, BATCH_BYTES)?;
        side_files
            .data_trace
            .as_mut()
            .map_or(Ok(()), |trace| self.write_data_trace(trace, SMALL_BATCH_BYTES))
    }

    fn write_side_files(
        &mut self,
        side_files: &mut SideFiles,
        at_least: usize,
    ) -> anyhow::Result<()> {
        for (stream, &output) in self.outputs.iter().enumerate() {
            if let Some(text) = side_files.output(output).filter(|text| text.len() >= at_least) {
                self.writer.write(stream, text)?;
            }
        }
        Ok(())
    }

    fn write_data_trace(&mut self, trace: &mut DataTrace, at_least: usize) -> anyhow::Result<()> {
        let folder = self.folder.join(OutputKind::DataTrace.file_name());
        for (index, (name, text)) in trace.files.iter_mut().enumerate() {
            let failed = || format!("cannot write {}", folder.join(&*name).display());
            if index == self.data_trace.len() {
                let (_, mut file) =
                    Staged::create(folder.clone(), self.mode).with_context(failed)?;
                file.target.push(&*name);
                self.data_trace.push(file);
            }
            if text.len() >= at_least {
                self.data_trace[index].append(text.bytes()).with_context(failed)?;
                text.clear();
            }
        }
        Ok(())
    }

    /// Writes the rest, and puts all files in place.
    pub fn commit(mut self, side_files: &mut SideFiles) -> anyhow::Result<()> {
        self.write_side_files(side_files, 0)?;
        self.writer.finish()?;
        if let Some(trace) = &mut side_files.data_trace {
            trace.finish();
            self.write_data_trace(trace, 0)?;
            let folder = self.folder.join(OutputKind::DataTrace.file_name());
            fs::create_dir_all(&folder)
                .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        }
        for file in self.staged.into_iter().chain(self.data_trace) {
            let target = file.target.clone();
            file.put_in_place().with_context(|| format!("cannot write {}", target.display()))?;
        }
        Ok(())
    }
}

fn comment(request: &Request) -> Buffer {
    let mut text = Buffer::default();
    text.put(concat!("# fxtail ", env!("CARGO_PKG_VERSION"), "\n"));
    for input in &request.inputs {
        text.put("# input: ").put(&*printable(&input.to_string_lossy())).put("\n");
    }
    text
}
