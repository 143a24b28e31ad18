//! Where inputs come from and where outputs go.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Converted, names_in, unpack};
use support::{
    Daemon, FXTAIL, Recording, clean_command, damaged, fxtail, recordings, stdout_of, wait_until,
};

#[test]
fn the_default_is_every_output_and_only_picks_some() {
    let recording = Recording::unpack("1.4.7-opencl");
    let all = "activity.data comms.rec dag.dot data.rec data_trace distrib.data paje.trace papi.rec \
               sched_tasks.rec tasks.rec trace.html trace.rec";
    assert_eq!(names_in(Converted::ours(&recording.traces, &[]).folder.path()).join(" "), all);
    let some = Converted::ours(
        &recording.traces,
        &["--only", "paje,tasks", "-d", "new/folder", "-o", "out"],
    );
    assert_eq!(names_in(&some.path("new/folder")), ["out", "tasks.rec"]);
}

#[test]
fn a_link_named_starpu_fxt_tool_is_that_command() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let link = recording.path().join("starpu_fxt_tool");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_fxtail"), &link).unwrap();
    let mut command = clean_command(link);
    command.current_dir(recording.path()).args(["-no-events", "-o", "/dev/stdout"]);
    let printed = stdout_of(
        command.args(recording.traces.iter().flat_map(|trace| ["-i".as_ref(), trace.as_os_str()])),
    );
    assert!(
        printed == Converted::as_the_tool(&recording.traces, &["--no-events"]).text("paje.trace")
    );
    assert!(
        recording.path().join("tasks.rec").exists()
            && !recording.path().join("paje.trace").exists()
    );
}

#[test]
fn inputs_and_the_paje_file_may_be_compressed() {
    let recording = Recording::unpack("1.4.7-out-of-core");
    let expected = Converted::ours(&recording.traces, &[]).text("paje.trace");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&recording.bytes()).unwrap();
    let xz = fs::read(recordings().join("1.4.7-out-of-core/prof_file_user_0.xz")).unwrap();
    let packed = [recording.path().join("packed")];
    for bytes in [gzip.finish().unwrap(), zstd::encode_all(&recording.bytes()[..], 1).unwrap(), xz]
    {
        fs::write(&packed[0], &bytes).unwrap();
        let (ours, mut unpacked) = (Converted::ours(&packed, &["-o", "paje.gz"]), String::new());
        flate2::read::GzDecoder::new(fs::File::open(ours.path("paje.gz")).unwrap())
            .read_to_string(&mut unpacked)
            .unwrap();
        assert!(unpacked == expected);

        fs::write(&packed[0], &bytes[..bytes.len() * 2 / 3]).unwrap();
        let cut = Converted::ours(&packed, &[]);
        assert!(
            cut.stderr.contains("compressed data is cut short")
                && cut.text("tasks.rec").contains("EndTime"),
            "{}",
            cut.stderr
        );
    }
}

#[test]
fn a_wrong_input_or_a_failed_write_changes_nothing() {
    let recording = Recording::unpack("1.4.7-opencl");
    let earlier = Converted::ours(&recording.traces, &[]);
    let state =
        || (names_in(earlier.folder.path()), earlier.text("paje.trace"), earlier.text("tasks.rec"));
    let before = state();
    let input = |name: &str, bytes: &[u8]| {
        fs::write(recording.path().join(name), bytes).unwrap();
        recording.path().join(name).to_str().unwrap().to_owned()
    };
    let other = input("other", &Recording::unpack("1.4.7-odd-names").bytes());
    let (text, stub) =
        (input("text", b"These are no records at all."), input("stub", &damaged("after-sigint")));
    for (arguments, cause) in [
        (vec!["-i", "missing"], "missing"),
        (vec!["-i", &text], "not an FxT trace"),
        (vec!["-i", &other, &text], "not an FxT trace"),
        (vec!["-i", &stub], "holds no run"),
        (vec!["-i", &other, "-o", &other], "also an input"),
        (vec!["-i", &other, "-o", "tasks.rec"], "name of another output"),
        (vec!["-i", &other, "-o", "/dev/full"], "cannot write /dev/full"),
    ] {
        let output =
            fxtail().current_dir(&earlier.folder).arg("convert").args(&arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains(cause), "{arguments:?}: {stderr}");
        assert!(state() == before, "{arguments:?}");
    }
}

