//! Task names as Paje states, each defined once in a file, with its colour.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::header::ALIAS_MARK;
use super::lines::quoted;
use crate::export::buffer::Buffer;
use crate::export::style::{Switches, color_shares_of_name};

const TASK_COLOR: [f64; 3] = [0.0, 0.6, 0.4];
const CONTEXT_COLORS: [[f64; 3]; 10] = [
    [0.6, 0.8, 0.19],
    [1.0, 0.39, 1.0],
    [0.0, 1.0, 0.0],
    [0.87, 0.87, 0.0],
    [0.0, 0.95, 1.0],
    [0.0, 0.0, 0.0],
    [0.0, 0.0, 0.5],
    [0.41, 0.41, 0.41],
    [1.0, 0.0, 1.0],
    [0.0, 0.0, 1.0],
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Palette {
    /// Other ranks define names in the same file, so a name must get the same alias in all.
    is_shared: bool,
    /// Whether a definition has been written since this was last cleared.
    pub has_defined: bool,
    states: HashMap<Arc<str>, PaletteState>,
    contexts: HashSet<u32>,
    in_contexts: HashSet<(u32, Arc<str>)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PaletteState {
    pub alias: Arc<str>,
    name: Arc<str>,
    color: [f64; 3],
}

impl Palette {
    pub fn new(is_shared: bool) -> Palette {
        Palette { is_shared, ..Palette::default() }
    }

    /// An estimate, for names of usual length.
    pub(super) fn memory_bytes(&self) -> usize {
        (self.states.len() + self.in_contexts.len()) * 128
    }

    /// `color` is the program's own, or 0.
    #[cold]
    pub(super) fn define(
        &mut self,
        name: &Arc<str>,
        color: u32,
        switches: &Switches,
        out: &mut Buffer,
    ) -> PaletteState {
        let number = match self.is_shared {
            true => foldhash::quality::FixedState::default().hash_one(name),
            false => self.states.len() as u64,
        };
        self.has_defined = true;
        let state = self.states.entry(name.clone()).or_insert_with(|| {
            let is_plain =
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.+:".contains(&byte));
            let state = PaletteState {
                alias: if is_plain { name.clone() } else { format!("{ALIAS_MARK}{number}").into() },
                // `pj_dump` refuses a name that is another state's alias.
                name: if name.starts_with(ALIAS_MARK) {
                    format!(" {name}").into()
                } else {
                    name.clone()
                },
                color: choose_color(name, color, switches),
            };
            state.define("WS", state.color, out);
            state
        });
        state.clone()
    }

    pub(super) fn define_in_context(
        &mut self,
        state: &PaletteState,
        context: u32,
        switches: &Switches,
        out: &mut Buffer,
    ) {
        if !self.in_contexts.insert((context, state.alias.clone())) {
            return;
        }
        self.has_defined = true;
        if self.contexts.insert(context) {
            out.put(format!("3\tCtx{context}\tW\t\"InCtx{context}\"\n"));
        }
        let color = if switches.use_task_color {
            state.color
        } else {
            CONTEXT_COLORS[context as usize % CONTEXT_COLORS.len()]
        };
        state.define(&format!("Ctx{context}"), color, out);
    }
}

impl PaletteState {
    fn define(&self, kind: &str, color: [f64; 3], out: &mut Buffer) {
        out.put(format!("6\t{}\t{kind}\t", self.alias));
        quoted(out, self.name.as_bytes()).put("\t\"").list(color, " ", Buffer::decimal).put("\"\n");
    }
}

fn choose_color(name: &str, color: u32, switches: &Switches) -> [f64; 3] {
    if color != 0 {
        [16, 8, 0].map(|shift| f64::from(color >> shift & 0xff) / 255.0)
    } else if switches.color_by_name {
        color_shares_of_name(name)
    } else {
        TASK_COLOR
    }
}
