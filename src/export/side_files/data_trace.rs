//! The files of starpu_fxt_data_trace: for each task name, the time, data size and worker of each
//! execution; their list; and a gnuplot script.

use std::fmt::Write;

use foldhash::HashMap;

use super::RankContext;
use crate::export::buffer::Buffer;
use crate::model::{Change, Model, NameId};

const LIST: &str = "codelet_list";
const SCRIPT: &str = "data_trace.gp";
/// Some programs give each task a name of its own. Those beyond share one file.
const MAX_FILES: usize = 1000;
const MAX_NAME_BYTES: usize = 200;

#[derive(Default)]
pub struct DataTrace {
    /// Each file's name, and its text so far, which the caller takes away.
    pub files: Vec<(String, Buffer)>,
    by_name: HashMap<std::sync::Arc<str>, usize>,
    /// These two are the current rank's.
    by_id: Vec<Option<usize>>,
    input_sizes: Vec<u64>,
}

impl DataTrace {
    #[inline(always)]
    pub(super) fn apply(
        &mut self,
        context: &RankContext,
        model: &Model,
        time: u64,
        change: Change,
    ) {
        match change {
            Change::WorkerAdded { .. } => self.input_sizes.push(0),
            Change::InputSize { worker, bytes } => self.input_sizes[worker] = bytes,
            Change::TaskEnded { worker, execution: Some(execution), .. } => {
                let (file, size) = (self.file(model, execution.name), self.input_sizes[worker]);
                let out = self.files[file]
                    .1
                    .millionths(time.saturating_sub(context.clock.at(execution.start)));
                out.put(" ")
                    .number(size)
                    .put(" ")
                    .number(model.workers()[worker].id.into())
                    .put("\n");
            }
            Change::Ended => (self.by_id, self.input_sizes) = Default::default(),
            _ => {}
        }
    }

    fn file(&mut self, model: &Model, id: NameId) -> usize {
        self.by_id.resize(self.by_id.len().max(id.index() + 1), None);
        *self.by_id[id.index()].get_or_insert_with(|| {
            let has_room =
                self.files.len() < MAX_FILES || self.by_name.contains_key(model.name(id));
            let name = model.name(if has_room { id } else { NameId::OTHER });
            *self.by_name.entry(name.clone()).or_insert_with(|| {
                self.files.push((file_name(name, self.files.len()), Buffer::default()));
                self.files.len() - 1
            })
        })
    }

    /// Adds the list and the script.
    pub fn finish(&mut self) {
        let (mut list, mut script) = (Buffer::default(), Buffer::default());
        script.put("# TaskRun gnuplot on this file, in this folder.\nset terminal postscript eps color noenhanced\n");
        script.put("set output 'data_trace.eps'\nset logscale xy\nset xlabel 'data size (B)'\nset ylabel 'time (ms)'\n");
        for (index, (name, _)) in self.files.iter().enumerate() {
            list.put(name).put("\n");
            script.put(if index == 0 { "plot " } else { ", \\\n     " });
            script.put(format!("'./{name}' using 2:1 with dots title '{name}'"));
        }
        script.put("\n");
        self.files.extend([(LIST.to_owned(), list), (SCRIPT.to_owned(), script)]);
    }
}

/// The name itself if it is harmless to a file system, a shell and gnuplot; else with %XX escapes.
fn file_name(name: &str, number: usize) -> String {
    let mut file = String::new();
    for (at, byte) in name.bytes().enumerate() {
        let is_safe =
            byte.is_ascii_alphanumeric() || byte == b'_' || (at > 0 && b"-.+".contains(&byte));
        if file.len() >= MAX_NAME_BYTES {
            return format!("{file}~{number}");
        } else if is_safe {
            file.push(byte.into());
        } else {
            let _ = write!(file, "%{byte:02X}");
        }
    }
    if [LIST, SCRIPT].contains(&file.as_str()) { format!("{file}~{number}") } else { file }
}
