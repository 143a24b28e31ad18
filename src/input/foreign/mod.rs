//! Opens other programs' traces for the readers in `foreign`.
//!
//! `ForeignTrace::open` tells them from StarPU's. Then call `read`, or for files that still grow
//! drive `reader` yourself, and at last ask for `warnings` and `errors`.

mod archive;
mod options;

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::compression;
use super::opening::Opening;
use crate::foreign::mapped::{EventMap, Mapped, MappedInput, is_fxts_own};
use crate::foreign::otf2::{self, Otf2};
use crate::foreign::rastro::{self, Rastro};
use crate::foreign::{ForeignReader, Format, Source, Tally};
use crate::os::audience::Audience;
use crate::os::safe_path::SafePath;
use crate::pipeline::slices::{SliceSink, Slices};
pub use options::{ForeignOptions, load_event_map, read_text};

/// The codes of a trace without a map are listed from this many batches of its records.
const STEPS_TO_LIST_CODES: usize = 256;
const MAX_CODES_SHOWN: usize = 40;

/// The formats that can be told by their first bytes. Another program's FxT looks like StarPU's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    Otf2,
    Rastro,
}

impl Signature {
    pub fn of(start: &[u8]) -> Option<Signature> {
        if otf2::is_anchor(start) {
            Some(Signature::Otf2)
        } else {
            rastro::is_rastro(start).then_some(Signature::Rastro)
        }
    }

    /// A pipe is left unread. A rank that has written nothing yet is known by its file's name.
    fn of_file(path: &Path) -> Option<Signature> {
        let mut start = Vec::new();
        let file = SafePath::named(path.into()).open().ok()?;
        compression::open(file).ok()?.take(8).read_to_end(&mut start).ok()?;
        Signature::of(&start).or(match path.extension()?.to_str()? {
            "otf2" => Some(Signature::Otf2),
            "rst" if start.is_empty() => Some(Signature::Rastro),
            _ => None,
        })
    }
}

pub struct ForeignTrace {
    pub reader: ForeignReader,
    /// As the user named them, or as they were found in a folder.
    pub paths: Vec<PathBuf>,
    /// Who may read what is made of them.
    pub audience: Audience,
    /// By the reader's number for each.
    event_files: Vec<PathBuf>,
}

impl ForeignTrace {
    /// `None` if the paths are to be read as StarPU's.
    pub fn open(paths: &[PathBuf], options: &ForeignOptions) -> anyhow::Result<Option<Self>> {
        let found = foreign_files(paths, options)?;
        let Some(&(_, signature)) = found.first() else {
            return options.check_against(None).map(|()| None);
        };
        if let Some((other, _)) = found.iter().find(|(_, other)| *other != signature) {
            bail!("{} and {} are of different formats", found[0].0.display(), other.display());
        }
        let paths: Vec<_> = found.into_iter().map(|(path, _)| path).collect();
        let open = |path: &PathBuf| File::open(path).with_context(|| path.display().to_string());
        match signature {
            Some(Signature::Otf2) => {
                options.check_against(Some("OTF2"))?;
                ensure!(
                    paths.len() == 1,
                    "{}: one OTF2 archive is read at a time",
                    paths[1].display()
                );
                Self::of_archive(&paths[0], options).map(Some)
            }
            _ => {
                options.check_against(Some(if signature.is_some() { "rastro" } else { "FxT" }))?;
                crate::os::host::raise_open_files_limit();
                let files = paths.iter().map(|path| Ok((path.clone(), open(path)?)));
                let files = files.collect::<anyhow::Result<_>>()?;
                let map = options.map.as_deref().map(load_event_map).transpose()?;
                Self::of_files(files, map.map(Arc::new), options).map(Some)
            }
        }
    }

    /// FxT traces if there is a map, and otherwise rastro files. They may still grow.
    pub fn of_files(
        files: Vec<(PathBuf, File)>,
        map: Option<Arc<EventMap>>,
        options: &ForeignOptions,
    ) -> anyhow::Result<ForeignTrace> {
        let audience = files.iter().map(|(_, file)| Audience::of(file)).reduce(Audience::and);
        let audience = audience.context("no file is named")?;
        let paths: Vec<_> = files.iter().map(|(path, _)| path.clone()).collect();
        let mut streams = Vec::new();
        for (path, file) in files {
            streams.push(compression::open(file).with_context(|| path.display().to_string())?);
        }
        let format: Box<dyn Format> = match map {
            Some(map) => {
                let inputs =
                    paths.iter().zip(streams).map(|(path, stream)| mapped_input(path, stream));
                Box::new(Mapped::new(inputs.collect::<anyhow::Result<_>>()?, map))
            }
            None => {
                let sources = streams.into_iter().map(Source::new).collect();
                Box::new(Rastro::new(sources, options.clock_sync()?))
            }
        };
        let reader = ForeignReader::new(format, options.omissions());
        Ok(ForeignTrace { reader, event_files: paths.clone(), paths, audience })
    }

    fn of_archive(anchor: &Path, options: &ForeignOptions) -> anyhow::Result<ForeignTrace> {
        let mut audience = None;
        let open = |part| {
            let path = archive::path_of(anchor, part);
            let own = Audience::of(&SafePath::named(path.clone()).open()?);
            audience = Some(audience.map_or(own, |others: Audience| others.and(own)));
            Ok(archive::source(path))
        };
        let format = Otf2::open(open, options.hierarchy()?).map_err(|(part, fault)| {
            anyhow::Error::new(fault).context(archive::path_of(anchor, part).display().to_string())
        })?;
        Ok(ForeignTrace {
            event_files: format.event_files().map(|part| archive::path_of(anchor, part)).collect(),
            reader: ForeignReader::new(Box::new(format), options.omissions()),
            paths: vec![anchor.into()],
            audience: audience.context("the archive has no file")?,
        })
    }

