//! Which job a process belongs to. This is the only place that decides it.
//!
//! Whoever sees the process's environment calls [`Launch::from_environment`], and keeps the answer
//! in the tail file. Whoever reads the trace then calls [`JobFacts::job_id`], and publishes the id
//! with the run.

use serde::{Deserialize, Serialize};

/// `fxtail run` gives its job's id to the processes that it starts in this variable.
pub const JOB_ID_VARIABLE: &str = "FXTAIL_JOB_ID";
/// MPICH's launcher gives its ranks no key, so `fxtail run` gives its address in this variable.
pub const HYDRA_VARIABLE: &str = "FXTAIL_HYDRA_ADDRESS";

/// Slurm, PBS, OAR and LSF, in that order.
const BATCH_JOB_VARIABLES: [&str; 6] =
    ["SLURM_JOB_ID", "SLURM_JOBID", "PBS_JOBID", "OAR_JOB_ID", "OAR_JOBID", "LSB_JOBID"];
/// Open MPI's job number has only 16 bits that vary, so its random transport key counts too.
const MPIRUN_KEY_VARIABLES: [&str; 5] = [
    "PMIX_NAMESPACE",
    "OMPI_MCA_ess_base_jobid",
    "OMPI_MCA_orte_precondition_transports",
    "I_MPI_HYDRA_UUID",
    HYDRA_VARIABLE,
];
/// Slurm numbers its batch, extern and interactive steps from here up. They start no ranks.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;
const TURN_MARK: &str = "-run-";
const MAX_ID_CHARACTERS: usize = 96;

/// How a process was started, as its environment tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
pub struct Launch {
    /// The same for all processes of one launch, on every node.
    pub id: String,
    /// The number that the launcher gave the process. A program without MPI has one too.
    pub rank: Option<u32>,
    /// How many processes the launcher started. Not every launcher tells.
    pub ranks: Option<u32>,
}

/// Looks up an environment variable. An empty one counts as unset.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Launch {
    /// The innermost launcher wins: mpirun may run inside a Slurm step, and both under `run`.
    pub fn from_environment(variable: Variables) -> Option<Launch> {
        let by_run =
            || Some(Launch { id: file_safe(&variable(JOB_ID_VARIABLE)?), ..Self::default() });
        Launch::by_launcher(variable).or_else(by_run)
    }

    /// Flux may run inside a Slurm step, and both of them can set the variables of PALS.
    pub fn by_launcher(variable: Variables) -> Option<Launch> {
        [Launch::by_mpirun, Launch::by_flux, Launch::by_srun, Launch::by_pals]
            .iter()
            .find_map(|launcher| launcher(variable))
    }

    /// The launch of a `fxtail run` with this environment. Without a launcher, `run` is one itself.
    pub fn of_run(variable: Variables, host: &str, pid: u32, unix_seconds: u64) -> Launch {
        Launch::by_launcher(variable).unwrap_or_else(|| {
            let host = host.split('.').next().unwrap_or_default();
            let id = match batch_job(variable) {
                Some(job) => format!("{job}.{host}-{pid}"),
                None => format!("{host}-{pid}-{unix_seconds:x}"),
            };
            Launch { id: file_safe(&id), ..Launch::default() }
        })
    }

    /// That of a rank's second, third or later `run` within one launch.
    pub fn at_turn(&self, turn: u32) -> Launch {
        Launch { id: format!("{}{TURN_MARK}{turn}", self.id), ..self.clone() }
    }

    pub fn is_later_turn_of(&self, first: &Launch) -> bool {
        self.id.strip_prefix(&first.id).is_some_and(|rest| rest.starts_with(TURN_MARK))
    }

    pub fn may_have_peers(&self) -> bool {
        self.rank.is_some() && self.ranks.is_none_or(|ranks| ranks > 1)
    }

    fn by_mpirun(variable: Variables) -> Option<Launch> {
        // srun sets PMI's variables too, so they count only beside Intel MPI's key or MPICH's.
        let (rank, ranks) = match variable("I_MPI_HYDRA_UUID").or_else(|| variable(HYDRA_VARIABLE))
        {
            // With -pmi-port, MPICH gives the rank another name, and no size.
            Some(_) if variable("PMI_RANK").is_none() => ("PMI_ID", "PMI_SIZE"),
            Some(_) => ("PMI_RANK", "PMI_SIZE"),
            None => ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        };
        let rank = number(variable, rank)?;
        let key: String = MPIRUN_KEY_VARIABLES.iter().filter_map(|name| variable(name)).collect();
        if key.is_empty() {
            return None;
        }
        let id = hashed_id("mpirun", &key, variable);
        Some(Launch { id, rank: Some(rank), ranks: number(variable, ranks) })
    }

    fn by_flux(variable: Variables) -> Option<Launch> {
        Some(Launch {
            id: hashed_id("flux", &variable("FLUX_JOB_ID")?, variable),
            rank: Some(number(variable, "FLUX_TASK_RANK")?),
            ranks: number(variable, "FLUX_JOB_SIZE"),
        })
    }

    /// HPE's `mpiexec` and `aprun`.
    fn by_pals(variable: Variables) -> Option<Launch> {
        Some(Launch {
            id: hashed_id("pals", &variable("PALS_APID")?, variable),
            rank: Some(number(variable, "PALS_RANKID")?),
            ranks: number(variable, "PMI_SIZE"),
        })
    }

    fn by_srun(variable: Variables) -> Option<Launch> {
        let job = variable("SLURM_JOB_ID")?;
        let step = number(variable, "SLURM_STEP_ID")?;
        // Under `srun --pty` a person starts one program after another, and under a launcher that
        // is not known here the step's tasks are that launcher's helpers.
        let is_indirect = variable("SLURM_PTY_PORT").is_some()
            || variable("MPI_LOCALRANKID").is_some()
            || variable("OMPI_COMM_WORLD_RANK").is_some();
        if step >= FIRST_SPECIAL_STEP || is_indirect {
            return None;
        }
        // A requeued job keeps its number, and may count its steps from 0 again.
        let id = match number(variable, "SLURM_RESTART_COUNT") {
            Some(restarts @ 1..) => format!("{job}.{step}-restart-{restarts}"),
            _ => format!("{job}.{step}"),
        };
        Some(Launch {
            id: file_safe(&id),
            rank: number(variable, "SLURM_PROCID"),
            ranks: number(variable, "SLURM_STEP_NUM_TASKS"),
        })
    }
}

