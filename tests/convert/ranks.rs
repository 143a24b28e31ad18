//! Merging the ranks of MPI jobs.

use crate::Converted;
use crate::support::Recording;

fn messages(converted: &Converted) -> usize {
    converted.text("comms.rec").matches("Src: ").count()
}

#[test]
fn the_order_of_the_inputs_does_not_matter() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let reversed: Vec<_> = recording.traces.iter().rev().cloned().collect();
    let (ours, other) = (Converted::ours(&recording.traces, &[]), Converted::ours(&reversed, &[]));
    assert_eq!(messages(&ours), 106);
    assert!(ours.text("paje.trace") == other.text("paje.trace"));
}

#[test]
fn messages_before_their_send_are_counted_and_give_no_negative_bandwidth() {
    let ours = Converted::ours(&Recording::unpack("1.4.7-mpi-cholesky").traces, &[]);
    assert!(ours.stderr.contains("27 messages are dated before their send"), "{}", ours.stderr);
    let paje = ours.text("paje.trace");
    let values = paje.lines().filter(|line| line.starts_with("13") && line.contains("_mpi\t"));
    let values: Vec<f64> =
        values.map(|line| line.rsplit('\t').next().unwrap().parse().unwrap()).collect();
    assert!(values.len() > 100 && values.iter().all(|&value| value >= 0.0 && value.is_finite()));
}

/// The area under a variable of all four ranks, with time in seconds.
fn area(paje: &str, track: &str) -> f64 {
    let of_rank = |rank| {
        let track = format!("\t{rank}_{track}\t");
        let points = paje.lines().filter_map(|line| line.strip_prefix("13\t")?.split_once(&track));
        let points: Vec<(f64, f64)> =
            points.map(|(time, value)| (time.parse().unwrap(), value.parse().unwrap())).collect();
        points.windows(2).map(|pair| (pair[1].0 - pair[0].0) * pair[0].1 / 1e3).sum::<f64>()
    };
    (0..4).map(of_rank).sum()
}

#[test]
fn the_areas_under_the_rates_are_the_bytes_and_the_flops_despite_drift() {
    let ours = Converted::ours(&Recording::unpack("1.4.7-mpi-cholesky").traces, &[]);
    let (paje, tasks) = (ours.text("paje.trace"), ours.text("tasks.rec"));
    let gigaflops: f64 =
        tasks.lines().filter_map(|line| line.strip_prefix("GFlop: ")?.parse::<f64>().ok()).sum();
    let megabytes = f64::from((106 - 27) * 36_864) / 1e6;
    for (track, expected) in
        [("mpict\tbwo_mpi", megabytes), ("sched\tgft", gigaflops), ("w0\tgf", gigaflops)]
    {
        let found = area(&paje, track);
        assert!((found / expected - 1.0).abs() < 1e-4, "{track}: {found}, not {expected}");
    }
}

#[test]
fn a_subset_keeps_the_messages_between_its_ranks() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let ours = Converted::ours(&recording.traces[2..], &[]);
    // 552,960 bytes one way and 368,640 the other, in tiles of 36,864.
    assert_eq!(messages(&ours), 25);
    assert!(
        ours.text("paje.trace").contains("3_CPU0") && !ours.text("paje.trace").contains("0_CPU0")
    );
}

#[test]
fn ranks_of_different_jobs_get_a_warning_and_no_messages() {
    let [first, second, alone] =
        ["1.4.7-mpi-cholesky", "1.5-mpi-cholesky", "1.4.7-opencl"].map(Recording::unpack);
    for stranger in [&second.traces[1], &second.traces[0], &alone.traces[0]] {
        let ours = Converted::ours(&[first.traces[0].clone(), stranger.clone()], &[]);
        assert!(
            ours.stderr.contains("different job")
                && ours.stderr.contains(stranger.to_str().unwrap()),
            "{}",
            ours.stderr
        );
        assert_eq!(messages(&ours), 0);
        assert!(ours.text("paje.trace").contains("1_program"));
    }
}