    /// Reads all and finishes the slices. A file with a fault stops alone: see `errors`.
    pub fn read<S: SliceSink + 'static>(
        &mut self,
        slices: &mut Slices<S>,
        mut after_batch: impl FnMut(&mut S) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        while self.reader.step(slices) {
            after_batch(&mut slices.sink)?;
        }
        self.reader.finish(slices);
        after_batch(&mut slices.sink)
    }

    /// What was left out or mended, a sentence each.
    pub fn warnings<S>(&self, slices: &Slices<S>) -> Vec<String> {
        [self.reader.notes(), slices.repairs.sentences()].concat()
    }

    /// Each file that could not be read to its end, with its name and the cause.
    pub fn errors(&self) -> Vec<String> {
        let faults = self.reader.faults().iter();
        faults
            .map(|(file, fault)| format!("{}: {fault}", self.event_files[*file].display()))
            .collect()
    }
}

/// The files to read, with folders looked into. It is empty if all of them are StarPU's affair.
fn foreign_files(
    paths: &[PathBuf],
    options: &ForeignOptions,
) -> anyhow::Result<Vec<(PathBuf, Option<Signature>)>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push((path.clone(), Signature::of_file(path)));
            continue;
        }
        let entries = path.read_dir().with_context(|| path.display().to_string())?;
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.sort();
        let before = found.len();
        for file in &files {
            let signature = Signature::of_file(file);
            if signature.is_some() || (options.map.is_some() && is_fxt(file)) {
                found.push((file.clone(), signature));
            }
        }
        if found.len() == before {
            found.push((path.clone(), None));
        }
    }
    if options.map.is_some() || found.iter().any(|(_, signature)| signature.is_some()) {
        // `ARCHIVE/*` also names the parts that the anchor leads to.
        let anchors = found.iter().filter(|(_, signature)| *signature == Some(Signature::Otf2));
        let stems: Vec<_> = anchors.map(|(anchor, _)| anchor.with_extension("")).collect();
        found.retain(|(path, signature)| {
            signature.is_some() || !stems.contains(&path.with_extension(""))
        });
        return Ok(found);
    }
    if let Some(part) = paths.iter().find(|path| is_archive_part(path)) {
        bail!(
            "{}: a part of an OTF2 archive; name its anchor, NAME.otf2, which a program writes only when it ends",
            part.display()
        );
    }
    Ok(Vec::new())
}

fn is_archive_part(path: &Path) -> bool {
    let is_part =
        path.extension().is_some_and(|extension| extension == "evt" || extension == "def");
    (is_part && path.is_file() && !is_fxt(path)) || path.join("0.evt").is_file()
}

/// Whether this is a regular file with an FxT header, compressed or not.
pub fn is_fxt(path: &Path) -> bool {
    let stream = SafePath::named(path.into()).open().and_then(compression::open);
    stream.is_ok_and(|mut stream| Opening::read(&mut stream).is_ok())
}

fn mapped_input(path: &Path, mut stream: Box<dyn Read + Send>) -> anyhow::Result<MappedInput> {
    let opening = Opening::read(&mut stream).with_context(|| path.display().to_string())?;
    Ok(MappedInput {
        name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        records: Source::new(Cursor::new(opening.records().to_vec()).chain(stream)),
        declared_bytes: opening.declared_bytes(),
        header: opening.header,
    })
}

/// For an FxT trace that is not StarPU's: which codes it holds, and how to read it.
pub fn how_to_map(path: &Path) -> String {
    let advice = "To read it, give --map a file that says what they mean, or `--map eztrace` for \
        EZTrace 0.x. This one makes a state of two codes (docs/formats.md has the rest):";
    let codes = program_codes(path).unwrap_or_default();
    let mut shown: Vec<_> =
        codes.iter().map(|(code, count)| format!("{code:#x} ({count})")).collect();
    if shown.len() > MAX_CODES_SHOWN {
        let more = format!("and {} more", shown.len() - MAX_CODES_SHOWN);
        shown.splice(MAX_CODES_SHOWN.., [more]);
    }
    let listed = match shown.is_empty() {
        true => "Its records have codes of that program's own.".into(),
        false => format!(
            "Its codes, with their counts in the first million records: {}.",
            shown.join(", ")
        ),
    };
    let code = |index: usize| codes.get(index).map_or(0x7010 + index as u32, |(code, _)| *code);
    format!(
        "{listed}\n{advice}\n  [events]\n  {:#x} = {{ push = \"work\" }}\n  {:#x} = {{ pop = true }}",
        code(0),
        code(1)
    )
}

fn program_codes(path: &Path) -> anyhow::Result<Vec<(u32, u64)>> {
    let file = SafePath::named(path.into()).open()?;
    let no_rules = Some(Arc::default());
    let mut trace =
        ForeignTrace::of_files(vec![(path.into(), file)], no_rules, &Default::default())?;
    let mut slices = Slices::new(Tally::default());
    for _ in 0..STEPS_TO_LIST_CODES {
        trace.reader.step(&mut slices);
    }
    let codes = trace.reader.format().records_by_code().into_iter();
    Ok(codes.filter(|&(code, _)| !is_fxts_own(code)).collect())
}
