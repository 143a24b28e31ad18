//! The flags that say how to read another program's trace, and the small files that they name.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};

use crate::foreign::Omissions;
use crate::foreign::mapped::{EventMap, SHIPPED_MAPS};
use crate::foreign::otf2::Hierarchy;
use crate::foreign::rastro::ClockSync;

/// Maps, host files and comments are written by hand. A larger file was named by mistake.
const MAX_TEXT_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Other programs' traces")]
pub struct ForeignOptions {
    /// Read FxT traces through this event map; `eztrace` names the one for EZTrace 0.x
    #[arg(long, value_name = "FILE")]
    pub map: Option<PathBuf>,
    /// Align the clocks of rastro files by this output of rastro_timesync
    #[arg(long, value_name = "FILE")]
    pub sync: Option<PathBuf>,
    /// Show an OTF2 archive's processes without their machines
    #[arg(long, conflicts_with = "hostfile")]
    pub flat: bool,
    /// Group an OTF2 archive's processes by the dotted host names in this file
    #[arg(long, value_name = "FILE")]
    pub hostfile: Option<PathBuf>,
    /// Leave out the links
    #[arg(long)]
    pub no_links: bool,
    /// Leave out the states
    #[arg(long)]
    pub no_states: bool,
}

impl ForeignOptions {
    pub(super) fn omissions(&self) -> Omissions {
        Omissions { states: self.no_states, links: self.no_links }
    }

    pub(super) fn clock_sync(&self) -> anyhow::Result<Option<ClockSync>> {
        self.sync.as_deref().map(|path| parse_file(path, ClockSync::parse)).transpose()
    }

    pub(super) fn hierarchy(&self) -> anyhow::Result<Hierarchy> {
        match &self.hostfile {
            Some(path) => parse_file(path, Hierarchy::of_host_file),
            None if self.flat => Ok(Hierarchy::Flat),
            None => Ok(Hierarchy::SystemTree),
        }
    }

    /// Fails if a flag was given that means nothing for this format. `None` is StarPU's.
    pub(super) fn check_against(&self, format: Option<&str>) -> anyhow::Result<()> {
        let flags = [
            ("--map", self.map.is_some(), Some("FxT")),
            ("--sync", self.sync.is_some(), Some("rastro")),
            ("--flat", self.flat, Some("OTF2")),
            ("--hostfile", self.hostfile.is_some(), Some("OTF2")),
            ("--no-links", self.no_links, None),
            ("--no-states", self.no_states, None),
        ];
        for (flag, is_given, only_for) in flags {
            let fits = format.is_some() && (only_for.is_none() || only_for == format);
            let kind = only_for.unwrap_or("other programs'");
            ensure!(!is_given || fits, "{flag} is only for {kind} traces, and these are not such");
        }
        Ok(())
    }
}

/// A file, or else the shipped map of that name.
pub fn load_event_map(path: &Path) -> anyhow::Result<EventMap> {
    match SHIPPED_MAPS.iter().find(|(name, _)| path == Path::new(name) && !path.is_file()) {
        Some((_, text)) => EventMap::parse(text).map_err(|error| anyhow!(error)),
        None => parse_file(path, EventMap::parse),
    }
}

fn parse_file<T>(path: &Path, parse: fn(&str) -> Result<T, String>) -> anyhow::Result<T> {
    let text = read_text(path)?;
    parse(&text).map_err(|error| anyhow!("{}: {error}", path.display()))
}

/// Reads a file that people write, such as a map or a comment.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_TEXT_BYTES, "it is larger than 4 MiB");
        ensure!(!bytes.contains(&0), "it is not text in UTF-8");
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    read().with_context(|| path.display().to_string())
}
