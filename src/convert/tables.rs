//! The folder of tables. A thread of its own encodes and writes their rows.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use anyhow::Context;
use foldhash::HashMap;

use super::destination::cannot_write;
use super::folders::StagedFolder;
use crate::export::tables::{BATCH_ROWS, Rows, Table, TableFiles, TableFormat, add_message};
use crate::pipeline::merge::{Mailbox, Message};

const QUEUED_BATCHES: usize = 2;

pub struct TableWriter {
    folder: StagedFolder,
    outlet: TableOutlet,
    thread: JoinHandle<anyhow::Result<()>>,
}

#[derive(Clone)]
pub struct TableOutlet(SyncSender<Rows>);

impl TableOutlet {
    /// Passes the rows on if there are this many. If the thread has failed, `finish` tells why.
    pub fn take_from(&self, rows: &mut Rows, at_least: usize) {
        if let Some(batch) = rows.take(at_least) {
            let _ = self.0.send(batch);
        }
    }
}

impl TableWriter {
    pub fn start(folder: StagedFolder, formats: &[TableFormat]) -> anyhow::Result<TableWriter> {
        let mut files = TableFiles::create(folder.path(), formats)
            .with_context(cannot_write(&folder.target))?;
        let (sender, batches) = sync_channel::<Rows>(QUEUED_BATCHES);
        let thread = std::thread::Builder::new().spawn(move || {
            batches.iter().try_for_each(|rows| files.write(&rows))?;
            files.finish()
        });
        Ok(TableWriter {
            folder,
            outlet: TableOutlet(sender),
            thread: thread.context("cannot start a thread")?,
        })
    }

    pub fn outlet(&self) -> TableOutlet {
        self.outlet.clone()
    }

    pub fn target(&self) -> &std::path::PathBuf {
        &self.folder.target
    }

    /// Every send has a row, whether or not its receive is known. `ranks` are those of the mailboxes.
    pub fn add_messages(&self, ranks: &[u32], mailboxes: &[Mailbox], matched: &[Message]) {
        let receives: HashMap<_, _> =
            matched.iter().map(|it| (std::ptr::from_ref(it.send), it.receive)).collect();
        let mut rows = Rows::new(Table::Messages);
        for (&rank, mailbox) in ranks.iter().zip(mailboxes) {
            for send in &mailbox.sent {
                add_message(
                    &mut rows,
                    rank,
                    send,
                    receives.get(&std::ptr::from_ref(send)).copied(),
                );
                self.outlet.take_from(&mut rows, BATCH_ROWS);
            }
        }
        self.outlet.take_from(&mut rows, 0);
    }

    /// All other outlets must have been dropped.
    pub fn finish(self) -> anyhow::Result<StagedFolder> {
        drop(self.outlet);
        let written = self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        written.with_context(cannot_write(&self.folder.target))?;
        Ok(self.folder)
    }
}
