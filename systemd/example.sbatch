#!/bin/bash
#SBATCH --job-name=starpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=02:00:00
#
# usage: sbatch example.sbatch PROGRAM [ARGUMENT]...
#
# The job's output gets one URL and one ssh command at the start, and one verdict at the end, also
# at the time limit. docs/cluster.md explains both.
set -euo pipefail

# The traces stay on each node's own disk: where the node's service finds them, if there is one.
# STARPU_FXT_PREFIX keeps them private; --trace-dir would let the node's other users read them.
spool=/var/spool/fxtail
[ -d "$spool" ] || spool=${TMPDIR:-/tmp}
export STARPU_FXT_PREFIX=$spool

options=(
    # All nodes must share this folder. It has what outlives them: the verdict, the report
    # (job-ID.html), and each rank's result and Paje file. `fxtail open` serves it afterwards.
    --output "$SLURM_SUBMIT_DIR/fxtail-$SLURM_JOB_ID"
    # The most disk that a rank may take, however long the job runs.
    --keep 10G
    # Other users of the nodes do not see the page.
    --per-user
    # Add --convert for one merged Paje file with the MPI messages, made after a normal end.
)

# Without exec, Slurm kills srun as soon as this shell has died, and the verdict is lost.
# Without --kill-on-bad-exit, the other nodes can wait for a dead rank until the time limit.
exec srun --kill-on-bad-exit fxtail run "${options[@]}" -- "$@"
