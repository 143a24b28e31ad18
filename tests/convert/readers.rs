//! The programs that people run on the outputs.

use std::collections::BTreeSet;

use crate::{Converted, names_in, side_files, unpack};
use support::{Recording, clean_command, pj_dump, starpu, stdout_of};

#[test]
#[ignore = "needs recutils and graphviz"]
fn recfix_and_dot_accept_the_files() {
    for name in [
        "1.4.7-odd-names",
        "1.4.7-mpi-cholesky",
        "1.4.7-paused",
        "1.2.11-mpi-cholesky",
        "1.5-mpi-cholesky",
    ] {
        let ours = Converted::ours(&Recording::unpack(name).traces, &["-label-deps"]);
        for file in names_in(ours.folder.path()).iter().filter(|file| file.ends_with(".rec")) {
            stdout_of(clean_command("recfix").arg("--check").arg(ours.path(file)));
        }
        // Laying out a large graph takes minutes, and reading it does not.
        let mut dot = clean_command("dot");
        let output = dot.args(["-Kosage", "-Tsvg"]).arg(ours.path("dag.dot")).output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        if name.ends_with("odd-names") {
            let svg = String::from_utf8(output.stdout).unwrap();
            assert!(
                ["back\\slash", "quo&quot;te", "&lt;b&gt;bold&lt;/b&gt;&amp;amp;"]
                    .iter()
                    .all(|text| svg.contains(text))
            );
            assert_eq!(
                stdout_of(
                    clean_command("recsel")
                        .args(["-c", "-e", "StartTime > 0"])
                        .arg(ours.path("tasks.rec"))
                ),
                "45\n"
            );
        }
    }
}

#[test]
#[ignore = "needs StarPU"]
fn the_state_statistics_are_the_same() {
    for name in ["1.4.7-cholesky", "1.4.7-out-of-core", "1.4.7-mpi-cholesky"] {
        let traces = &Recording::unpack(name);
        let table = |converted: Converted| {
            stdout_of(
                clean_command("python3")
                    .arg(starpu::tool("starpu_trace_state_stats.py"))
                    .arg(converted.path("trace.rec")),
            )
        };
        let ours = table(Converted::as_the_tool(&traces.traces, &[]));
        assert!(ours.contains("Overhead"), "{ours}");
        let theirs = table(Converted::theirs(&traces.traces, &[]));
        // With a correction for drift, a time can round to the next nanosecond.
        let [theirs_in_words, ours_in_words] =
            [&theirs, &ours].map(|table| table.replace(',', " "));
        side_files::assert_same(name, &theirs_in_words, &ours_in_words);
        assert!(ours == theirs || traces.traces.len() > 1, "{name}");
    }
}

/// What StarVZ does with a Paje file. Returns the kinds of row with their number of columns, and the tasks.
fn as_starvz_reads(converted: &Converted) -> (BTreeSet<(String, usize)>, BTreeSet<String>) {
    let steps = r#"set -eo pipefail; export LC_ALL=C; head='^(%|[0-7]\>)'
        { grep -E "$head" paje.trace; grep -Ev "$head" paje.trace | sort -s -V --key=2,2; } | sed 's/""/"x"/g' >sorted
        pj_dump -o -n --user-defined sorted"#;
    let dump = stdout_of(clean_command("bash").args(["-c", steps]).current_dir(&converted.folder));
    let rows: Vec<Vec<&str>> = dump.lines().map(|line| line.split(", ").collect()).collect();
    let tasks = rows.iter().filter(|row| row[2] == "Worker State" && row.len() > 8);
    (
        rows.iter().map(|row| (format!("{} {}", row[0], row[2]), row.len())).collect(),
        tasks.map(|row| [&row[1..3], &row[7..]].concat().join(",")).collect(),
    )
}

#[test]
#[ignore = "needs StarPU and pj_dump"]
fn starvz_finds_the_same_columns() {
    for name in ["1.4.7-out-of-core", "1.4.7-mpi-cholesky"] {
        let recording = Recording::unpack(name);
        let ours = as_starvz_reads(&Converted::as_the_tool(&recording.traces, &["-memory-states"]));
        assert!(ours.1.len() >= 160);
        assert_eq!(
            ours,
            as_starvz_reads(&Converted::theirs(&recording.traces, &["-memory-states"])),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs pj_dump"]
fn a_basic_header_has_no_extra_fields() {
    let flags = ["-basic-header", "-memory-states", "-comment"];
    for name in ["1.4.7-mpi-cholesky", "1.4.7-opencl", "1.4.7-contexts"] {
        let ours = Converted::ours(&Recording::unpack(name).traces, &flags);
        let text = ours.text("paje.trace");
        assert!(
            text.starts_with("# fxtail ")
                && text.lines().nth(1).unwrap().ends_with("prof_file_user_0")
        );
        assert!(!text.contains("JobId") && !text.contains("Handle"));
        assert!(pj_dump(&ours.path("paje.trace")).lines().all(|row| row.split(", ").count() <= 10));
    }
}

#[test]
#[ignore = "needs pj_dump"]
fn a_task_that_hung_lasts_until_its_job_was_killed() {
    let (_folder, tail) = unpack("hang-missing-in-paje");
    for flags in [&[][..], &["-no-counter", "-no-flops"]] {
        let dump = pj_dump(&Converted::ours(&tail, flags).path("paje.trace"));
        let rows = dump.lines().map(|row| row.split(", ").collect::<Vec<_>>());
        let hangs = rows.filter(|row| row[0] == "State" && row[7] == "hang");
        let milliseconds: f64 = hangs.map(|row| row[5].parse::<f64>().unwrap()).sum();
        assert_eq!((milliseconds / 100.0).round(), 312.0, "{flags:?}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_scheduler_animation_shows_its_parts() {
    let ours =
        Converted::ours(&Recording::unpack("1.4.7-lu-modular").traces, &["--only", "animation"]);
    let mut chromium = clean_command("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--dump-dom",
    ]);
    chromium.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", ours.path("profile").display()));
    let page = stdout_of(chromium.arg(format!("file://{}", ours.path("trace.html").display())));
    assert!(
        page.contains(r#"<div class="box">perfmodel_selector<b"#) && page.contains(" moves.</p>")
    );
}