#[test]
fn a_signal_leaves_no_file_and_ends_the_process_unless_it_is_turned_off() {
    let recording = Recording::unpack("1.4.7-simulated-gpus");
    for (handling, signal, ends) in [
        ("--default-signal", Signal::SIGINT, true),
        ("--default-signal", Signal::SIGHUP, true),
        ("--ignore-signal=HUP", Signal::SIGHUP, false),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = clean_command("env");
        command.args([
            handling,
            env!("CARGO_BIN_EXE_fxtail"),
            "convert",
            "-o",
            "/dev/stdout",
            "-i",
        ]);
        command.args(&recording.traces).current_dir(&folder);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The pipe holds the conversion up until the rest is read.
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        let status = child.wait_with_output().unwrap().status;
        assert_eq!(status.signal(), ends.then_some(signal as i32), "{handling} {signal}");
        assert_eq!(names_in(folder.path()).is_empty(), ends, "{handling} {signal}");
    }
}

#[test]
fn outputs_are_as_private_as_the_trace() {
    let recording = Recording::unpack("1.4.7-opencl");
    fs::set_permissions(&recording.traces[0], fs::Permissions::from_mode(0o600)).unwrap();
    let ours = Converted::ours(&recording.traces, &[]);
    for name in ["paje.trace", "tasks.rec", "data_trace/vector_scal"] {
        assert_eq!(
            fs::metadata(ours.path(name)).unwrap().permissions().mode() & 0o777,
            0o600,
            "{name}"
        );
    }
}

#[test]
fn a_private_tail_or_folder_makes_the_outputs_private() {
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    let modes = |inputs: &[PathBuf]| {
        let mut command = clean_command("sh");
        command.args(["-c", r#"umask 022; exec "$0" convert "$@""#, *FXTAIL]);
        let ours = Converted::by(command, inputs, &["--only", "paje,data-trace,otf2"]);
        ["paje.trace", "data_trace", "data_trace/codelet_list", "otf2/traces.def", "otf2/traces"]
            .map(|name| fs::metadata(ours.path(name)).unwrap().permissions().mode() & 0o077)
    };
    let (folder, tail) = unpack("hang-missing-in-paje");
    let never_written = [folder.path().join("prof_file_user_0")];
    set_mode(folder.path(), 0o755);
    set_mode(&tail[0], 0o644);
    assert_eq!(modes(&never_written), [0o44, 0o55, 0o44, 0o44, 0o55]);
    set_mode(&tail[0], 0o600);
    assert_eq!(modes(&never_written), [0; 5]);

    let (folder, ranks) = unpack("one-host-clocks");
    ranks.iter().for_each(|rank| set_mode(rank, 0o644));
    set_mode(folder.path(), 0o700);
    assert_eq!(modes(&ranks), [0; 5]);
    set_mode(folder.path(), 0o755);
    set_mode(&ranks[3], 0o600);
    assert_eq!(modes(&ranks), [0; 5]);
}

#[test]
fn the_results_beside_a_trace_are_no_inputs() {
    let recording = Recording::unpack("1.4.7-opencl");
    let folder = recording.path().to_str().unwrap();
    Converted::ours(&recording.traces, &["-d", folder, "-number-events"]);
    let all: Vec<_> =
        names_in(recording.path()).iter().map(|it| recording.path().join(it)).collect();
    let expected = fs::read_to_string(recording.path().join("paje.trace")).unwrap();
    assert!(all.len() > 12 && Converted::ours(&all, &[]).text("paje.trace") == expected);
}

#[test]
fn a_folder_of_traces_or_of_results_stands_for_its_ranks() {
    let (folder, ranks) = unpack("one-host-clocks");
    let expected = Converted::ours(&ranks, &[]).text("paje.trace");
    let output = tempfile::tempdir().unwrap();
    // Old traces are followed only when they are named.
    let mut watch = Daemon::command("watch");
    let daemon = Daemon::start(watch.arg("--output").arg(output.path()).args(&ranks));
    wait_until("four results", || {
        let runs = daemon.traces();
        runs.len() == 4 && runs.iter().all(|run| run["output"]["state"] == "complete")
    });
    drop(daemon);
    for path in [folder.path(), output.path()] {
        assert!(Converted::ours(&[path.into()], &[]).text("paje.trace") == expected, "{path:?}");
    }
    drop(folder);
    let refused = fxtail().current_dir(&output).args(["convert", "-i", "."]).output().unwrap();
    let stderr = String::from_utf8_lossy(&refused.stderr);
    assert!(!refused.status.success() && stderr.contains("prof_file_user_"), "{stderr}");
}

#[test]
fn odd_names_give_harmless_file_names() {
    let ours =
        Converted::ours(&Recording::unpack("1.4.7-odd-names").traces, &["--only", "data-trace"]);
    let names = names_in(&ours.path("data_trace"));
    assert_eq!(names.len(), 15 + 2);
    assert_eq!(ours.text("data_trace/%3Cb%3Ebold%3C%2Fb%3E%26amp%3B").lines().count(), 3);
    // A byte that is not UTF-8 becomes the replacement character.
    assert_eq!(ours.text("data_trace/latin1_%EF%BF%BD").lines().count(), 3);
}