/// The id that the batch system has given the job, if there is one.
pub fn batch_job(variable: Variables) -> Option<String> {
    BATCH_JOB_VARIABLES.iter().find_map(|name| variable(name))
}

/// All that may tell a process's job, the most reliable first.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobFacts<'a> {
    pub launch: Option<&'a Launch>,
    /// The batch system's id for the job. It is used only if there is no launch.
    pub hpc_job: Option<&'a str>,
    /// StarPU's key, which is only the second in which the job met its first barrier.
    pub mpi_key: Option<u64>,
    pub host: &'a str,
    pub pid: u32,
}

impl JobFacts<'_> {
    /// The id is fit for a file name, whatever a tail file or a trace holds.
    pub fn job_id(&self) -> String {
        let id = match (self.launch, self.hpc_job, self.mpi_key) {
            (Some(launch), _, _) if !launch.id.is_empty() => launch.id.clone(),
            (_, Some(job), Some(key)) => format!("{job}.mpi-{key}"),
            (_, Some(job), None) => job.to_owned(),
            (_, None, Some(key)) => format!("mpi-{key}"),
            (_, None, None) => format!("{}-{}", self.host, self.pid),
        };
        file_safe(&id)
    }
}

fn hashed_id(launcher: &str, key: &str, variable: Variables) -> String {
    let batch = batch_job(variable).map(|job| format!("{job}.")).unwrap_or_default();
    file_safe(&format!("{batch}{launcher}-{:08x}", crc32fast::hash(key.as_bytes())))
}

fn number(variable: Variables, name: &str) -> Option<u32> {
    variable(name)?.parse().ok()
}

fn file_safe(id: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' };
    id.chars().take(MAX_ID_CHARACTERS).map(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(environment: &str) -> Option<Launch> {
        Launch::from_environment(&|name| {
            let mut pairs = environment.split(' ').filter_map(|pair| pair.split_once('='));
            pairs.find(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
        })
    }

    #[test]
    fn a_slurm_step_is_a_job_but_a_batch_script_or_a_shell_is_none() {
        let step = "SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=8";
        let expected = Launch { id: "7.2".into(), rank: Some(3), ranks: Some(8) };
        assert_eq!(launch(&format!("{step} FXTAIL_JOB_ID=outer")), Some(expected));
        assert_eq!(launch(&format!("{step} SLURM_RESTART_COUNT=1")).unwrap().id, "7.2-restart-1");
        assert_eq!(launch(&format!("{step} SLURM_PTY_PORT=1")), None);
        assert_eq!(launch("SLURM_JOB_ID=7 SLURM_PROCID=0"), None);
        assert_eq!(launch("SLURM_JOB_ID=7 SLURM_STEP_ID=4294967290"), None);
    }

    #[test]
    fn the_ranks_of_mpirun_agree_although_only_some_are_in_a_step() {
        let job = "SLURM_JOB_ID=7 PMIX_NAMESPACE=99 OMPI_COMM_WORLD_SIZE=2";
        let near = launch(&format!("{job} OMPI_COMM_WORLD_RANK=0")).unwrap();
        let far = launch(&format!("{job} OMPI_COMM_WORLD_RANK=1 SLURM_STEP_ID=0")).unwrap();
        assert_eq!((&near.id, far.rank, far.ranks), (&far.id, Some(1), Some(2)));
        let next = launch(&format!("PMIX_NAMESPACE=100 {job} OMPI_COMM_WORLD_RANK=0")).unwrap();
        assert_ne!(near.id, next.id);
    }

    #[test]
    fn the_ranks_of_flux_pals_and_mpich_with_a_port_agree() {
        for (job, rank, ranks) in [
            (
                "SLURM_JOB_ID=7 SLURM_STEP_ID=0 FLUX_JOB_ID=ƒa FLUX_JOB_SIZE=2",
                "FLUX_TASK_RANK",
                Some(2),
            ),
            ("PBS_JOBID=7 PALS_APID=c0ffee", "PALS_RANKID", None),
            ("FXTAIL_HYDRA_ADDRESS=n1:4000", "PMI_ID", None),
        ] {
            let [first, second] = [0, 1].map(|number| launch(&format!("{job} {rank}={number}")));
            let id = first.unwrap().id;
            assert_eq!(second, Some(Launch { id, rank: Some(1), ranks }), "{job}");
        }
    }

    #[test]
    fn starpus_key_is_the_last_resort_and_no_id_is_a_path() {
        let facts = JobFacts { mpi_key: Some(5), host: "n1", pid: 9, ..JobFacts::default() };
        assert_eq!(facts.job_id(), "mpi-5");
        assert_eq!(JobFacts { mpi_key: None, ..facts }.job_id(), "n1-9");
        let launch = Launch { id: "../a b".into(), ..Launch::default() };
        assert_eq!(JobFacts { launch: Some(&launch), ..facts }.job_id(), ".._a_b");
    }
}
