//! The phrases that the sentences on runs and jobs share.

use crate::api::board::Run;
use crate::model::Snapshot;
use crate::model::diagnosis::{Frame, StackGroup, frames_that_matter, merge_stacks};
use crate::text::{count_of, duration};

/// A sentence lists at most this many things.
const MOST_ITEMS: usize = 6;
const MOST_STACK_LINES: usize = 5;

/// "1,540 tasks in 1.2 s"
pub fn work_done(figures: &Snapshot) -> String {
    let elapsed = duration(figures.elapsed_seconds);
    match figures.tasks_executed {
        Some(1) => format!("1 task in {elapsed}"),
        Some(count) => format!("{} tasks in {elapsed}", grouped(count)),
        None => elapsed,
    }
}

fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// "a", or "a, b and c".
pub fn list_of(mut items: Vec<String>) -> String {
    if items.len() > MOST_ITEMS {
        items.splice(MOST_ITEMS.., ["more".to_owned()]);
    }
    match items.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

/// "rank 2", or "ranks 0, 4-7 and 9". `ranks` are in rising order.
pub fn rank_list(ranks: &[u32]) -> String {
    let words = |range: &[u32]| match (range[0], range[range.len() - 1]) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    };
    let ranges = ranks.chunk_by(|a, b| b.saturating_sub(*a) <= 1).take(MOST_ITEMS + 1);
    let noun = if ranks.first() == ranks.last() { "rank" } else { "ranks" };
    match list_of(ranges.map(words).collect()) {
        list if list.is_empty() => "no rank".to_owned(),
        list => format!("{noun} {list}"),
    }
}

/// "ranks 1 and 2", or their names if they are no ranks. `runs` are in the order of their ranks.
pub fn names_of(runs: &[&Run]) -> String {
    let mut ranks: Vec<_> = runs.iter().filter_map(|run| run.rank_in_job()).collect();
    ranks.dedup();
    match ranks.is_empty() {
        true => list_of(runs.iter().map(|run| run.name_in_job()).collect()),
        false => rank_list(&ranks),
    }
}

/// A line for each of the rarest places: "rank 2, 1 thread: pause, from nap (solver.c:28)".
pub fn stack_lines(stacks: &[StackGroup]) -> Vec<String> {
    // Threads that differ only deep in the runtime are at one place in the program.
    let by_place = merge_stacks(stacks.iter().map(|group| {
        let place = Frame { module: frames_that_matter(&group.frames), ..Frame::default() };
        StackGroup { frames: vec![place], ..group.clone() }
    }));
    let line = |group: &StackGroup| {
        let threads = count_of(group.threads.into(), "thread");
        let place = frames_that_matter(&group.frames);
        match group.ranks.is_empty() {
            true => format!("  {threads}: {place}"),
            false => format!("  {}, {threads}: {place}", rank_list(&group.ranks)),
        }
    };
    let mut lines: Vec<_> = by_place.iter().take(MOST_STACK_LINES).map(line).collect();
    if by_place.len() > MOST_STACK_LINES {
        lines.push(format!(
            "  and {} more, which the report has",
            by_place.len() - MOST_STACK_LINES
        ));
    }
    lines
}
