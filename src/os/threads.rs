//! Work that is shared among the cores.

use std::sync::atomic::{AtomicUsize, Ordering};

/// The threads that `side_by_side` has at work, beside those that called it.
static HELPERS: AtomicUsize = AtomicUsize::new(0);

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn has_spare_core() -> bool {
    HELPERS.load(Ordering::Relaxed) + 1 < cores()
}

/// Does `work` for each number below `count`, starting them in order, on as many cores as there are
/// but on no more than `most_threads`.
pub fn side_by_side<T: Send>(
    count: usize,
    most_threads: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let helper_count = cores().min(count).min(most_threads).saturating_sub(1);
    HELPERS.fetch_add(helper_count, Ordering::Relaxed);
    let next = AtomicUsize::new(0);
    let work_on = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let own = numbers.take_while(|&number| number < count);
        own.map(|number| (number, work(number))).collect::<Vec<_>>()
    };
    let mut done = std::thread::scope(|scope| {
        // A login node may refuse further threads. The others then do their share.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work_on).ok();
        let helpers: Vec<_> = (0..helper_count).filter_map(spawn).collect();
        let mut done = work_on();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    HELPERS.fetch_sub(helper_count, Ordering::Relaxed);
    done.sort_by_key(|&(number, _)| number);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}
