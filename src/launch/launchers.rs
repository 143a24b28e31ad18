//! What `run` knows of the programs that start a job elsewhere, and how our variables get there.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use nix::unistd::{AccessFlags, access};

use super::command_text::{CommandText, shell_words};
use crate::copier::{Environment, PRELOAD_NAME};
use crate::os::environment::variable;
use crate::os::process::Process;
use crate::pipeline::job_identity::{Launch, Variables};

const MPI_LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "orterun", "prterun", "mpiexec.hydra"];
const AGENT: &str = "OMPI_MCA_orte_launch_agent";
pub const LOADER_VARIABLE: &str = "LD_PRELOAD";
pub const SWITCH: &str = "STARPU_FXT_TRACE";
/// Open MPI 4 aborts, or drops the user's own list, if it gets ours beside one of these.
const OTHER_LISTS: [&str; 2] = ["mca_base_env_list", "mca_base_envar_file_prefix"];

const MAX_HOST_FILE_BYTES: u64 = 256 << 10;

/// The variables that carry `tracing` to every rank.
///
/// Over ssh, Open MPI forwards only its own variables. A rank that traces then waits for ever in a
/// barrier that the others skip.
pub fn forwarding(
    tracing: &[(String, OsString)],
    command: &CommandText,
) -> Vec<(String, OsString)> {
    let names: Vec<_> = tracing.iter().map(|(name, _)| name.as_str()).collect();
    let mut added: Vec<(String, OsString)> = Vec::new();
    let mut add = |name: &str, value: String| added.push((name.into(), value.into()));

    // Open MPI 4 starts its helper on each node by this command, and the ranks inherit from that.
    // Unlike a list of variables to forward, it goes with any flag of the user's. If a script turns
    // the switch off, preload/forwarding.rs does the same here.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+".contains(c);
    let job_sets_switch = command.text.contains(SWITCH);
    let ours = tracing.iter().filter(|(name, _)| name != SWITCH || !job_sets_switch);
    let assignments = ours.filter_map(|(name, value)| {
        let value = value.to_str().filter(|value| value.chars().all(is_plain))?;
        Some(format!("{name}={value} "))
    });
    let agent = inherited(AGENT).unwrap_or("orted".into());
    add(AGENT, format!("env {}{agent}", assignments.collect::<String>()));
    // That gives our values. Whatever the job makes of the switch must reach the other nodes too.
    if job_sets_switch && names.contains(&SWITCH) {
        add("OMPI_MCA_mca_base_env_list_internal", SWITCH.into());
    }

    // Open MPI 5 forwards what matches these patterns.
    const PATTERNS: &str = "PMIX_MCA_pmdl_ompi_include_envars";
    let patterns = inherited(PATTERNS).unwrap_or("OMPI_*,OPAL_*".into());
    add(PATTERNS, format!("{patterns},{}", names.join(",")));
    added
}

pub fn inherited(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_string_lossy().into_owned())
}

/// Whether the command may start processes on other nodes, in our environment. Open MPI's ssh
/// passes on none of that, but the command does not tell which MPI it is.
pub fn may_leave_node(command: &CommandText) -> bool {
    let environment = Environment::own();
    let variable = |name: &str| environment.text(name);
    if Launch::by_launcher(&variable).is_some_and(|launch| launch.may_have_peers()) {
        return false;
    }
    let allocated = || allocated_nodes(&variable);
    nodes_of(&command.words, &variable).or_else(allocated).is_some_and(|nodes| nodes > 1)
}

/// Whether the command names a launcher of ranks.
pub fn spreads(command: &CommandText) -> bool {
    command.starts_any(&MPI_LAUNCHERS) || command.starts_any(&["srun"])
}

