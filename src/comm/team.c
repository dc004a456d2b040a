#include "comm/team.h"

#include <glob.h>
#include <mpi.h>
#include <stdlib.h>

/* MPI counts are ints. */
#define LARGEST_COUNT (INT64_C(1) << 27)

static MPI_Comm communicator(const Team *team)
{
    return MPI_Comm_f2c(team->handle);
}

static Team team_of(MPI_Comm comm)
{
    Team team = {.handle = MPI_Comm_c2f(comm)};
    MPI_Comm_rank(comm, &team.rank);
    MPI_Comm_size(comm, &team.size);
    return team;
}

static int thread_level; /* that MPI granted */

/* Where there is one, the site may have set MPI up for it, in files that the environment would override. */
static bool has_fast_network(void)
{
    glob_t found = {0};
    bool any = glob("/sys/class/{infiniband,cxi}/*", GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

static bool needs_no_network(void)
{
    const char *all = getenv("OMPI_COMM_WORLD_SIZE"), *here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (!all || !here || strcmp(all, here) != 0 || getenv("OMPI_MCA_pml") || getenv("OMPI_MCA_btl") ||
        getenv("OMPI_MCA_mtl"))
        return false;
    return strcmp(all, "1") == 0 || !has_fast_network();
}

Team team_start(int *argc, char ***argv)
{
    bool alone = !getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMIX_RANK") && !getenv("PMI_RANK");
    /* Looking for networks, and for the helper daemon that a lone process does not need, takes a third of a second. */
    if (alone || needs_no_network()) {
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", alone ? "self" : "self,vader", 0);
    }
    if (alone) {
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
        /* Processes that start and end together would race to make and remove one shared folder. */
        setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
#ifdef OPEN_MPI
        /* It would abort in a job step that has no PMI, such as an interactive shell. */
        unsetenv("SLURM_STEP_ID");
#endif
    }
    MPI_Init_thread(argc, argv, MPI_THREAD_SERIALIZED, &thread_level);
    return team_of(MPI_COMM_WORLD);
}

bool team_thread_may_call(void)
{
    return thread_level >= MPI_THREAD_SERIALIZED;
}

bool team_allows_threads(const Team *team)
{
    return team_reduce_one(team, REDUCE_MIN, team_thread_may_call());
}

void team_stop(const Team *team)
{
    /* A launcher kills the others once one rank exits with a failure, so all finish their clean-up first. */
    MPI_Barrier(communicator(team));
    MPI_Finalize();
}

Team team_on_node(const Team *team)
{
    MPI_Comm node;
    MPI_Comm_split_type(communicator(team), MPI_COMM_TYPE_SHARED, team->rank, MPI_INFO_NULL, &node);
    return team_of(node);
}

Team team_split(const Team *team, int size)
{
    MPI_Comm group;
    MPI_Comm_split(communicator(team), team->rank / size, team->rank, &group);
    Team part = team_of(group);
    part.first = team->first + team->rank - part.rank;
    return part;
}

bool team_is_on_one_node(const Team *team)
{
    if (team->size == 1)
        return true;
    Team neighbours = team_on_node(team);
    team_release(&neighbours);
    return neighbours.size == team->size;
}

void team_release(Team *team)
{
    MPI_Comm comm = communicator(team);
    MPI_Comm_free(&comm);
}

void team_meet(const Team *team)
{
    if (team->size > 1)
        MPI_Barrier(communicator(team));
}

bool team_agree(const Team *team, Error *error)
{
    int64_t failed = team_reduce_one(team, REDUCE_MIN, error_ok(error) ? team->size : team->rank);
    if (failed < team->size)
        team_broadcast(team, (int)failed, error, sizeof *error);
    return error_ok(error);
}

void team_broadcast(const Team *team, int root, void *data, int64_t bytes)
{
    for (int64_t done = 0; done < bytes && team->size > 1; done += LARGEST_COUNT)
        MPI_Bcast((char *)data + done, (int)least(bytes - done, LARGEST_COUNT), MPI_BYTE, root, communicator(team));
}

char *team_share(const Team *team, char *bytes, size_t *length, Arena *arena)
{
    team_broadcast(team, 0, length, sizeof *length);
    if (team->rank != 0)
        bytes = arena_allocate(arena, *length + 1);
    if (!team_agree(team, arena->error))
        return NULL;
    team_broadcast(team, 0, bytes, (int64_t)*length);
    return bytes;
}

void team_gather(const Team *team, const void *mine, void *all, int bytes)
{
    if (team->size == 1)
        memcpy(all, mine, bytes);
    else
        MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, communicator(team));
}

void team_reduce(const Team *team, Reduction reduction, int64_t *values, int64_t count)
{
    const MPI_Op operations[] = {[REDUCE_SUM] = MPI_SUM, [REDUCE_MIN] = MPI_MIN, [REDUCE_MAX] = MPI_MAX};
    for (int64_t done = 0; done < count && team->size > 1; done += LARGEST_COUNT)
        MPI_Allreduce(MPI_IN_PLACE, values + done, (int)least(count - done, LARGEST_COUNT), MPI_INT64_T,
                      operations[reduction], communicator(team));
}

int64_t team_reduce_one(const Team *team, Reduction reduction, int64_t value)
{
    team_reduce(team, reduction, &value, 1);
    return value;
}

uint64_t team_add_bits(const Team *team, uint64_t bits)
{
    if (team->size > 1)
        MPI_Allreduce(MPI_IN_PLACE, &bits, 1, MPI_UINT64_T, MPI_SUM, communicator(team));
    return bits;
}

void team_add(const Team *team, double *values, int64_t count)
{
    for (int64_t done = 0; done < count && team->size > 1; done += LARGEST_COUNT)
        MPI_Allreduce(MPI_IN_PLACE, values + done, (int)least(count - done, LARGEST_COUNT), MPI_DOUBLE, MPI_SUM,
                      communicator(team));
}

void team_slowest(const Team *team, double *seconds, int count)
{
    if (team->size > 1)
        MPI_Allreduce(MPI_IN_PLACE, seconds, count, MPI_DOUBLE, MPI_MAX, communicator(team));
}

void team_exchange(const Team *team, int to, const void *sent, int sent_bytes, int from, void *received,
                   int received_bytes)
{
    if (to != NO_RANK || from != NO_RANK)
        MPI_Sendrecv(sent, sent_bytes, MPI_BYTE, to == NO_RANK ? MPI_PROC_NULL : to, 0, received, received_bytes,
                     MPI_BYTE, from == NO_RANK ? MPI_PROC_NULL : from, 0, communicator(team), MPI_STATUS_IGNORE);
}

void team_pass(const Team *team, int from, int to, void *data, int bytes)
{
    if (from != to && team->rank == from)
        MPI_Send(data, bytes, MPI_BYTE, to, 0, communicator(team));
    else if (from != to)
        MPI_Recv(data, bytes, MPI_BYTE, from, 0, communicator(team), MPI_STATUS_IGNORE);
}
