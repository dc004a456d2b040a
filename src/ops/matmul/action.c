/* matmul as a task: its arrays, its memory, and the order of its sweeps. */
#include "ops/matmul/matmul.h"

#include <stdlib.h>

static bool shape_arrays(Task *task)
{
    Matmul *matmul = task->state;
    matmul_choose_methods(task, matmul);
    matmul->in_rounds = matmul_rounds_shape(task);
    task->spare_is_optional = matmul->has_parts = !matmul->in_rounds && matmul_parts_shape(task);
    return matmul->in_rounds || matmul->has_parts;
}

/* The route's scratch starts at `at`. Its exchanges are counted `times` times. */
static void fit_route(Task *task, Route *route, int64_t limit, int64_t at, int times)
{
    Matmul *matmul = task->state;
    matmul->taken = route;
    route->by_parts =
        matmul->has_parts && task->spare->store != STORE_NONE && matmul_parts_fit(task, route, limit, at, times);
    if (!route->by_parts)
        matmul_choose_tiles(task, route, limit);
    if (route->packs)
        at += matmul_packing_fit(task, route, limit, at, times);
    matmul_panels_fit(task, route, at, times);
    /* The plan shows the sweep that multiplies. */
    if (route->by_parts)
        matmul_parts_sweep(task);
}

static void fit(Task *task, int64_t limit)
{
    Matmul *matmul = task->state;
    matmul_choose_methods(task, matmul);
    int64_t at = 0;
    if (route_kernel(&matmul->route)->guarded) {
        fit_route(task, &matmul->fallback, limit, 0, 0);
        at = matmul_guard_fit(task, limit);
        matmul_repair_fit(task, limit, at);
    }
    fit_route(task, &matmul->route, limit, at, 1);
    if (task->context->verify)
        task->host_bytes += matmul_verify_bytes(task);
}

static void start_panels(Task *task)
{
    ((Matmul *)task->state)->stage = MATMUL_PANELS;
    matmul_panels_sweep(task);
    task_start_sweep(task);
}

static void start_route(Task *task)
{
    Matmul *matmul = task->state;
    matmul_first_round(task);
    if (!matmul->taken->by_parts && !matmul->taken->packs) {
        start_panels(task);
        return;
    }
    matmul->stage = MATMUL_PREPARING;
    (matmul->taken->by_parts ? matmul_parts_sweep : matmul_packing_sweep)(task);
    task_start_sweep(task);
}

static void begin(Task *task)
{
    Matmul *matmul = task->state;
    if (!route_kernel(&matmul->route)->guarded) {
        start_route(task);
        return;
    }
    matmul->stage = MATMUL_GUARDING;
    matmul_guard_begin(task);
}

/* After the last panel. Returns whether there is more to do. */
static bool start_repair(Task *task)
{
    Matmul *matmul = task->state;
    if (!route_kernel(matmul->taken)->guarded || !matmul->guard.repairs)
        return false;
    if (!matmul_repair_list(task)) {
        task->resumed = (PartialState){0};
        matmul_fall_back(task, "too many sums of the faster kernel were too small to be trusted");
        start_route(task);
        return true;
    }
    if (matmul->repair.counts[INPUT_A] + matmul->repair.counts[INPUT_B] == 0)
        return false;
    matmul->stage = MATMUL_REPAIRING;
    matmul_repair_sweep(task);
    task_start_sweep(task);
    return true;
}

static bool advance(Task *task)
{
    const Matmul *matmul = task->state;
    if (matmul->stage == MATMUL_GUARDING) {
        if (!matmul_guard_advance(task))
            start_route(task);
        return true;
    }
    if (sweep_advance(&task->sweep, task->context))
        return true;
    if (matmul->stage == MATMUL_REPAIRING)
        return false;
    if (matmul->stage == MATMUL_PANELS && !matmul->round.writes_spare)
        return start_repair(task);
    if (matmul->stage == MATMUL_PANELS)
        matmul_next_round(task);
    start_panels(task);
    return true;
}

static double share_done(const Task *task)
{
    const Matmul *matmul = task->state;
    if (matmul->stage == MATMUL_GUARDING)
        return (double)task->resumed.done / (double)matmul->k;
    if (matmul->stage == MATMUL_REPAIRING)
        return 1;
    double share = sweep_share_done(&task->sweep);
    if (matmul->taken->by_parts)
        return matmul->stage == MATMUL_PREPARING ? share : 1;
    double depth = matmul->stage == MATMUL_PANELS ? (double)(matmul->round.end - matmul->round.first) * share : 0;
    return ((double)matmul->round.first + depth) / (double)greatest(matmul->k, 1);
}

static void end(Task *task)
{
    free(((Matmul *)task->state)->repair.numbers[INPUT_A]);
}

const Action MATMUL_ACTION = {.fit = fit,
                              .begin = begin,
                              .advance = advance,
                              .verify = matmul_verify,
                              .end = end,
                              .share_done = share_done,
                              .pause = matmul_pause,
                              .resume = matmul_resume,
                              .shape_arrays = shape_arrays,
                              .needs_row_bands = true};
