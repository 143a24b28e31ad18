//! What `run` knows of the programs that start a job elsewhere, and how our variables get there.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use super::command_text::{CommandText, read_text, shell_words};
use super::containers::APPTAINERS;
use crate::copier::OwnFolder;
use crate::os::environment::variable;
use crate::os::process::Process;
use crate::pipeline::job_identity::Variables;

const MPI_LAUNCHERS: [&str; 5] = ["mpirun", "mpiexec", "orterun", "prterun", "mpiexec.hydra"];
pub const SWITCH: &str = "STARPU_FXT_TRACE";
/// Open MPI 4 aborts, or drops the user's own list, if it gets ours beside one of these.
const OTHER_LISTS: [&str; 2] = ["mca_base_env_list", "mca_base_envar_file_prefix"];

/// The variables that carry `tracing` to every rank, and into a container.
///
/// Over ssh, Open MPI forwards only its own variables. A rank that traces then waits for ever in a
/// barrier that the others skip.
pub fn forwarding(
    tracing: &[(String, OsString)],
    folder: Option<&OwnFolder>,
    command: &CommandText,
) -> Vec<(String, OsString)> {
    let names: Vec<_> = tracing.iter().map(|(name, _)| name.as_str()).collect();
    let inherited = |name: &str| variable(name).map(|value| value.to_string_lossy().into_owned());
    let mut added: Vec<(String, OsString)> = Vec::new();
    let mut add = |name: &str, value: String| added.push((name.into(), value.into()));

    // Open MPI 4 starts its helper on each node by this command, and the ranks inherit from that.
    // Unlike a list of variables to forward, it goes with any flag of the user's.
    const AGENT: &str = "OMPI_MCA_orte_launch_agent";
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

    for (_, start) in APPTAINERS.iter().filter(|(program, _)| command.starts_any(&[program])) {
        // These pass --cleanenv.
        for (name, value) in tracing {
            add(&format!("{start}ENV_{name}"), value.to_string_lossy().into_owned());
        }
        // Apptainer fails on a node that lacks the folder.
        let path = folder.and_then(|folder| folder.path.to_str());
        if let Some(path) = path.filter(|path| !path.contains([',', ':']) && !spreads(command)) {
            let name = format!("{start}_BIND");
            let others = inherited(&name).map(|others| format!("{others},")).unwrap_or_default();
            add(&name, format!("{others}{path}"));
        }
    }
    added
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

/// What to say of a launcher, with these words and this environment, whose ranks we cannot all see.
pub fn blind_spot(words: &[String], variable: Variables) -> Option<String> {
    let program = Path::new(words.first()?).file_name()?.to_str()?;
    let option = |names: &[&str]| option_value(words, names);
    let number = |text: String| text.split('-').next()?.parse::<usize>().ok();
    let allocated = variable("SLURM_JOB_NUM_NODES").and_then(number);
    let nodes = if program == "srun" {
        let tasks = option(&["-n", "--ntasks"]).and_then(number).unwrap_or(usize::MAX);
        option(&["-N", "--nodes"]).and_then(number).or(allocated).unwrap_or(1).min(tasks)
    } else if is_launcher(program) {
        let listed = option(&["-H", "-host", "--host", "-hosts", "--hosts"]);
        let file = option(&["-hostfile", "--hostfile", "-machinefile", "--machinefile", "-f"]);
        let file = file.or_else(|| variable("PBS_NODEFILE")).or_else(|| variable("OAR_NODEFILE"));
        let hosts = listed.map(|hosts| hosts.replace(',', "\n"));
        let hosts = hosts.or_else(|| read_text(file?.as_ref()));
        let ranks = option(&["-n", "-np", "--np"]).and_then(number).unwrap_or(usize::MAX);
        hosts.map(|hosts| count_hosts(&hosts)).or(allocated).unwrap_or(1).min(ranks)
    } else {
        return None;
    };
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
            ("mpirun.openmpi ./solver", Some("4"), 4),
        ] {
            assert!(said(command, allocated).contains(&format!("on {nodes} nodes")), "{command}");
        }
        assert!(said("srun -n1 ./solver", Some("4")).contains("only once they flush"));
        for command in ["mpirun -np 4 ./solver", "mpirun -H a,a ./solver", "./solver -N 2"] {
            assert_eq!(said(command, None), "", "{command}");
        }
    }

    #[test]
    fn only_mpiruns_own_flag_counts_as_a_list() {
        let decides = |script: &str| decides_tracing_alone(&CommandText::read(&[script.into()]));
        assert!(decides("STARPU_FXT_TRACE=1 mpirun --tune list job"));
        assert!(!decides("STARPU_FXT_TRACE=1 mpirun job --auto-tune"));
    }

    #[test]
    fn apptainer_gets_the_variables_and_on_this_node_the_folder() {
        let folder = OwnFolder::direct("/scratch/f".into());
        let added = |command: &str| {
            let words: Vec<_> = command.split(' ').map(OsString::from).collect();
            let command = CommandText::read(&words);
            let added = forwarding(&[("ON".into(), "1".into())], Some(&folder), &command);
            Vec::from_iter(added.into_iter().map(|it| it.0).filter(|it| it.starts_with("APPT")))
        };
        assert_eq!(added("apptainer exec -e a.sif job"), ["APPTAINERENV_ON", "APPTAINER_BIND"]);
        assert_eq!(added("mpirun apptainer exec a.sif job"), ["APPTAINERENV_ON"]);
        assert!(added("job").is_empty());
    }
}
