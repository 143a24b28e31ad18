#!/bin/bash
#SBATCH --job-name=starpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=02:00:00
#
# usage: sbatch example.sbatch PROGRAM [ARGUMENT]...
#
# Each rank runs under an fxtail of its own, which prints its URL and an ssh tunnel command into
# the job's output, and a verdict at the end. What a rank recorded survives the time limit.
set -euo pipefail

# Where the node's service finds the traces, also if the site gives each job a private /tmp.
spool=/var/spool/fxtail
[ -d "$spool" ] || spool=${TMPDIR:-/tmp}

# STARPU_FXT_PREFIX keeps the traces private; --trace-dir would let the node's other users read them.
export STARPU_FXT_PREFIX=$spool
srun fxtail run --output "$SLURM_SUBMIT_DIR/fxtail-$SLURM_JOB_ID" -- "$@"
