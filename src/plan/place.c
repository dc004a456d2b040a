/*
 * Where each array lives, and how large each task's tiles are.
 *
 * Arrays take the fastest store that has room, in the order in which they are made. Part of each budget is held back
 * for the tasks' own buffers: none at first, and more until every task fits. A chain that still does not is cut.
 */
#include "comm/transport/connect.h"
#include "ops/loop/body.h"
#include "plan/buffers.h"
#include "plan/frames.h"
#include "plan/fuse.h"
#include "plan/waste.h"

#include <stdlib.h>

#define DEVICE_OVERHEAD (16 * MIB)
#define GPU_HOST_OVERHEAD (1280 * KIB)
#define CPU_OVERHEAD (4 * MIB)
#define CPU_THREAD_OVERHEAD (640 * KIB)
/* A task that is squeezed below this runs slowly, so arrays give way first. */
#define COMFORTABLE_LIMIT (256 * MIB)

typedef struct Placer {
    Plan *plan;
    Budget budget;   /* without the buffers and the overhead */
    Budget overhead; /* kernels' code, threads' working memory, and what allocators round up */
    int64_t largest_cache;
    bool with_nccl, with_ghosts;
    int crowded;  /* arrays that found no room on the device */
    double share; /* of the budget that arrays may take */
    bool minds_waste;
    bool insist;   /* accept any tile size that fits */
    bool overruns; /* the tasks' tables lie outside the budget */
    int64_t live[STORE_COUNT];
    int64_t resident;   /* what the tasks of a loop's body keep while the others run, on the device and on the host */
    int64_t *expiring;  /* for each task and store, the bytes that are freed after it */
    const Task *stuck;  /* the last task that was tried */
    const Band *wasted; /* why that one was turned down, if not for memory */
    int *fitted_stages; /* for each task, the length of its chain when it last fitted with all arrays in files */
} Placer;

static int64_t *expiring(const Placer *placer, int task, Store store)
{
    return &placer->expiring[task * STORE_COUNT + store];
}

static bool fits(const Placer *placer, double share, int64_t device, int64_t host)
{
    device += placer->live[STORE_DEVICE] + placer->resident;
    host += placer->live[STORE_HOST] + placer->resident + (placer->budget.unified ? device : 0);
    return (double)device <= share * (double)placer->budget.device &&
           (double)host <= share * (double)placer->budget.host;
}

/* The array's own band then reads or writes the file. */
static void keep_in_file(PlannedArray *array)
{
    array->band.store = array->file->store;
    array->band.source = array->file->source;
    array->band.file = array->file->file;
    array->mover->needless = true;
}

static void count_array(Placer *placer, const Band *band)
{
    if (band->store == STORE_NONE)
        return;
    placer->live[band->store] += band_bytes(band);
    *expiring(placer, plan_array(placer->plan, band)->last, band->store) += band_bytes(band);
}

/* Lists the arrays of this shape that the loop carries, the spares last. Returns how many are not spares. */
static int list_carried(Loop *loop, const ArrayInfo *shape, Band **bands, int *count)
{
    const Carry *end = loop->carries + loop->carry_count;
    int needed = 0;
    for (const Carry *carry = loop->carries; carry < end; carry++)
        if (array_same_extent(&carry->state->info, shape)) {
            bands[needed++] = carry->state;
            if (!loop_carry_of(loop, carry->source))
                bands[needed++] = carry->source;
        }
    *count = needed;
    for (const Carry *carry = loop->carries; carry < end; carry++)
        if (carry->spare && array_same_extent(&carry->state->info, shape))
            bands[(*count)++] = carry->spare;
    return needed;
}

/* They take each other's memory, so they are placed alike, when the first is made. Spares are granted as ghost rows
 * are. */
