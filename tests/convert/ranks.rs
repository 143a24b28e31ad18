//! Merging the ranks of MPI jobs.

use crate::{Converted, nanoseconds, records, unpack};
use support::{FXTAIL, Recording, clean_command, stdout_of};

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
    let ours = Converted::as_the_tool(&Recording::unpack("1.4.7-mpi-cholesky").traces, &[]);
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
    let ours = Converted::as_the_tool(&Recording::unpack("1.4.7-mpi-cholesky").traces, &[]);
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

#[test]
fn the_ranks_of_one_host_keep_their_clock_so_no_message_is_early() {
    let (_folder, ranks) = unpack("one-host-clocks");
    let early = |ours: Converted| {
        let comms = ours.text("comms.rec");
        let mut all = records(&comms);
        assert_eq!(all.len(), 20);
        all.retain(|message| nanoseconds(message["RecvTime"]) <= nanoseconds(message["SendTime"]));
        assert_eq!(ours.stderr.contains("before their send"), !all.is_empty());
        all.len()
    };
    assert_eq!(early(Converted::ours(&ranks, &[])), 0);
    assert_eq!(early(Converted::as_the_tool(&ranks, &[])), 7);
}

#[test]
fn messages_over_another_communicator_are_left_out_with_a_warning() {
    let (_folder, ranks) = unpack("sub-communicator");
    let ours = Converted::ours(&ranks, &[]);
    assert!(
        ours.stderr.contains("12 messages are left out") && ours.stderr.contains("communicators")
    );
    assert_eq!(messages(&ours), 0);
    assert!(!ours.text("paje.trace").contains("mpicom_"));
}

#[test]
fn a_rank_that_is_cut_short_costs_only_its_own_later_messages() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let bytes = recording.bytes();
    std::fs::write(&recording.traces[0], &bytes[..bytes.len() * 3 / 4]).unwrap();
    let ours = Converted::ours(&recording.traces, &[]);
    assert!((71..106).contains(&messages(&ours)), "{}", ours.stderr);
    assert!(!ours.stderr.contains("seems to use"), "{}", ours.stderr);
}

/// Both jobs have the same key, so no rank can be told to be of one or the other.
#[test]
fn two_jobs_that_started_in_one_second_exchange_no_messages() {
    let (_first, first) = unpack("one-host-clocks");
    let (_second, second) = unpack("one-host-clocks");
    let ours = Converted::ours(&[&first[..1], &second[..]].concat(), &[]);
    assert!(ours.stderr.contains("different job"), "{}", ours.stderr);
    assert_eq!(messages(&ours), 0);
}

#[test]
fn the_number_of_cores_changes_no_byte() {
    let flags =
        ["--only", "paje,tasks,dag,states,animation,data-trace,number-events,perfetto,otf2"];
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    // Ranks share the cores. A single trace takes several reads, and its outputs two threads.
    for (name, task) in [("1.5-mpi-cholesky", "chol_model_gemm"), ("1.4.7-simulated-gpus", "GEMM")]
    {
        let recording = Recording::unpack(name);
        let mut on_one = clean_command("taskset");
        on_one.args(["-c", allowed.trim().split([',', '-']).next().unwrap(), *FXTAIL, "convert"]);
        let on_one = Converted::by(on_one, &recording.traces, &flags);
        let on_all = Converted::ours(&recording.traces, &flags);
        stdout_of(
            clean_command("diff").arg("-r").args([on_one.folder.path(), on_all.folder.path()]),
        );
        assert_eq!(on_all.text("paje.trace").matches(&format!("6\t{task}\tWS")).count(), 1);
    }
}
