#include "cli/launch.h"

#include <stdlib.h>

static bool is_first_on_gpu(const RankInfo *infos, int rank)
{
    for (int other = rank - 1; other >= 0; other--)
        if (ranks_share_device(&infos[other], &infos[rank]))
            return false;
    return true;
}

/* The first rank that shares its GPU while its node has one that no rank uses, or NO_RANK. */
static int find_crowded(const RankInfo *infos, int ranks)
{
    for (int first = 0; first < ranks; first++) {
        if (infos[first].node.rank != 0 || !*infos[first].device.bus_id)
            continue;
        int used = 0, present = 0, crowded = NO_RANK;
        for (int rank = ranks - 1; rank >= first; rank--)
            if (ranks_share_node(&infos[rank], &infos[first])) {
                bool own = is_first_on_gpu(infos, rank);
                used += own;
                crowded = own ? crowded : rank;
                present = (int)greatest(present, infos[rank].node.gpus);
            }
        if (crowded != NO_RANK && used < present)
            return crowded;
    }
    return NO_RANK;
}

/* The first rank that is held to one core while its node has cores that no rank may use, or NO_RANK. */
static int find_pinned(const RankInfo *infos, int ranks)
{
    for (int rank = 0; rank < ranks; rank++)
        if (infos[rank].node.on_one_core && infos[rank].node.idle_cores > 0 && infos[rank].node.asked_threads != 1)
            return rank;
    return NO_RANK;
}

static long variable(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : -1;
}

/* mpirun starts its own helpers with srun, so its ranks see a job step too. */
static bool started_by_srun(void)
{
    return variable("SLURM_STEP_NUM_TASKS") > 0 && !getenv("OMPI_COMM_WORLD_SIZE") && !getenv("MPI_LOCALNRANKS");
}

void launch_warn(const RankInfo *infos, int ranks, bool threads_set, const Log *log)
{
    int crowded = find_crowded(infos, ranks), pinned = threads_set ? NO_RANK : find_pinned(infos, ranks);
    if (crowded != NO_RANK)
        log_warning(log, "rank %d on %s shares the GPU %s while another GPU there is idle; %s", crowded,
                    infos[crowded].node.host, infos[crowded].device.bus_id,
                    started_by_srun()        ? "give srun --gpus-per-node, and no --gpu-bind"
                    : getenv("SLURM_JOB_ID") ? "with mpirun, give sbatch --gpus-per-node, and not --gpus-per-task"
                                             : "let every rank see all of them: unset CUDA_VISIBLE_DEVICES");
    if (pinned != NO_RANK)
        log_warning(log, "rank %d on %s is pinned to one core while %d more there %s idle; %s", pinned,
                    infos[pinned].node.host, infos[pinned].node.idle_cores,
                    infos[pinned].node.idle_cores == 1 ? "is" : "are",
                    started_by_srun() ? "give srun --cpus-per-task" : "give mpirun --bind-to none");
}

void launch_warn_of_copies(int ranks)
{
    long tasks = variable("SLURM_STEP_NUM_TASKS");
    if (ranks == 1 && tasks > 1 && started_by_srun())
        log_warning(&(Log){.speaks = variable("SLURM_PROCID") == 0},
                    "srun started %ld separate copies, each of one rank; give it --mpi=pmix (--mpi=pmi2 for MPICH)",
                    tasks);
}
