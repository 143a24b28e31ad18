//! The timeline's own small numbers for task names, and the longest task of each.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::span::Span;
use crate::base::{self, List, ensure, word};
use crate::model::Validator;
use crate::model::vocabulary::OTHER_NAME;
use crate::model::{Model, NameId};
use crate::starpu::WorkerKind;

/// Task names that are told apart; the rest are shown as one.
pub const MAX_NAMES: usize = 1024;

/// By the number of a name: its longest task on each kind of worker.
pub type LongestSpans = Arc<Vec<SmallVec<[(WorkerKind, Span); 1]>>>;

/// Numbers the names of the tasks that have run. Number 0 stands for those beyond the limit.
#[derive(Serialize, Deserialize)]
pub struct NameNumbers {
    pub texts: Arc<Vec<Arc<str>>>,
    by_id: Vec<u16>,
    pub longest: LongestSpans,
    /// How many tasks got the number 0.
    pub over_limit: u64,
}

impl Default for NameNumbers {
    fn default() -> Self {
        NameNumbers {
            texts: Arc::new(vec![OTHER_NAME.into()]),
            by_id: Vec::new(),
            longest: Arc::new(vec![SmallVec::new()]),
            over_limit: 0,
        }
    }
}

impl NameNumbers {
    #[inline]
    pub fn number(&self, name: NameId) -> u16 {
        self.by_id.get(name.index()).copied().unwrap_or(0)
    }

    /// Call this when a task starts, so that its name has a number while it runs.
    #[inline]
    pub fn meet(&mut self, model: &Model, name: NameId) {
        if self.number(name) == 0 {
            self.add(model, name);
        }
    }

    #[inline]
    pub fn note_length(&mut self, kind: WorkerKind, span: Span) {
        let known = &self.longest[usize::from(span.name)];
        if !known.iter().any(|(of, longest)| *of == kind && longest.busy >= span.busy) {
            self.replace_longest(kind, span);
        }
    }

    /// The texts are the model's, and count there.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.texts[..]) + size_of_val(&self.by_id[..]) + size_of_val(&self.longest[..])
    }

    #[cold]
    fn add(&mut self, model: &Model, name: NameId) {
        if name == NameId::OTHER || self.texts.len() >= MAX_NAMES {
            self.over_limit += 1;
            return;
        }
        self.by_id.resize(self.by_id.len().max(name.index() + 1), 0);
        self.by_id[name.index()] = self.texts.len() as u16;
        Arc::make_mut(&mut self.texts).push(model.name(name).clone());
        Arc::make_mut(&mut self.longest).push(SmallVec::new());
    }

    #[cold]
    fn replace_longest(&mut self, kind: WorkerKind, span: Span) {
        let known = &mut Arc::make_mut(&mut self.longest)[usize::from(span.name)];
        known.retain(|(of, _)| *of != kind);
        known.push((kind, span));
    }
}

pub fn longest_to_base(longest: &LongestSpans) -> base::LongestSpans {
    let by_name = longest
        .iter()
        .map(|spans| spans.iter().map(|&(kind, span)| (word(kind), span.into())).collect());
    by_name.collect()
}

pub fn longest_from_base(
    saved: base::LongestSpans,
    valid: &Validator,
) -> base::Result<LongestSpans> {
    let by_name = saved.convert(MAX_NAMES, |spans| {
        spans.convert(WorkerKind::ALL.len(), |(kind, span)| Ok((valid.kind(&kind)?, span.into())))
    });
    by_name.map(Arc::new)
}

impl NameNumbers {
    /// The name of each number from 1 on.
    pub fn to_base(&self) -> List<u32> {
        let mut names = vec![0; self.texts.len()];
        for (name, &number) in (0..).zip(&self.by_id) {
            names[usize::from(number)] = name;
        }
        List::of(&names[1..])
    }

    pub fn from_base(
        saved: &mut base::Timeline,
        model: &Model,
        valid: &Validator,
    ) -> base::Result<NameNumbers> {
        valid.counts([saved.names_over_limit])?;
        let mut numbers =
            NameNumbers { over_limit: saved.names_over_limit, ..NameNumbers::default() };
        for &name in saved.names.iter() {
            numbers.meet(model, valid.name(name)?);
        }
        numbers.longest = longest_from_base(std::mem::take(&mut saved.longest), valid)?;
        let count = saved.names.len() + 1;
        ensure(
            numbers.texts.len() == count && numbers.longest.len() == count,
            "its timeline does not match its names",
        )?;
        Ok(numbers)
    }
}
