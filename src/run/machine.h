/* Choosing each rank's device, threads and memory. Everything here is collective. */
#ifndef RUN_MACHINE_H
#define RUN_MACHINE_H

#include "comm/node.h"
#include "core/log.h"
#include "kernels/backend.h"
#include "plan/budget.h"
#include "run/settings.h"

#include <pthread.h>

/* Where a rank runs. */
typedef struct RankInfo {
    Node node;
    DeviceInfo device;
    int threads;
} RankInfo;

bool ranks_share_node(const RankInfo *a, const RankInfo *b);
bool ranks_share_device(const RankInfo *a, const RankInfo *b);
/* The rank's default budget on its GPU. Not collective. */
int64_t rank_device_bytes(const RankInfo *infos, int ranks, int rank);

typedef struct Machine {
    Node node;
    RankInfo *rank_infos; /* of every rank; owned */
    Device device;
    Budget budget;
    int most_threads, fewest_multiprocessors;
    pthread_t starter;
    bool starting;
    Capabilities capabilities; /* that every rank has */
} Machine;

/* Surveys the node, and has the GPU start in the background. Opening waits for that. */
void machine_start(Machine *machine, const Settings *settings, const Team *team);
/* Of this rank, once the machine has started. Not collective. */
int machine_threads(const Machine *machine, const Settings *settings);
bool machine_open(Machine *machine, const Settings *settings, const Team *team, const Log *log, Error *error);
/* Safe in any state, and not collective. */
void machine_close(Machine *machine);

/* --devices */
void machine_print(const Machine *machine, const Team *team, const Log *log);

#endif
