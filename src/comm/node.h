/* What a rank may use of the machine that it shares with other ranks. */
#ifndef COMM_NODE_H
#define COMM_NODE_H

#include "comm/team.h"

enum { MAX_THREADS = 1024 };

typedef char HostName[72];

typedef struct Node {
    HostName host;
    char core_list[64]; /* "0-7,16-23" */
    int rank, size;     /* among the ranks on this node */
    int threads;        /* its share of the cores that it may run on */
    int asked_threads;  /* by OMP_NUM_THREADS, or 0 */
    int idle_cores;     /* cores of the node that no rank may run on */
    bool on_one_core;   /* it may run on one core only, though perhaps on several of its threads */
    int gpus;           /* that the job has on the node, whether or not this rank sees them; 0 if unknown */
    int64_t free_bytes; /* its share of the memory, within cgroup and Slurm limits */
} Node;

/* Collective. */
Node node_survey(const Team *team);

/* Which of the GPUs that it can see a rank takes. */
int node_pick_device(int node_rank, int visible);

/* A rank's threads, from how many ranks may run on each core that it may run on. At least 1. */
int node_thread_share(const int64_t *users, int cores);

#endif
