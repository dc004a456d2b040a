#!/bin/bash
# A job that outlasts the time limit: it saves its state shortly before, and goes back into the queue.
#   sbatch jobs/long.sbatch [FLAG]... [JOB.ini]
# The signal comes 5 minutes before the limit. Allow more if writing all of the job's arrays takes longer.
#SBATCH --partition=main
#SBATCH --job-name=gpubatch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --time=60
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

PATH=$PATH:$PWD/build # for a gpubatch that is built but not installed
report=out/report-$SLURM_JOB_ID.json
most_restarts=50 # a job that gets nowhere within the limit must not go round for ever
rm -f "$report"

srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
    gpubatch --checkpoint="out/checkpoint-$SLURM_JOB_ID" --resume --report="$report" "${@:-jobs/heat.ini}"
status=$?

# When the first rank exits with 75, srun kills the others and may return their status instead.
if [ $status = 75 ] || grep -qs '"exit_status": 75' "$report"; then
    [ "${SLURM_RESTART_COUNT:-0}" -lt $most_restarts ] || exit 75
    scontrol requeue "$SLURM_JOB_ID"
    exit
fi
exit $status