static void place_carried(Placer *placer, Loop *loop, const Band *made)
{
    static const Store STORES[] = {STORE_DEVICE, STORE_HOST, STORE_SCRATCH};
    Band *bands[3 * MAX_CARRIES] = {0};
    int count = 0, needed = list_carried(loop, &made->info, bands, &count);
    if (bands[0] != made)
        return;
    int64_t ghost_rows = 0;
    for (int i = 0; i < count && placer->with_ghosts; i++)
        ghost_rows = greatest(ghost_rows, bands[i]->wanted_ghost_rows);
    for (const Store *store = STORES; store < STORES + COUNT_OF(STORES); store++) {
        int64_t bytes[STORE_COUNT] = {0};
        for (int i = 0; i < count; i++) {
            bands[i]->store = i < needed || (placer->with_ghosts && *store == STORE_DEVICE) ? *store : STORE_NONE;
            bands[i]->ghost_rows = ghost_rows;
            bytes[bands[i]->store] += band_bytes(bands[i]);
        }
        if (fits(placer, placer->share, bytes[STORE_DEVICE], bytes[STORE_HOST]))
            break;
    }
    placer->crowded += made->store == STORE_DEVICE ? 0 : needed;
    for (int i = 0; i < count; i++)
        count_array(placer, bands[i]);
}

static void place_array(Placer *placer, Band *band, const Task *maker)
{
    PlannedArray *array = band ? plan_array(placer->plan, band) : NULL;
    if (!array || (band->store == STORE_OUTPUT && !array->file))
        return;
    if (array->carried_by) {
        place_carried(placer, array->carried_by, band);
        return;
    }
    if (array->file)
        array->mover->needless = false;
    const Source *source = array->file ? array->file->source : NULL;
    bool decoded = source && band_compressed_source(array->file), from_file = source && !decoded;
    bool to_file = array->file && !source && array->readers == 1;
    if (decoded && !array->must_be_stored && plan_can_stream(array->file, placer->largest_cache)) {
        keep_in_file(array);
        return;
    }
    band->store = STORE_DEVICE;
    band->ghost_rows = placer->with_ghosts && band->split.axis == AXIS_ROWS ? band->wanted_ghost_rows : 0;
    bool streamed = to_file && maker->streams;
    if (streamed || !fits(placer, placer->share, band_bytes(band), 0)) {
        placer->crowded += !streamed;
        band->store = STORE_HOST;
        if ((to_file && !maker->spare) || (from_file && !fits(placer, placer->share, 0, band_bytes(band)))) {
            keep_in_file(array);
            return;
        }
        if (!fits(placer, placer->share, 0, band_bytes(band)))
            band->store = band == maker->spare && maker->spare_is_optional ? STORE_NONE : STORE_SCRATCH;
    }
    count_array(placer, band);
}

/* All the arrays of a loop's body are there at once. */
static void place_arrays_of(Placer *placer, int index)
{
    const Plan *plan = placer->plan;
    const Loop *loop = plan->tasks[index]->loop;
    if (loop && index != loop->first_task)
        return;
    int end = loop ? index + loop->member_count : index + 1;
    placer->resident = 0;
    for (int i = index; i < end; i++) {
        const Task *maker = plan->tasks[i];
        if (maker->runs_in == i) {
            place_array(placer, maker->result, maker);
            place_array(placer, maker->spare, maker);
        }
    }
    /* A checkpoint may read a spool at any later time. */
    const Task *task = plan->tasks[index];
    int spooled_until = (plan->has_checkpoints ? plan->task_count : plan->steps[task->step].end_task) - 1;
    placer->live[STORE_SCRATCH] += task->spool_bytes;
    *expiring(placer, spooled_until, STORE_SCRATCH) += task->spool_bytes;
    placer->resident = loop ? body_resident_bytes(loop) : 0;
}

static void fit_at(const Plan *plan, Task *task, int64_t limit)
{
    task->cost = (SweepCost){0};
    task->scratch_bytes = task->host_bytes = task->table_bytes = 0;
    task->action->fit(task, limit);
    for (int i = 0; i < task->input_count; i++)
        if (task->inputs[i]->store == STORE_INPUT) {
            Source *source = task->inputs[i]->source;
            source->reads_whole = source->whole_bytes > 0 && source->whole_bytes <= limit;
            task->host_bytes += source_host_bytes(source, plan->slot_bytes);
        }
}

static int64_t device_need(const Placer *placer, const Task *task)
{
    return task->cost.buffer_bytes + task->scratch_bytes - (placer->overruns ? task->table_bytes : 0);
}

/* Smaller tiles would be too many to plan, let alone to run. */
static int64_t smallest_limit(const Task *task)
{
    int64_t largest = task->result ? band_bytes(task->result) : 0;
    for (int i = 0; i < task->input_count; i++)
        largest = greatest(largest, band_bytes(task->inputs[i]));
    return greatest(256, largest >> 12);
}

