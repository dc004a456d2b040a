/*
 * The ranks that work on one job. Everything here is collective unless it says otherwise, works whether or not
 * an error is set, and is called by one thread at a time. A team of one passes its messages without MPI, so any
 * number of threads may use one. A failure inside MPI itself ends all ranks.
 */
#ifndef COMM_TEAM_H
#define COMM_TEAM_H

#include "core/arena.h"

enum { NO_RANK = -1 };

typedef struct Team {
    int rank, size;
    int first;  /* of a group, the rank of its first in the whole job, for messages */
    int handle; /* the communicator, as a Fortran handle */
} Team;

typedef enum Reduction { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX } Reduction;

/* The rank so many places on from this one, round the team; `distance` may be negative. Not collective. */
static inline int team_rank_at(const Team *team, int distance)
{
    return (int)modulo(team->rank + distance, team->size);
}

/* Starts MPI and returns all ranks. */
Team team_start(int *argc, char ***argv);
void team_stop(const Team *team);
/* Whether threads other than the main one may call MPI, on every rank. */
bool team_allows_threads(const Team *team);
/* The same on this rank. Not collective. */
bool team_thread_may_call(void);

/* The ranks of `team` on this rank's node. */
Team team_on_node(const Team *team);
/* This rank's group, when the team is cut into groups of `size` and perhaps a smaller last one. */
Team team_split(const Team *team, int size);
void team_release(Team *team);
bool team_is_on_one_node(const Team *team);

/* Returns once all ranks have called it. */
void team_meet(const Team *team);
/* Gives every rank the error of the lowest rank that has one. Returns whether there is none. */
bool team_agree(const Team *team, Error *error);

void team_broadcast(const Team *team, int root, void *data, int64_t bytes);
/* Returns rank 0's bytes on every rank, the copies in the arena and followed by a zero. NULL on any rank's failure. */
char *team_share(const Team *team, char *bytes, size_t *length, Arena *arena);
/* `all` receives `bytes` from each rank, in rank order. */
void team_gather(const Team *team, const void *mine, void *all, int bytes);
void team_reduce(const Team *team, Reduction reduction, int64_t *values, int64_t count);
int64_t team_reduce_one(const Team *team, Reduction reduction, int64_t value);
/* The sum, which wraps around. */
uint64_t team_add_bits(const Team *team, uint64_t bits);
/* The order of the sum depends on the ranks, so this is for checks and never for results. */
void team_add(const Team *team, double *values, int64_t count);
void team_slowest(const Team *team, double *seconds, int count);

/* Between pairs of ranks; either may be NO_RANK. Returns when both buffers are free again. */
void team_exchange(const Team *team, int to, const void *sent, int sent_bytes, int from, void *received,
                   int received_bytes);

/* Between two ranks, which both call it. If they are the same, nothing happens. */
void team_pass(const Team *team, int from, int to, void *data, int bytes);

#endif
