#!/bin/bash
# One job over the GPUs of several nodes, for a site whose srun cannot start MPI.
#   sbatch jobs/gpus_mpirun.sbatch [FLAG]... [JOB.ini]
# Under mpirun, --gpus-per-task would show all ranks of a node the same GPU. Given the whole set, each takes its own
# and can reach the others'.
#SBATCH --partition=main
#SBATCH --job-name=gpubatch
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --time=10

PATH=$PATH:$PWD/build # for a gpubatch that is built but not installed

mpirun -np "$SLURM_NTASKS" --bind-to none gpubatch "${@:-jobs/rectangular_product.ini}"
