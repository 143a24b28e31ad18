//! The places in the program's source that submit tasks, each kept once.

use serde::{Deserialize, Serialize};

use crate::base::{self, List, ensure};
use crate::text::printable;

const MOST_SOURCES: usize = 1024;
const LONGEST_PATH: usize = 256;
/// How the names begin of the files in which StarPU submits a task for its caller.
const STARPUS_OWN: [&str; 3] = ["starpu_mpi_", "starpu_task_insert", "starpu_data_cpy"];

/// Numbers them from 1. The number 0 stands for a place that is not known.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Sources {
    /// Lines and their files, by number.
    places: Vec<(i32, Vec<u8>)>,
    /// Lines and their numbers, in order.
    by_line: Vec<(i32, u16)>,
    /// Where the latest task's line first stands among them. The next is likely to share it.
    #[serde(skip)]
    latest: usize,
}

impl Sources {
    /// A place in StarPU itself tells the user nothing, and gets no number.
    #[inline]
    pub fn number(&mut self, line: i32, file: &[u8]) -> u16 {
        self.number_unless(line, file, is_starpus_own)
    }

    #[inline]
    fn number_unless(&mut self, line: i32, file: &[u8], is_left_out: fn(&[u8]) -> bool) -> u16 {
        let file = &file[file.len().saturating_sub(LONGEST_PATH)..];
        if self.by_line.get(self.latest).is_none_or(|entry| entry.0 != line) {
            self.latest = self.by_line.partition_point(|entry| entry.0 < line);
        }
        let first = self.latest;
        let mut same_line = self.by_line[first..].iter().take_while(|entry| entry.0 == line);
        match same_line.find(|entry| self.places[usize::from(entry.1) - 1].1 == file) {
            Some(&(_, number)) => number,
            None if self.places.len() >= MOST_SOURCES || is_left_out(file) => 0,
            None => {
                self.places.push((line, file.to_vec()));
                let number = self.places.len() as u16;
                self.by_line.insert(first, (line, number));
                number
            }
        }
    }

    /// Like "solver.c:42".
    pub fn text(&self, number: u16) -> Option<String> {
        let (line, file) = self.places.get(usize::from(number).checked_sub(1)?)?;
        Some(format!("{}:{line}", printable(&String::from_utf8_lossy(file))))
    }
}

fn is_starpus_own(file: &[u8]) -> bool {
    let name = file.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    STARPUS_OWN.iter().any(|start| name.starts_with(start.as_bytes()))
}

impl Sources {
    pub fn to_base(&self) -> List<(i32, List<u8>)> {
        self.places.iter().map(|(line, file)| (*line, List::of(file))).collect()
    }

    pub fn from_base(saved: List<(i32, List<u8>)>) -> base::Result<Sources> {
        let mut sources = Sources::default();
        for ((line, file), number) in saved.at_most(MOST_SOURCES)?.iter().zip(1..) {
            ensure(
                sources.number_unless(*line, file, |_| false) == number,
                "it has a place in the source twice",
            )?;
        }
        Ok(sources)
    }
}