static bool fits_at(const Placer *placer, Task *task, int64_t limit)
{
    fit_at(placer->plan, task, limit);
    return fits(placer, 1, device_need(placer, task), task->host_bytes);
}

/* Tiles shrink a little at a time, to find nearly the largest that fit, but at once to twice what could. */
static double shrink_factor(const Placer *placer, const Task *task)
{
    double room =
        (double)(placer->budget.device - placer->live[STORE_DEVICE]) / (double)greatest(device_need(placer, task), 1);
    if (placer->budget.unified)
        room = fmin(room, (double)placer->budget.host / (double)greatest(device_need(placer, task), 1));
    return fmin(7.0 / 8, fmax(2 * room, 0));
}

static bool fit_task(Placer *placer, Task *task)
{
    int64_t comfortable = placer->insist ? 0 : least(COMFORTABLE_LIMIT, placer->budget.device / 32);
    int64_t lowest = greatest(comfortable, smallest_limit(task));
    placer->stuck = task;
    for (int64_t limit = INT64_C(1) << 56;;) {
        bool fitting = fits_at(placer, task, limit);
        /* Smaller tiles would only waste more. */
        placer->wasted = task->chain && placer->minds_waste ? waste_find(task->chain) : NULL;
        if (fitting || placer->wasted)
            return !placer->wasted;
        if (limit == lowest)
            return false;
        limit = least(limit, greatest(device_need(placer, task), task->host_bytes));
        limit = greatest(lowest, (int64_t)((double)limit * shrink_factor(placer, task)));
    }
}

static void record_peaks(const Placer *placer, Task *task)
{
    Plan *plan = placer->plan;
    int64_t device = placer->live[STORE_DEVICE] + task->cost.buffer_bytes + task->scratch_bytes;
    task->peak[STORE_DEVICE] =
        placer->budget.unified ? 0 : device + buffers_device_bytes(plan) + placer->overhead.device;
    task->peak[STORE_HOST] = placer->live[STORE_HOST] + task->host_bytes + buffers_host_bytes(plan) +
                             placer->overhead.host + (placer->budget.unified ? device : 0);
    task->peak[STORE_SCRATCH] = placer->live[STORE_SCRATCH];
    for (int store = 0; store < STORE_COUNT; store++)
        plan->peak[store] = greatest(plan->peak[store], task->peak[store]);
}

static bool place_all(Placer *placer)
{
    Plan *plan = placer->plan;
    memset(placer->live, 0, sizeof placer->live);
    memset(plan->peak, 0, sizeof plan->peak);
    placer->crowded = 0;
    memset(placer->expiring, 0, (size_t)plan->task_count * STORE_COUNT * sizeof *placer->expiring);
    for (int i = 0; i < plan->task_count; i++) {
        Task *task = plan->tasks[i];
        place_arrays_of(placer, i);
        if (!task->needless) {
            if (!fit_task(placer, task))
                return false;
            record_peaks(placer, task);
        }
        for (int store = 0; store < STORE_COUNT; store++)
            placer->live[store] -= *expiring(placer, i, store);
    }
    return true;
}

static bool place_with_any_share(Placer *placer)
{
    static const double SHARES[] = {1, 0.875, 0.5, 0};
    for (int i = 0; i < COUNT_OF(SHARES); i++) {
        placer->share = SHARES[i];
        placer->insist = placer->share == 0;
        if (place_all(placer))
            return true;
    }
    return false;
}

/*
 * Cuts each chain that does not suit the memory even with all arrays in files. Returns how many it cut, or -1 if a task
 * cannot be helped.
 */
static int cut_chains(Placer *placer)
{
    const Plan *plan = placer->plan;
    int cuts = 0;
    assert(placer->insist);
    memset(placer->live, 0, sizeof placer->live);
    for (int i = 0; i < plan->task_count; i++) {
        Task *task = plan->tasks[i];
        place_arrays_of(placer, i);
        int stages = task->chain ? task->chain->stage_count : 1;
        if (task->needless || task_as_loop(task) || placer->fitted_stages[i] == stages)
            continue;
        if (fit_task(placer, task))
            placer->fitted_stages[i] = stages;
        else if (plan_cut_chain(plan, task, placer->wasted))
            cuts++;
        else
            return -1;
    }
    return cuts;
}

