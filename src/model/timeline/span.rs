//! Tasks and transfers as spans of time, the pages that hold them, and how pages are made coarser.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::{self, copy_fields};

/// A name with no more spans than this, in the pages that are merged, counts as rare.
const RARE_SPANS: usize = 8;

/// One task or transfer, or several that followed each other in a lane.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "SavedSpan", from = "SavedSpan")]
pub struct Span {
    pub start: u64,
    pub end: u64,
    /// How much of the time between the two is covered.
    pub busy: u64,
    /// A task's job id, or the bytes of transfers. Merging adds these up, so a job id means
    /// something only in a single span.
    pub detail: u64,
    /// It is 0 for the part of a task that ran into a pause of tracing.
    pub count: u32,
    pub lane: u16,
    /// Of several tasks, the name that prevails.
    pub name: u16,
}

/// Most of its fields are small numbers, which take few bytes. web/page/recorded.js reads it too.
type SavedSpan = base::Span;

impl From<Span> for SavedSpan {
    fn from(span: Span) -> SavedSpan {
        let length = span.length();
        (span.start, length, length - span.busy, span.detail, span.count, span.lane, span.name)
    }
}

impl From<SavedSpan> for Span {
    fn from((start, length, uncovered, detail, count, lane, name): SavedSpan) -> Span {
        let end = start.saturating_add(length);
        Span {
            start,
            end,
            busy: (end - start).saturating_sub(uncovered),
            detail,
            count,
            lane,
            name,
        }
    }
}

impl Span {
    /// Worker ids, and so lanes, have 16 bits.
    #[inline]
    pub fn new(lane: usize, Range { start, end }: Range<u64>, name: u16, detail: u64) -> Span {
        let end = end.max(start);
        Span { start, end, busy: end - start, detail, count: 1, lane: lane as u16, name }
    }

    #[inline]
    pub fn length(&self) -> u64 {
        self.end - self.start
    }

    pub fn is_single(&self) -> bool {
        self.count <= 1
    }

    fn absorb(&mut self, next: &Span) {
        self.start = self.start.min(next.start);
        self.end = self.end.max(next.end);
        self.busy = self.busy.saturating_add(next.busy).min(self.length());
        self.detail = self.detail.saturating_add(next.detail);
        self.count = self.count.max(1).saturating_add(next.count.max(1));
    }
}

/// Boyer and Moore's majority vote: a name that has most of the weight wins it.
#[derive(Clone, Copy, Default)]
pub struct Vote {
    pub name: u16,
    lead: f32,
}

impl Vote {
    #[inline]
    pub fn cast(&mut self, name: u16, weight: f32) {
        let lead = if name == self.name { self.lead + weight } else { self.lead - weight };
        *self = Vote { name: if lead > 0.0 { self.name } else { name }, lead: lead.abs() };
    }
}

/// Spans in the order in which they ended, within each lane.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Page {
    pub spans: Vec<Span>,
    earliest_start: u64,
    pub latest_end: u64,
}

impl Page {
    pub fn new(spans: Vec<Span>) -> Page {
        let widen =
            |(first, last): (u64, u64), span: &Span| (first.min(span.start), last.max(span.end));
        let (earliest_start, latest_end) = spans.iter().fold((u64::MAX, 0), widen);
        Page { spans, earliest_start, latest_end }
    }

    pub fn within(&self, times: Range<u64>) -> impl Iterator<Item = &Span> {
        let overlaps = move |start, end| start < times.end && end >= times.start;
        let any = overlaps(self.earliest_start, self.latest_end);
        let spans = if any { &self.spans[..] } else { &[] };
        spans.iter().filter(move |span| overlaps(span.start, span.end))
    }

    /// Joins the neighbours that are closest, until `size` spans are left, or one in each lane.
    pub fn merged(pages: &[impl AsRef<Page>], size: usize) -> Page {
        let spans = || pages.iter().flat_map(|page| &page.as_ref().spans);
        let lanes = spans().map(|span| usize::from(span.lane) + 1).max().unwrap_or(0);
        let distances = distances(spans(), lanes, &rare_names(spans(), size));
        let mut histogram = [0; FIRST_IN_LANE as usize + 1];
        for &distance in &distances {
            histogram[usize::from(distance)] += 1;
        }

        // All neighbours closer than `limit` join, and the first `excess` of those at `limit`.
        let mut limit = 0;
        let mut excess = distances.len().saturating_sub(size.max(lanes));
        while excess > histogram[usize::from(limit)] {
            excess -= histogram[usize::from(limit)];
            limit += 1;
        }

        let mut kept: Vec<Span> = Vec::with_capacity(size.min(distances.len()));
        let mut latest = vec![(0, Vote::default()); lanes];
        for (span, distance) in spans().zip(distances) {
            let (index, vote) = &mut latest[usize::from(span.lane)];
            let on_the_edge = distance == limit && excess > 0;
            excess -= usize::from(on_the_edge);
            if distance < limit || on_the_edge {
                vote.cast(span.name, span.busy as f32);
                kept[*index].absorb(span);
                kept[*index].name = vote.name;
            } else {
                *index = kept.len();
                *vote = Vote { name: span.name, lead: span.busy as f32 };
                kept.push(*span);
            }
        }
        Page::new(kept)
    }
}

const FARTHEST: u8 = u64::BITS as u8;
const FIRST_IN_LANE: u8 = FARTHEST + 1;

/// How far each span is from the one before it in its lane. Two are as close as the smallest power
/// of two on whose grid they start in one cell, and which is longer than either. So a long task
/// stays whole among short ones, and no span bridges a long silence. A task with a rare name is
/// far from all, so that it can still be found.
fn distances<'a>(spans: impl Iterator<Item = &'a Span>, lanes: usize, rare: &[bool]) -> Vec<u8> {
    let mut previous: Vec<Option<&Span>> = vec![None; lanes];
    let is_rare = |span: &Span| rare.get(usize::from(span.name)) == Some(&true);
    let distance = |span: &'a Span| match previous[usize::from(span.lane)].replace(span) {
        None => FIRST_IN_LANE,
        Some(before) if is_rare(before) || is_rare(span) => FARTHEST,
        Some(before) => {
            let differing = (before.start ^ span.start) | before.length() | span.length();
            FARTHEST - differing.leading_zeros() as u8
        }
    };
    spans.map(distance).collect()
}

/// Whether each name is rare. None is, if their spans would take much of a page of this size.
fn rare_names<'a>(spans: impl Iterator<Item = &'a Span>, size: usize) -> Vec<bool> {
    let mut counts: Vec<usize> = Vec::new();
    for span in spans {
        let name = usize::from(span.name);
        if counts.len() <= name {
            counts.resize(name + 1, 0);
        }
        counts[name] += 1;
    }
    let rare_spans: usize = counts.iter().filter(|&&count| count <= RARE_SPANS).sum();
    counts.iter().map(|&count| count <= RARE_SPANS && rare_spans <= size / 16).collect()
}

impl Page {
    pub fn to_base(&self) -> base::Page {
        let spans = self.spans.iter().map(|&span| span.into());
        copy_fields!(self, base::Page { spans: spans.collect(), earliest_start, latest_end })
    }

    /// Whoever reads a span copes with any lane and any name.
    pub fn from_base(saved: base::Page) -> base::Result<Arc<Page>> {
        Ok(Arc::new(Page::new(saved.spans.0.into_iter().map(Span::from).collect())))
    }
}
