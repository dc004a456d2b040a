#!/bin/bash
# A folder of files, shared among the tasks of a job array. Submitting it again does only what is missing.
#   sbatch jobs/array.sbatch --foreach='photos/*.png' jobs/folder.ini
#SBATCH --partition=main
#SBATCH --job-name=gpubatch
#SBATCH --array=0-3
#SBATCH --ntasks=1
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=4
#SBATCH --time=10

PATH=$PATH:$PWD/build # for a gpubatch that is built but not installed

srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    gpubatch --shard=slurm --resume --report="out/report-$SLURM_ARRAY_TASK_ID.json" "${@:-jobs/folder.ini}"
