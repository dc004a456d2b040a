#!/bin/bash
# One job over the GPUs of several nodes, one GPU a task.
#   sbatch jobs/gpus_srun.sbatch [FLAG]... [JOB.ini]
# Each rank sees all the GPUs of its node, and takes its own. With --gpus-per-task it might not reach the others'.
#SBATCH --partition=main
#SBATCH --job-name=gpubatch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --time=10

PATH=$PATH:$PWD/build # for a gpubatch that is built but not installed

# Some versions of srun do not inherit --cpus-per-task.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit \
    gpubatch "${@:-jobs/rectangular_product.ini}"
