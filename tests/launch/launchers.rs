//! Ranks that mpirun starts over ssh, and StarPU's own trace variables.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use support::scene::{Scene, finish, summaries};
use support::{fxtail, starpu, stdout_of};

/// As ssh does, it drops its options and the host, and passes on none of its environment.
const SSH: &str = r#"#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
shift
exec env -i PATH="$PATH" HOME="$HOME" USER="$USER" $(env | grep '^STARPU_' | grep -v _FXT_) sh -c "$*"
"#;

/// Runs a nested script in which `$TWO_NODES` starts an MPI job on two nodes. Returns what `run` said.
fn over_ssh(script: &str) -> (Scene, String) {
    over_ssh_by("./script", &[], script)
}

fn over_ssh_by(program: &str, args: &[&str], script: &str) -> (Scene, String) {
    let scene = Scene::new();
    fs::write(scene.path("tune"), "-x HOME\n").unwrap();
    let outer = "#!/bin/sh\nexec \"$(dirname \"$0\")\"/inner.sh\n";
    let inner = format!("#!/bin/sh\nset -e\n{script}\n");
    for (name, text) in [("ssh", SSH), ("script", outer), ("inner.sh", &inner)] {
        fs::write(scene.path(name), text).unwrap();
        fs::set_permissions(scene.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = scene.run_starpu(program);
    command.args(args);
    let job = starpu::program("mpi-cholesky");
    command.env("TWO_NODES", format!("--host localhost,127.0.0.2 -np 2 {} 3 100", job.display()));
    command.env("OMPI_MCA_plm_rsh_agent", scene.path("ssh")).env("STARPU_NCPU", "1");
    command.env("OMPI_MCA_btl", "self,tcp").env("OMPI_MCA_btl_tcp_if_include", "lo");
    let said = finish(&mut command, 0);
    (scene, said)
}

#[test]
#[ignore = "needs StarPU and Open MPI"]
fn ranks_that_start_over_ssh_all_trace_whatever_else_the_user_forwards() {
    for options in ["-x HOME", "--mca mca_base_env_list HOME", "--tune tune"] {
        let (scene, said) = over_ssh(&format!("mpirun {options} $TWO_NODES"));
        let runs = summaries(&scene.traces());
        assert_eq!(Vec::from_iter(runs.iter().map(|run| &run["rank"])), [0, 1], "{options}");
        assert!(said.contains("sees only this node"), "{said}");
        assert!(said.contains("`mpirun OPTIONS fxtail run -- PROGRAM`"), "{said}");
    }
}

#[test]
#[ignore = "needs StarPU and Open MPI"]
fn a_script_that_turns_tracing_off_does_so_on_every_node() {
    for script in [
        "STARPU_FXT_TRACE=0 mpirun $TWO_NODES",
        "unset STARPU_FXT_TRACE; mpirun $TWO_NODES",
        "STARPU_FXT_TRACE=0 mpirun --tune tune $TWO_NODES",
    ] {
        let (scene, said) = over_ssh(script);
        assert!(scene.traces().is_empty() && !said.contains("WARN"), "{script}: {said}");
    }
    let line = "STARPU_FXT_TRACE=0 mpirun --tune tune $TWO_NODES";
    let (scene, said) = over_ssh_by("sh", &["-c", line], "");
    assert!(scene.traces().is_empty() && said.contains("traced only if"), "{said}");
}

#[test]
#[ignore = "needs StarPU"]
fn starpus_own_conversion_lands_where_it_does_alone() {
    let scene = Scene::new();
    let mut command = scene.run_starpu("sh");
    command.args(["-c", "$0 init work=7 shutdown && test -s own/paje.trace"]);
    command.arg(starpu::program("steered-job"));
    let said = finish(command.env("STARPU_GENERATE_TRACE", "1").env("STARPU_FXT_PREFIX", "own"), 0);
    assert!(said.contains("STARPU_GENERATE_TRACE=1") && said.contains("7 tasks in"), "{said}");
    assert!(scene.path("own/prof_file_user_0").exists() && scene.path("own/dag.dot").exists());
    assert_eq!(summaries(&scene.traces())[0]["tasks_executed"], 7);
}

#[test]
#[ignore = "needs StarPU"]
fn and_is_moved_there_if_only_a_script_asks_for_it() {
    let scene = Scene::new();
    let mut command = scene.run_starpu("sh");
    command.args(["-c", "STARPU_GENERATE_TRACE=1 $0 init work=7 shutdown"]);
    let said = finish(command.arg(starpu::program("steered-job")), 0);
    assert!(said.contains("StarPU's own paje.trace"), "{said}");
    assert!(scene.path("paje.trace").exists() && scene.path("tasks.rec").exists());
    let left = fs::read_dir(scene.traces()[0].parent().unwrap()).unwrap();
    let mut convert = fxtail();
    convert.args(["convert", "-d", "again", "-i"]).args(left.map(|entry| entry.unwrap().path()));
    stdout_of(convert.current_dir(scene.path("")));
}