/// Whether the job sets the switch itself, and keeps us from carrying its value to other nodes.
pub fn decides_tracing_alone(command: &CommandText) -> bool {
    let has_list = |list: &&str| {
        command.text.contains(list) || variable(&format!("OMPI_MCA_{list}")).is_some()
    };
    let has_list_file = shell_words(&command.text).any(|word| ["-tune", "--tune"].contains(&word));
    command.text.contains(SWITCH) && (has_list_file || OTHER_LISTS.iter().any(has_list))
}

/// Where the MPICH launcher that has started us listens. Its helper on each node is told that.
pub fn hydra_address() -> Option<String> {
    variable("MPI_LOCALRANKID")?;
    let own = Process::find(std::process::id());
    let mut ancestors = std::iter::successors(own, |child| Process::find(child.parent));
    let helper = ancestors.find(|process| process.name == "hydra_pmi_proxy")?;
    option_value(&helper.command(), &["--control-port"])
}

pub fn is_launcher(program: &str) -> bool {
    program == "srun" || MPI_LAUNCHERS.iter().any(|launcher| program.starts_with(launcher))
}

/// On how many nodes a launcher may start ranks. `None` if the words start no launcher.
fn nodes_of(words: &[String], variable: Variables) -> Option<usize> {
    let program = Path::new(words.first()?).file_name()?.to_str()?;
    let option = |names: &[&str]| option_value(before_program(words), names);
    let number = |text: String| text.split('-').next()?.parse::<usize>().ok();
    let (nodes, ranks) = if program == "srun" {
        (option(&["-N", "--nodes"]).and_then(number), option(&["-n", "--ntasks"]))
    } else if is_launcher(program) {
        let listed = option(&["-H", "-host", "--host", "-hosts", "--hosts"]);
        let file = option(&["-hostfile", "--hostfile", "-machinefile", "--machinefile", "-f"]);
        let listed = listed.map(|hosts| count_hosts(&hosts.replace(',', "\n")));
        (listed.or_else(|| count_hosts_in(&file?)), option(&["-n", "-np", "--np"]))
    } else {
        return None;
    };
    let nodes = nodes.or_else(|| allocated_nodes(variable)).unwrap_or(1);
    Some(nodes.min(ranks.and_then(number).unwrap_or(usize::MAX)))
}

/// A launcher's own words. Those after its program are the program's, and may look the same.
fn before_program(words: &[String]) -> &[String] {
    let is_executable = |path: &Path| path.is_file() && access(path, AccessFlags::X_OK).is_ok();
    let search_path = variable("PATH").unwrap_or_default();
    let is_program = |pair: &[String]| match pair[1].contains('/') {
        true => is_executable(Path::new(&pair[1])),
        // An option's value may have a program's name, as in `--partition test`.
        false if pair[0].starts_with('-') => false,
        false => std::env::split_paths(&search_path).any(|it| is_executable(&it.join(&pair[1]))),
    };
    &words[..words.windows(2).position(is_program).map_or(words.len(), |at| at + 1)]
}

/// How many nodes the batch system has given the job.
fn allocated_nodes(variable: Variables) -> Option<usize> {
    let file = ["PBS_NODEFILE", "OAR_NODEFILE", "LSB_DJOB_HOSTFILE"].into_iter().find_map(variable);
    let counted = || ["SLURM_JOB_NUM_NODES", "FLUX_JOB_NNODES"].into_iter().find_map(variable);
    file.and_then(|file| count_hosts_in(&file)).or_else(|| counted()?.parse().ok())
}

/// What to say of an Open MPI that a script has started with tracing off, where no library
/// passes that on.
pub fn uneven_switch(environment: &Environment) -> Option<&'static str> {
    let has_library = environment.text(LOADER_VARIABLE).is_some_and(|it| it.contains(PRELOAD_NAME));
    let agent = environment.text(AGENT).filter(|_| !has_library)?;
    (agent.starts_with(&format!("env {SWITCH}=1 ")) && !environment.turns_tracing_on()).then_some(
        "a script has turned tracing off, but ranks that Open MPI starts on other nodes will still \
         trace, and wait for the others for ever; there, also unset OMPI_MCA_orte_launch_agent",
    )
}