static bool place_with_cuts(Placer *placer)
{
    Plan *plan = placer->plan;
    for (int i = 0; i < plan->array_count; i++)
        plan->arrays[i]->must_be_stored = false;
    placer->minds_waste = true;
    plan_fuse(plan, plan->fuses, placer->largest_cache);
    while (!place_with_any_share(placer)) {
        memset(placer->fitted_stages, 0, plan->task_count * sizeof *placer->fitted_stages);
        int cuts = cut_chains(placer);
        if (cuts == 0)
            return false;
        for (; cuts > 0; cuts = cut_chains(placer))
            plan_fuse(plan, plan->fuses, placer->largest_cache);
        if (cuts < 0)
            return false;
    }
    return true;
}

/* Keeps the placer's plan and its memory. */
static bool place_within(Placer *placer, Budget budget, int threads)
{
    Plan *plan = placer->plan;
    buffers_choose(plan, budget, threads, placer->with_nccl);
    placer->budget = budget;
    placer->overhead.device = budget.unified ? 0 : DEVICE_OVERHEAD + exchange_library_bytes(plan->pieces);
    placer->overhead.host = budget.unified ? CPU_OVERHEAD + threads * CPU_THREAD_OVERHEAD : GPU_HOST_OVERHEAD;
    /* A tiny budget is taken to mean arrays alone. */
    placer->budget.host -= buffers_host_bytes(plan) + least(placer->overhead.host, budget.host / 8);
    placer->budget.device -= buffers_device_bytes(plan) + least(placer->overhead.device, budget.device / 8);
    if (plan->pieces.nccl && budget.gpu)
        placer->budget.device =
            least(placer->budget.device, budget.gpu - buffers_device_bytes(plan) - placer->overhead.device);
    frames_reset(plan);
    if (!place_with_cuts(placer))
        return false;
    if (!frames_try(plan) || !frames_undo_losses(plan, place_with_cuts(placer)) || place_with_cuts(placer))
        return true;
    frames_reset(plan);
    return place_with_cuts(placer);
}

/* With every array in a file and the smallest tiles, this is about what the hungriest task needs. */
static Budget estimate_need(Placer *placer, bool unified)
{
    Plan *plan = placer->plan;
    placer->budget.device = placer->budget.host = INT64_MAX;
    placer->minds_waste = false;
    plan_fuse(plan, false, placer->largest_cache);
    place_all(placer);
    int64_t device = 0, host = 0;
    for (int i = 0; i < plan->task_count; i++)
        if (!plan->tasks[i]->needless) {
            fit_at(plan, plan->tasks[i], smallest_limit(plan->tasks[i]));
            device = greatest(device, device_need(placer, plan->tasks[i]));
            host = greatest(host, plan->tasks[i]->host_bytes + (unified ? device_need(placer, plan->tasks[i]) : 0));
        }
    /* The buffers and the overhead take their shares of whatever is given. */
    host += host / 2 + 2 * (RING_SLOTS + 1) * SMALLEST_SLOT;
    device += unified ? 0 : device / 7 + 1;
    return (Budget){.device = round_up(greatest(device, 1), KIB), .host = round_up(host, KIB), .unified = unified};
}

static void size_caches(Placer *placer, int64_t host_budget, int threads)
{
    placer->largest_cache = source_largest_cache(host_budget);
    for (int i = 0; i < placer->plan->source_count; i++)
        source_size_cache(placer->plan->sources[i], host_budget, threads);
}

/* Caches and buffers grow with the budget, so the advice is tried before it is given. */
static bool refuse(Placer *placer, Budget budget, int threads)
{
    enum { MOST_TRIES = 32 };
    const Plan *plan = placer->plan;
    const Section *stuck = placer->stuck->section;
    Budget need = estimate_need(placer, budget.unified);
    for (int i = 0; i < MOST_TRIES && greatest(need.host, need.device) < INT64_C(1) << 58; i++) {
        size_caches(placer, need.host, threads);
        if (place_within(placer, need, threads))
            break;
        need.device = round_up(need.device + need.device / 8, KIB);
        need.host = round_up(need.host + need.host / 8, KIB);
    }
    section_refuse(stuck, NULL,
                   "[%s] does not fit in %s of device memory and %s of host memory a rank; the job needs at least "
                   "device_memory = %lldK and host_memory = %lldK",
                   stuck->name, text_bytes(budget.device).text, text_bytes(budget.host).text,
                   (long long)(need.device / KIB), (long long)(need.host / KIB));
    error_blame(plan->arena->error, CAUSE_BUDGET);
    return false;
}

