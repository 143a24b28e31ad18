#!/bin/bash
#SBATCH --job-name=starpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=02:00:00
#
# usage: sbatch example.sbatch [OPTION of fxtail run]... PROGRAM [ARGUMENT]...
#
# The job's output gets one URL and one ssh command at the start, and one verdict at the end, also
# at the time limit. docs/cluster.md explains both. The option --push URL sends the job's metrics to
# your Prometheus. The traces stay private, in each node's $TMPDIR or /tmp.
set -euo pipefail

options=(
    # All nodes must share this folder. It has what outlives them: the verdict, the report
    # (job-ID.html), and each rank's result and Paje file. `fxtail open` serves it afterwards.
    --output "$SLURM_SUBMIT_DIR/fxtail-$SLURM_JOB_ID"
    # The most disk that a rank may take, however long the job runs.
    --keep 10G
    # Add --convert for one merged Paje file with the MPI messages, made after a normal end.
)

# StarPU wants a core for each worker, and srun would give a rank one CPU. So the ranks of a node
# share out its CPUs, unless you give sbatch --cpus-per-task. The list reads like "32(x2),64".
fewest=$(tr , '\n' <<<"${SLURM_JOB_CPUS_PER_NODE:-1}" | sort -n | sed -n '1s/[^0-9].*//;1p')
cpus=${SLURM_CPUS_PER_TASK:-$((fewest / ${SLURM_NTASKS_PER_NODE:-1}))}

# Without exec, Slurm kills srun as soon as this shell has died, and the verdict is lost.
# Without --kill-on-bad-exit, the other nodes can wait for a dead rank until the time limit.
exec srun --cpus-per-task "$cpus" --kill-on-bad-exit fxtail run "${options[@]}" "$@"
