//! `convert`'s Paje files, as `pj_dump` reads them unsorted, against the old converters' files.

use std::path::{Path, PathBuf};

use crate::Foreign;
use support::{clean_command, fxtail, stdout_of, unxz};

/// What a row is about, and its start and end in seconds.
pub type Row = (Vec<String>, [f64; 2]);

/// The states, links or containers of a Paje file, in a fixed order.
pub fn rows(paje: &Path, kind: &str) -> Vec<Row> {
    let dump = stdout_of(clean_command("pj_dump").args(["--float-precision", "9"]).arg(paje));
    let row = |line: &str| {
        let fields: Vec<_> = line.split(", ").collect();
        let about = match kind {
            "State" => [&fields[1..3], &fields[6..]].concat(),
            "Link" => fields[6..9].to_vec(),
            _ => vec![fields[1], fields[2], fields[6]],
        };
        (
            about.into_iter().map(String::from).collect(),
            [3, 4].map(|at| fields[at].parse().unwrap()),
        )
    };
    let mut rows: Vec<Row> = dump.lines().filter(|line| line.starts_with(kind)).map(row).collect();
    rows.sort_by(|a, b| a.0.cmp(&b.0).then(a.1[0].total_cmp(&b.1[0])));
    rows
}

#[track_caller]
fn assert_alike(ours: &[Row], theirs: &[Row], slack: f64) {
    assert!(!theirs.is_empty());
    assert_eq!(ours.len(), theirs.len());
    for (our, their) in ours.iter().zip(theirs) {
        let is_near = our.1.iter().zip(their.1).all(|(a, b)| (a - b).abs() <= slack);
        assert!(our.0 == their.0 && is_near, "{our:?} is not {their:?}");
    }
}

impl Foreign {
    pub fn convert(&self, flags: &[&str]) -> PathBuf {
        let folder = self.folder.path().join("converted");
        let mut convert = fxtail();
        convert.arg("convert").args(flags).args(self.map_flags()).arg("-d").arg(&folder);
        stdout_of(convert.arg("-i").args(&self.traces));
        folder.join("paje.trace")
    }

    fn reference(&self) -> PathBuf {
        let path = self.folder.path().join("reference.paje");
        std::fs::write(&path, unxz(&self.packed.join("reference.paje.xz"))).unwrap();
        path
    }
}

fn containers(paje: &Path) -> Vec<String> {
    rows(paje, "Container").into_iter().map(|(about, _)| about.join("/")).collect()
}

#[test]
#[ignore = "needs pj_dump"]
fn otf2_gives_otf22pajes_containers_and_states() {
    for name in ["otf2-eztrace-openmp", "otf2-eztrace-pthread", "otf2-mapped"] {
        let archive = Foreign::unpack(name);
        let (ours, theirs) = (archive.convert(&[]), archive.reference());
        assert_alike(&rows(&ours, "State"), &rows(&theirs, "State"), 2e-9);
        assert_eq!(containers(&ours), containers(&theirs), "{name}");
    }
}

#[test]
#[ignore = "needs pj_dump"]
fn otf2_messages_are_drawn_even_when_they_arrive_early() {
    let links = rows(&Foreign::unpack("otf2-eztrace-mpi").convert(&[]), "Link");
    assert_eq!(links.len(), 60);
    assert_eq!(links.iter().filter(|(_, [start, end])| end < start).count(), 21);
}

#[test]
#[ignore = "needs pj_dump"]
fn otf2_processes_stand_flat_or_under_their_hosts() {
    let archive = Foreign::unpack("otf2-mapped");
    let flat = archive.convert(&["--flat"]);
    assert_eq!(containers(&flat), ["0/0/0", "0/P/MPI Rank 0", "0/P/MPI Rank 1", "0/P/MPI Rank 2"]);
    assert_eq!((rows(&flat, "State").len(), rows(&flat, "Link").len()), (12363, 90));

    let hosts = archive.folder.path().join("hosts");
    std::fs::write(&hosts, "# the machines\r\nnode0.rack1.site slots=4\r\n").unwrap();
    let by_host = containers(&archive.convert(&["--hostfile", hosts.to_str().unwrap()]));
    for container in ["0/L2/site", "site/L1/rack1", "rack1/H/node0", "node0/P/MPI Rank 2"] {
        assert!(by_host.iter().any(|found| found == container), "{by_host:?}");
    }
}

#[test]
#[ignore = "needs pj_dump"]
fn rastro_gives_aky_converters_states_and_links() {
    let ranks = Foreign::unpack("rastro-mpi");
    let (ours, theirs) = (ranks.convert(&["--comment-text", "first\nsecond"]), ranks.reference());
    // aky_converter rounds both a time and its origin to 238 ns.
    for kind in ["State", "Link"] {
        assert_alike(&rows(&ours, kind), &rows(&theirs, kind), 477e-9);
    }
    assert_eq!(containers(&ours), containers(&theirs));
    assert!(std::fs::read_to_string(&ours).unwrap().contains("# first\n# second\n"));

    let counts = |flag| ["State", "Link"].map(|kind| rows(&ranks.convert(&[flag]), kind).len());
    assert_eq!([counts("--no-links"), counts("--no-states")], [[411, 0], [0, 136]]);
}

#[test]
#[ignore = "needs pj_dump"]
fn mapped_traces_give_the_states_that_summary_counts() {
    for name in
        ["eztrace-0.8-mpi", "eztrace-0.8-pthread", "fxt-probes-logged", "fxt-probes-parameter"]
    {
        let trace = Foreign::unpack(name);
        let paje = trace.convert(&[]);
        let states = rows(&paje, "State");
        let summary = trace.summary(&[]);
        for (state, total) in summary["states"].as_object().unwrap() {
            let named = states.iter().filter(|(about, _)| about[3] == *state);
            let times: Vec<_> = named.map(|(_, [start, end])| end - start).collect();
            assert_eq!(total["count"], times.len(), "{state} of {name}");
            assert!((times.iter().sum::<f64>() - total["seconds"].as_f64().unwrap()).abs() < 1e-8);
        }
        assert_eq!(summary["messages"]["matched"], rows(&paje, "Link").len());
    }
}

#[test]
#[ignore = "needs pj_dump"]
fn receives_get_their_messages_in_the_order_of_their_posting() {
    let links = rows(&Foreign::unpack("otf2-events").convert(&[]), "Link");
    let mut times: Vec<_> =
        links.iter().map(|(_, times)| times.map(|it| (it * 1e3).round() as u32)).collect();
    times.sort();
    assert_eq!(times, [[100, 400], [200, 300], [500, 900], [510, 800], [520, 700]]);
}