/// What to say of a launcher, with these words and this environment, whose ranks we cannot all see.
pub fn blind_spot(words: &[String], variable: Variables) -> Option<String> {
    let program = Path::new(words.first()?).file_name()?.to_str()?;
    let nodes = nodes_of(words, variable)?;
    let remedy =
        format!("put fxtail after the launcher: `{program} OPTIONS fxtail run -- PROGRAM`");
    match nodes {
        2.. => Some(format!(
            "{program} may start ranks on {nodes} nodes, and this fxtail sees only this node. To \
             see all, {remedy}"
        )),
        _ if program == "srun" => Some(format!(
            "Slurm starts the ranks of srun out of this fxtail's reach, so they show only once \
             they flush, and only on this node. To see them at once, {remedy}"
        )),
        _ => None,
    }
}

/// The first value of an option, written as `-N 2`, `-N2` or `--nodes=2`.
fn option_value(words: &[String], names: &[&str]) -> Option<String> {
    words.iter().enumerate().skip(1).find_map(|(index, word)| {
        names.iter().find_map(|name| match word.strip_prefix(name)? {
            "" => words.get(index + 1).cloned(),
            rest if rest.starts_with('=') => Some(rest[1..].to_owned()),
            rest => rest.starts_with(|c: char| c.is_ascii_digit()).then(|| rest.to_owned()),
        })
    })
}

fn count_hosts_in(path: &str) -> Option<usize> {
    let mut bytes = Vec::new();
    // Reading a pipe would take the list from the launcher.
    let file = Path::new(path).is_file().then(|| File::open(path).ok())??;
    file.take(MAX_HOST_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(count_hosts(&String::from_utf8_lossy(&bytes)))
}

fn count_hosts(lines: &str) -> usize {
    let first_words = lines.lines().filter_map(|line| line.split_whitespace().next());
    let hosts = first_words.filter(|word| !word.starts_with('#'));
    hosts.filter_map(|host| host.split(':').next()).collect::<BTreeSet<_>>().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(command: &str, allocated: Option<&str>) -> String {
        let words: Vec<_> = command.split(' ').map(String::from).collect();
        let variable = |name: &str| Some(allocated.filter(|_| name.ends_with("_NODES"))?.into());
        blind_spot(&words, &variable).unwrap_or_default()
    }

    #[test]
    fn the_nodes_are_counted_from_the_options_and_then_from_the_allocation() {
        for (command, allocated, nodes) in [
            ("srun ./solver", Some("4"), 4),
            ("/usr/bin/srun -N2 ./solver", Some("4"), 2),
            ("srun --nodes=3-5 -n 8 ./solver", None, 3),
            ("mpirun -np 8 --host a:2,b:2,a ./solver", None, 2),
            ("srun --partition test -N 2 /bin/sh -N 10000", Some("4"), 2),
            ("srun -n 8 /bin/sh -N 10000", Some("4"), 4),
            ("mpirun.openmpi ./solver", Some("4"), 4),
        ] {
            assert!(said(command, allocated).contains(&format!("on {nodes} nodes")), "{command}");
        }
        assert!(said("srun -n1 ./solver", Some("4")).contains("only once they flush"));
        for command in [
            "mpirun -np 4 ./solver",
            "mpirun -H a,a ./solver",
            "./solver -N 2",
            "mpirun -np 4 sh -H a,b",
            "mpirun --oversubscribe /bin/sh -H a,b",
        ] {
            assert_eq!(said(command, None), "", "{command}");
        }
    }

    #[test]
    fn only_mpiruns_own_flag_counts_as_a_list() {
        let decides = |script: &str| decides_tracing_alone(&CommandText::of(&[script.into()]));
        assert!(decides("STARPU_FXT_TRACE=1 mpirun --tune list job"));
        assert!(!decides("STARPU_FXT_TRACE=1 mpirun job --auto-tune"));
    }
}
