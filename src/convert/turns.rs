//! Converts ranks side by side, into the same bytes as one after the other.
//!
//! One rank at a time has the turn, and writes to the outputs. The others keep their text in a
//! nameless file until the turn comes to them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Context;
use parking_lot::{Condvar, Mutex};
use tracing::debug;

use super::files::{Files, OutputTarget};
use crate::export::buffer::Buffer;

/// The error of a rank that has no fault of its own.
#[derive(Debug, thiserror::Error)]
#[error("another rank has failed")]
pub struct Abandoned;

pub struct Turns<'a> {
    /// The position of the rank whose turn it is. `None` once a rank has failed.
    position: Mutex<Option<usize>>,
    passed: Condvar,
    files: Mutex<&'a mut Files>,
    folder: &'a Path,
}

impl<'a> Turns<'a> {
    pub fn new(files: &'a mut Files, folder: &'a Path) -> Turns<'a> {
        let position = Mutex::new(Some(0));
        Turns { position, passed: Condvar::new(), files: Mutex::new(files), folder }
    }

    pub fn outlet(&self, position: usize) -> RankOutlet<'_, 'a> {
        RankOutlet { turns: self, position, has_turn: false, spool: None, is_finished: false }
    }

    fn pass_to(&self, position: Option<usize>) {
        let mut current = self.position.lock();
        *current = current.and(position);
        self.passed.notify_all();
    }
}

/// Where one rank's text goes. If it is dropped without `finish`, all ranks give up.
pub struct RankOutlet<'t, 'a> {
    turns: &'t Turns<'a>,
    position: usize,
    has_turn: bool,
    spool: Option<Spool>,
    is_finished: bool,
}

struct Spool {
    file: File,
    length: u64,
    /// The target and the size of each piece of text in the file.
    pieces: Vec<(OutputTarget, usize)>,
}

impl RankOutlet<'_, '_> {
    /// Takes the turn if it has come. Fails if another rank has failed.
    pub fn look(&mut self) -> anyhow::Result<()> {
        let current = self.turns.position.lock().ok_or(Abandoned)?;
        if current == self.position && !self.has_turn { self.wait_for_turn() } else { Ok(()) }
    }

    /// Empties the buffer.
    pub fn write(&mut self, target: OutputTarget, text: &mut Buffer) -> anyhow::Result<()> {
        if !self.has_turn {
            match self.put_aside(&target, text) {
                Ok(()) => return Ok(()),
                Err(error) => debug!("rank {} must wait for its turn: {error}", self.position),
            }
            self.wait_for_turn()?;
        }
        self.turns.files.lock().write(&target, text)
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        self.wait_for_turn()?;
        self.is_finished = true;
        Ok(())
    }

    fn put_aside(&mut self, target: &OutputTarget, text: &mut Buffer) -> std::io::Result<()> {
        let spool = match &mut self.spool {
            Some(spool) => spool,
            none => {
                let file = tempfile::tempfile_in(self.turns.folder)?;
                none.insert(Spool { file, length: 0, pieces: Vec::new() })
            }
        };
        spool.file.write_all_at(text.bytes(), spool.length)?;
        spool.length += text.len() as u64;
        spool.pieces.push((target.clone(), text.len()));
        text.clear();
        Ok(())
    }

    fn wait_for_turn(&mut self) -> anyhow::Result<()> {
        let is_others = |current: &mut Option<usize>| current.is_some_and(|it| it != self.position);
        let mut current = self.turns.position.lock();
        self.turns.passed.wait_while(&mut current, is_others);
        current.ok_or(Abandoned)?;
        drop(current);
        self.has_turn = true;
        let Some(spool) = self.spool.take() else { return Ok(()) };
        let mut files = self.turns.files.lock();
        let mut text = Buffer::default();
        let mut offset = 0;
        for (target, size) in spool.pieces {
            spool.file.read_exact_at(text.refill(size), offset).with_context(|| {
                format!("cannot read a temporary file in {}", self.turns.folder.display())
            })?;
            offset += size as u64;
            files.write(&target, &mut text)?;
        }
        Ok(())
    }
}

impl Drop for RankOutlet<'_, '_> {
    fn drop(&mut self) {
        self.turns.pass_to(self.is_finished.then_some(self.position + 1));
    }
}
