//! The files of one conversion. None replaces an earlier one before all are whole.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};

use super::ConvertRequest;
use super::destination::cannot_write;
use super::destination::{self, Staged};
use super::folders::StagedFolder;
use super::interruption::Interruption;
use super::tables::TableWriter;
use super::writer::Writer;
use crate::export::OutputKind;
use crate::export::buffer::Buffer;
use crate::export::otf2::{self, Otf2Part, Otf2Writer};
use crate::export::paje::PajeDefinitions;
use crate::export::side_files::DataTraceFiles;
use crate::os::audience::Audience;
use crate::os::safe_path::is_same_file;

/// Less than this is not worth a write.
pub const BATCH_BYTES: usize = 128 << 10;

/// What a piece of text is for.
#[derive(Clone)]
pub enum OutputTarget {
    File(OutputKind),
    /// Lines of a rank's Paje text, with definitions that an earlier rank may have made.
    PajeWithDefinitions,
    /// The data trace of the tasks of this name.
    DataTrace(Arc<str>),
}

pub struct Files {
    /// The outputs that are single files, in the order of the writer's destinations.
    kinds: Vec<OutputKind>,
    writer: Writer,
    staged: Vec<Staged>,
    definitions: PajeDefinitions,
    data_trace: Option<(StagedFolder, DataTraceFiles)>,
    otf2: Option<StagedFolder>,
    pub tables: Option<TableWriter>,
    /// Whoever may not read an input may not read what is made of it.
    audience: Audience,
    pub interruption: Interruption,
}

impl Files {
    pub fn create(
        request: &ConvertRequest,
        audience: Audience,
        interruption: Interruption,
    ) -> anyhow::Result<Files> {
        interruption.catch()?;
        fs::create_dir_all(&request.folder)
            .with_context(|| format!("cannot make the folder {}", request.folder.display()))?;
        let kinds: Vec<_> = request.outputs.iter().copied().filter(|it| !it.is_folder()).collect();
        let mut destinations = Vec::new();
        let mut staged = Vec::new();
        for &kind in &kinds {
            let path = request.path_of(kind);
            if is_input(&path, request) {
                bail!("{}: this output is also an input", path.display());
            }
            if request.outputs.iter().any(|&other| other != kind && request.path_of(other) == path)
            {
                bail!("{}: the Paje file cannot have the name of another output", path.display());
            }
            let (destination, file) = destination::open(&path).with_context(cannot_write(&path))?;
            destinations.push((path, destination));
            staged.extend(file);
        }
        let stage = |kind| {
            let path = request.path_of(kind);
            let folder = request.wants(kind).then(|| StagedFolder::create(path.clone()));
            folder.transpose().with_context(cannot_write(&path))
        };
        let otf2 = stage(OutputKind::Otf2)?;
        if let Some(folder) = &otf2 {
            if otf2::ENTRIES.iter().any(|entry| is_input(&folder.target.join(entry), request)) {
                bail!("{}: this output is also an input", folder.target.display());
            }
            otf2::prepare(folder.path()).with_context(cannot_write(&folder.target))?;
        }
        let formats: Vec<_> = request.outputs.iter().filter_map(|it| it.table_format()).collect();
        let tables = match request.outputs.iter().find(|it| it.table_format().is_some()) {
            Some(&kind) => stage(kind)?.map(|folder| TableWriter::start(folder, &formats)),
            None => None,
        };
        Ok(Files {
            tables: tables.transpose()?,
            kinds,
            writer: Writer::start(destinations)?,
            staged,
            definitions: PajeDefinitions::default(),
            data_trace: stage(OutputKind::DataTrace)?.map(|folder| (folder, Default::default())),
            otf2,
            audience,
            interruption,
        })
    }

    /// Something that this conversion would replace.
    pub fn earlier_result(&self) -> Option<PathBuf> {
        let files = self.staged.iter().map(|file| &file.target);
        let folders = self.otf2.iter().map(|folder| &folder.target);
        let tables = self.tables.iter().map(TableWriter::target);
        files.chain(folders).chain(tables).find(|target| target.exists()).cloned()
    }

    pub fn narrow_to(&mut self, audience: Audience) {
        self.audience = self.audience.and(audience);
    }

    /// Where the OTF2 archive is put together, if one is wanted.
    pub fn otf2_folder(&self) -> Option<&Path> {
        self.otf2.as_ref().map(StagedFolder::path)
    }

    /// `last` is the writer of the last part.
    pub fn complete_otf2(&self, mut parts: Vec<Otf2Part>, last: Otf2Writer) -> anyhow::Result<()> {
        let Some(folder) = &self.otf2 else { return Ok(()) };
        parts.push(last.finish().with_context(cannot_write(&folder.target))?);
        otf2::write_archive(folder.path(), parts).with_context(cannot_write(&folder.target))
    }

    /// Empties the buffer.
    pub fn write(&mut self, target: &OutputTarget, text: &mut Buffer) -> anyhow::Result<()> {
        self.interruption.check()?;
        let kind = match target {
            OutputTarget::File(kind) => *kind,
            OutputTarget::PajeWithDefinitions => {
                self.definitions.remove_repeats(text);
                OutputKind::Paje
            }
            OutputTarget::DataTrace(task_name) => {
                if let Some((folder, names)) = &mut self.data_trace {
                    folder.append(names.name_for(task_name), text.bytes())?;
                }
                OutputKind::DataTrace
            }
        };
        match self.kinds.iter().position(|&wanted| wanted == kind) {
            Some(destination) => self.writer.write(destination, text)?,
            None => text.clear(),
        }
        Ok(())
    }

    /// Empties the buffer if it has this many bytes.
    pub fn write_from(
        &mut self,
        kind: OutputKind,
        text: &mut Buffer,
        at_least: usize,
    ) -> anyhow::Result<()> {
        if text.len() < at_least.max(1) {
            Ok(())
        } else {
            self.write(&OutputTarget::File(kind), text)
        }
    }

    /// Puts all files in place.
    pub fn commit(mut self) -> anyhow::Result<()> {
        self.writer.finish()?;
        if let Some((folder, names)) = &self.data_trace {
            for (name, text) in names.list_and_script() {
                folder.append(name, text.bytes())?;
            }
        }
        let tables = self.tables.map(TableWriter::finish).transpose()?;
        self.interruption.check()?;
        // The folders go first, since a file of the user's may stand in their way.
        for folder in
            self.data_trace.map(|(folder, _)| folder).into_iter().chain(self.otf2).chain(tables)
        {
            let target = folder.target.clone();
            folder.put_in_place(self.audience).with_context(cannot_write(&target))?;
        }
        for file in self.staged {
            let target = file.target.clone();
            file.put_in_place(self.audience).with_context(cannot_write(&target))?;
        }
        Ok(())
    }
}

fn is_input(path: &Path, request: &ConvertRequest) -> bool {
    let is_named = request.inputs.iter().any(|input| is_same_file(path, input));
    // A conversion into a run's folder may replace the Paje file there, which it makes anew.
    let is_remade = path.extension().is_some_and(|it| it == "trace" || it == "pftrace")
        && !(path.is_file() && crate::input::foreign::is_fxt(path));
    path.is_file() && (is_named || (!is_remade && crate::store::paths::is_stored(path)))
}
