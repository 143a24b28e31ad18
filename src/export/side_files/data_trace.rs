//! The files of starpu_fxt_data_trace: for each task name, the time, data size and worker of each
//! execution; their list; and a gnuplot script.

use std::fmt::Write;
use std::sync::Arc;

use foldhash::HashMap;

use super::RankContext;
use crate::export::buffer::Buffer;
use crate::model::vocabulary::OTHER_NAME;
use crate::model::{Change, Model, NameId};

const LIST: &str = "codelet_list";
const SCRIPT: &str = "data_trace.gp";
/// Some programs give each task a name of its own. Those beyond share one file.
const MAX_FILES: usize = 1000;
const MAX_NAME_BYTES: usize = 200;

/// One rank's lines.
#[derive(Default)]
pub struct DataTrace {
    /// Each task name, in order of appearance, and its text so far, which the caller takes away.
    pub texts: Vec<(Arc<str>, Buffer)>,
    /// Indexes of `texts`, by the name's id.
    by_id: Vec<Option<usize>>,
    input_sizes: Vec<u64>,
}

/// The files that the lines of all ranks go to.
#[derive(Default)]
pub struct DataTraceFiles {
    names: Vec<String>,
    by_task_name: HashMap<Arc<str>, usize>,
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
                let duration = time.saturating_sub(context.clock.at(execution.start));
                let index = self.text_of(model, execution.name);
                let out = self.texts[index].1.millionths(duration);
                out.put(" ").number(self.input_sizes[worker]);
                out.put(" ").number(model.workers()[worker].id.into()).put("\n");
            }
            _ => {}
        }
    }

    fn text_of(&mut self, model: &Model, id: NameId) -> usize {
        if let Some(&Some(index)) = self.by_id.get(id.index()) {
            return index;
        }
        if self.texts.len() >= MAX_FILES && id != NameId::OTHER {
            return self.text_of(model, NameId::OTHER);
        }
        self.by_id.resize(self.by_id.len().max(id.index() + 1), None);
        self.texts.push((model.name(id).clone(), Buffer::default()));
        *self.by_id[id.index()].insert(self.texts.len() - 1)
    }
}

impl DataTraceFiles {
    /// The name of the file that a task name's lines go to.
    pub fn name_for(&mut self, task_name: &str) -> &str {
        let has_room = self.names.len() < MAX_FILES || self.by_task_name.contains_key(task_name);
        let task_name = if has_room { task_name } else { OTHER_NAME };
        let index = *self.by_task_name.entry(task_name.into()).or_insert_with(|| {
            self.names.push(file_name(task_name, self.names.len()));
            self.names.len() - 1
        });
        &self.names[index]
    }

    /// The list of the files and the gnuplot script, each with its name.
    pub fn list_and_script(&self) -> [(&'static str, Buffer); 2] {
        let mut list = Buffer::default();
        let mut script = Buffer::default();
        script.put("# Run gnuplot on this file, in this folder.\nset terminal postscript eps color noenhanced\n");
        script.put("set output 'data_trace.eps'\nset logscale xy\nset xlabel 'data size (B)'\nset ylabel 'time (ms)'\n");
        for (index, name) in self.names.iter().enumerate() {
            list.put(name).put("\n");
            script.put(if index == 0 { "plot " } else { ", \\\n     " });
            script.put(format!("'./{name}' using 2:1 with dots title '{name}'"));
        }
        script.put("\n");
        [(LIST, list), (SCRIPT, script)]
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
