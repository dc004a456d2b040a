#include "run/machine.h"

#include "config.h"
#include "core/arena.h"
#include "core/text.h"

#include <stdlib.h>

/* The rest is left for the driver, the libraries and other programs. */
#define DEVICE_SHARE 0.9
#define HOST_SHARE 0.7
#define UTMOST_HOST_SHARE 0.9

bool ranks_share_node(const RankInfo *a, const RankInfo *b)
{
    return strcmp(a->node.host, b->node.host) == 0;
}

bool ranks_share_device(const RankInfo *a, const RankInfo *b)
{
    return ranks_share_node(a, b) && memcmp(a->device.uuid, b->device.uuid, sizeof a->device.uuid) == 0;
}

static bool gather_rank_infos(Machine *machine, const Team *team, Error *error)
{
    RankInfo mine = {machine->node, machine->device.info, machine->device.threads};
    machine->rank_infos = host_allocate(team->size * (int64_t)sizeof mine, error);
    if (team_agree(team, error))
        team_gather(team, &mine, machine->rank_infos, sizeof mine);
    return error_ok(error);
}

static void *warm_up(void *node)
{
#ifdef HAVE_CUDA
    Error why = {0};
    int visible = CUDA_BACKEND.count(&why);
    if (visible > 0)
        CUDA_BACKEND.warm_up(node_pick_device(((const Node *)node)->rank, visible));
#endif
    return node;
}

void machine_start(Machine *machine, const Settings *settings, const Team *team)
{
    *machine = (Machine){.node = node_survey(team)};
    machine->starting =
        settings->backend != BACKEND_CPU && pthread_create(&machine->starter, NULL, warm_up, &machine->node) == 0;
}

static void await_start(Machine *machine)
{
    if (machine->starting)
        pthread_join(machine->starter, NULL);
    machine->starting = false;
}

static bool open_cuda(Machine *machine, const Team *team, Error *why)
{
#ifdef HAVE_CUDA
    Device *device = &machine->device;
    Error *error = device->error;
    int visible = CUDA_BACKEND.count(why);
    machine->node.gpus = (int)greatest(machine->node.gpus, visible);
    if (visible > 0) {
        device->backend = &CUDA_BACKEND;
        device->error = why;
        CUDA_BACKEND.open(device, node_pick_device(machine->node.rank, visible));
        device->error = error;
    }
    if (team->size > 1) {
        Label who = {""};
        text_append(who.text, sizeof who.text, "rank %d on %s", team->rank, machine->node.host);
        error_prefix(why, who.text);
    }
#else
    error_set(why, STATUS_REFUSED, "this gpubatch was built without CUDA");
#endif
    if (team_agree(team, why))
        return true;
    machine_close(machine);
    return false;
}

int64_t rank_device_bytes(const RankInfo *infos, int ranks, int rank)
{
    int sharers = 1;
    for (int other = 0; other < ranks; other++)
        sharers += other != rank && ranks_share_device(&infos[other], &infos[rank]);
    return (int64_t)(DEVICE_SHARE * (double)infos[rank].device.free_bytes / sharers);
}

static void set_budget(Machine *machine, const Settings *settings, const Team *team)
{
    Budget *budget = &machine->budget;
    budget->unified = machine->device.backend == &CPU_BACKEND;
    int64_t host =
        settings->host_bytes ? settings->host_bytes : (int64_t)(HOST_SHARE * (double)machine->node.free_bytes);
    int64_t device = budget->unified ? host : rank_device_bytes(machine->rank_infos, team->size, team->rank);
    budget->memory = team_reduce_one(team, REDUCE_MIN, (int64_t)(UTMOST_HOST_SHARE * (double)machine->node.free_bytes));
    budget->gpu = budget->unified ? 0 : team_reduce_one(team, REDUCE_MIN, device);
    budget->host = team_reduce_one(team, REDUCE_MIN, host);
    budget->device =
        team_reduce_one(team, REDUCE_MIN, settings->device_bytes ? least(settings->device_bytes, device) : device);
}

int machine_threads(const Machine *machine, const Settings *settings)
{
    const Node *node = &machine->node;
    if (settings->threads)
        return settings->threads;
    return node->asked_threads ? node->asked_threads : node->threads;
}

static Capabilities shared_capabilities(const Capabilities *own, const Team *team)
{
    int64_t least_of_all[PRODUCT_METHODS + 1] = {[PRODUCT_METHODS] = own->warpgroups};
    for (int method = 0; method < PRODUCT_METHODS; method++)
        least_of_all[method] = own->standings[method];
    team_reduce(team, REDUCE_MIN, least_of_all, COUNT_OF(least_of_all));
    Capabilities shared = {.warpgroups = least_of_all[PRODUCT_METHODS]};
    for (int method = 0; method < PRODUCT_METHODS; method++)
        shared.standings[method] = (Standing)least_of_all[method];
    return shared;
}

bool machine_open(Machine *machine, const Settings *settings, const Team *team, const Log *log, Error *error)
{
    await_start(machine);
    Device *device = &machine->device;
    *device = (Device){.error = error, .threads = machine_threads(machine, settings)};
    Error why = {0};
    if (settings->backend == BACKEND_CPU || !open_cuda(machine, team, &why)) {
        if (settings->backend == BACKEND_CUDA)
            return error_set(error, STATUS_REFUSED, "backend = cuda, but %s", why.message);
        if (settings->backend == BACKEND_AUTO)
            log_note(log, "using the CPU: %s", why.message);
        device->backend = &CPU_BACKEND;
        DEVICE_CALL(device, open, 0);
    }
    machine->most_threads = (int)team_reduce_one(team, REDUCE_MAX, device->threads);
    machine->fewest_multiprocessors = (int)team_reduce_one(team, REDUCE_MIN, device->info.multiprocessors);
    machine->capabilities = shared_capabilities(&device->info.capabilities, team);
    /* All ranks must sum alike. */
    device->info.capabilities = machine->capabilities;
    if (gather_rank_infos(machine, team, error))
        set_budget(machine, settings, team);
    return error_ok(error);
}

void machine_close(Machine *machine)
{
    await_start(machine);
    if (machine->device.backend)
        machine->device.backend->close(&machine->device);
    machine->device.backend = NULL;
    free(machine->rank_infos);
    machine->rank_infos = NULL;
}

void machine_print(const Machine *machine, const Team *team, const Log *log)
{
    log_result(log, "%-5s %-20s %-4s %-28s %-13s %-8s %s", "rank", "host", "gpu", "device", "bus id", "threads",
               "cores");
    for (int rank = 0; rank < team->size; rank++) {
        const RankInfo *rank_info = &machine->rank_infos[rank];
        Label gpu = {""};
        if (*rank_info->device.bus_id)
            text_append(gpu.text, sizeof gpu.text, "%d", rank_info->device.ordinal);
        log_result(log, "%-5d %-20s %-4s %-28s %-13s %-8d %s", rank, rank_info->node.host, *gpu.text ? gpu.text : "-",
                   rank_info->device.name, *rank_info->device.bus_id ? rank_info->device.bus_id : "-",
                   rank_info->threads, rank_info->node.core_list);
    }
}
