#!/bin/bash
# One job on nodes without GPUs, with a rank on each and a thread for each core.
#   sbatch jobs/cpu.sbatch [FLAG]... [JOB.ini]
#SBATCH --partition=main
#SBATCH --job-name=gpubatch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=10

PATH=$PATH:$PWD/build # for a gpubatch that is built but not installed

srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
    gpubatch --backend=cpu "${@:-jobs/rectangular_product.ini}"