/* Ghost rows, and the spares of a loop, are not worth any array's place on the device. */
static bool place_with_ghosts(Placer *placer, Budget budget, int threads)
{
    const Plan *plan = placer->plan;
    placer->with_ghosts = false;
    bool wanted = false;
    for (int i = 0; i < plan->array_count; i++)
        wanted |= plan->arrays[i]->band.wanted_ghost_rows > 0;
    for (int i = 0; i < plan->step_count; i++)
        for (int k = 0; plan_loop_at(plan, i) && k < plan_loop_at(plan, i)->carry_count; k++)
            wanted |= plan_loop_at(plan, i)->carries[k].spare != NULL;
    bool placed = place_within(placer, budget, threads);
    if (!placed || !wanted)
        return placed;
    int crowded = placer->crowded;
    placer->with_ghosts = true;
    if (place_within(placer, budget, threads) && placer->crowded <= crowded)
        return true;
    placer->with_ghosts = false;
    return place_within(placer, budget, threads);
}

static int64_t count_traffic(const Plan *plan)
{
    double bytes = 0;
    for (int i = 0; i < plan->task_count; i++)
        if (!plan->tasks[i]->needless && plan->tasks[i]->sweep.locate && plan->tasks[i]->step >= plan->resumed_step)
            bytes += (double)plan->tasks[i]->cost.received_bytes * (double)plan->tasks[i]->runs;
    return (int64_t)fmin(bytes, 0x1p62);
}

/* Whether NCCL repays its opening is known only from a plan, which must then make room for it. */
static bool place_with_transports(Placer *placer, const Context *context, Budget budget)
{
    placer->with_nccl = exchange_wants_nccl(&context->exchange, 0);
    if (!place_with_ghosts(placer, budget, context->most_threads))
        return false;
    if (placer->with_nccl || !exchange_wants_nccl(&context->exchange, count_traffic(placer->plan)))
        return true;
    placer->with_nccl = true;
    if (place_with_ghosts(placer, budget, context->most_threads))
        return true;
    placer->with_nccl = false;
    return place_with_ghosts(placer, budget, context->most_threads);
}

/* A job that ran before its kernel had tables must still run, and the budget may not choose another kernel. */
static bool place_with_overrun(Placer *placer, const Context *context, Budget budget)
{
    const Task *stuck = placer->stuck;
    placer->overruns = stuck->table_bytes > 0;
    if (!placer->overruns || !place_with_transports(placer, context, budget))
        return placer->overruns = false;
    log_warning(context->log,
                "[%s] takes %s of device memory beyond the budget, for what it knows of each row and column",
                stuck->section->name, text_bytes(stuck->table_bytes).text);
    return true;
}

bool plan_place(Plan *plan, Context *context, Budget budget)
{
    for (int i = 0; i < plan->task_count; i++) {
        Task *task = plan->tasks[i];
        task->context = context;
        if (task_as_loop(task))
            task->action->shape_arrays(task);
        if (task->spare && !task->action->shape_arrays(task)) {
            task->spare->info.rows = 0;
            task->spare = NULL;
        }
    }
    Placer placer = {.plan = plan};
    placer.expiring = arena_allocate(plan->arena, (size_t)plan->task_count * STORE_COUNT * sizeof *placer.expiring);
    placer.fitted_stages = arena_allocate(plan->arena, plan->task_count * sizeof *placer.fitted_stages);
    if (!placer.expiring || !placer.fitted_stages)
        return false;
    size_caches(&placer, plan->host_budget, context->most_threads);
    if (!place_with_transports(&placer, context, budget) && !place_with_overrun(&placer, context, budget))
        return refuse(&placer, budget, context->most_threads);
    for (int i = 0; i < plan->source_count; i++)
        plan->peak[STORE_HOST] = greatest(plan->peak[STORE_HOST], plan->sources[i]->probe_bytes);
    return true;
}
