//! The flags and fields that starpu_fxt_tool has gained since 1.4.7.

use std::collections::BTreeMap;

use crate::{Converted, nanoseconds, records};
use support::{Recording, clean_command, pj_dump, stdout_of};

#[test]
fn a_task_is_ready_when_it_is_pushed() {
    let ours = Converted::ours(&Recording::unpack("1.4.7-cholesky").traces, &[]);
    let [tasks, steps] = ["tasks.rec", "sched_tasks.rec"].map(|name| ours.text(name));
    let pushes = records(&steps).into_iter().filter(|step| step["Type"] == "push");
    let pushes: BTreeMap<_, _> = pushes.map(|it| (it["JobId"], nanoseconds(it["Time"]))).collect();
    let ready = records(&tasks).into_iter().filter(|task| task.contains_key("ReadyTime"));
    let ready: BTreeMap<_, _> =
        ready.map(|it| (it["JobId"], nanoseconds(it["ReadyTime"]))).collect();
    assert!(ready.len() > 500 && ready == pushes);
}

#[test]
fn a_tile_names_its_parent_where_the_trace_does() {
    let data = |name| Converted::ours(&Recording::unpack(name).traces, &[]).text("data.rec");
    assert!(!data("1.4.7-cholesky").contains("ParentHandle"));
    let text = data("1.5-cholesky");
    let handles = records(&text);
    let is_listed = |parent: &str| handles.iter().any(|handle| handle["Handle"] == parent);
    let parents = handles.iter().map(|handle| handle["ParentHandle"]).filter(|&it| it != "0");
    let parents: Vec<_> = parents.collect();
    assert!(parents.len() > 100 && parents.into_iter().all(is_listed));
}

#[test]
#[ignore = "needs pj_dump"]
fn the_priority_comes_after_the_submit_order_on_request() {
    let recording = Recording::unpack("1.4.7-lu-modular");
    let rows = |ours: &Converted| {
        let dump = pj_dump(&ours.path("paje.trace"));
        let rows = dump.lines().map(|row| row.split(", ").map(String::from).collect::<Vec<_>>());
        rows.filter(|row| row[2] == "Worker State" && row.len() > 14).collect::<Vec<_>>()
    };
    let ours = Converted::ours(&recording.traces, &["-paje-priority"]);
    let text = ours.text("tasks.rec");
    let priorities: BTreeMap<_, _> = records(&text)
        .iter()
        .filter_map(|task| Some((task["JobId"], *task.get("Priority")?)))
        .collect();
    let mut with_priority = rows(&ours);
    assert!(with_priority.iter().any(|row| row[14] != "0"));
    for row in &mut with_priority {
        assert_eq!(row.remove(14), priorities[&*row[12]]);
    }
    assert!(with_priority == rows(&Converted::ours(&recording.traces, &[])));
}

#[test]
#[ignore = "needs graphviz"]
fn the_dag_shows_workers_and_iterations_on_request() {
    let recording = Recording::unpack("1.4.7-mpi-cholesky");
    let ours = Converted::ours(&recording.traces, &["-show-workers", "-iter-clusters"]);
    // For each inner cluster, how many workers and how many of the program's tasks it holds.
    let script = r#"BEG_G { graph_t outer, inner; node_t item; int count;
        for (outer = fstsubg($G); outer; outer = nxtsubg(outer))
            for (inner = fstsubg(outer); inner; inner = nxtsubg(inner)) {
                count = 0;
                for (item = fstnode(inner); item; item = nxtnode_sg(inner, item))
                    if (item.label == "chol*" || item.name == "worker*") count++;
                printf("%s %d\n", inner.name, count);
            } }"#;
    let clusters = stdout_of(clean_command("gvpr").arg(script).arg(ours.path("dag.dot")));
    let size = |name: &str| -> usize {
        let sizes = clusters.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        sizes.map(|size| size.parse::<usize>().unwrap()).sum()
    };
    assert_eq!([0, 1, 2, 3].map(|rank| size(&format!("cluster_{rank}_workers"))), [1; 4]);
    // The first step of ten tiles has a POTRF, 9 TRSMs, 9 SYRKs and 36 GEMMs.
    assert_eq!([size("cluster_iterations_0"), size("cluster_iterations_9")], [55, 1]);
}
