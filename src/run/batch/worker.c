#include "run/batch/worker.h"

#include "comm/transport/connect.h"
#include "run/lifecycle.h"
#include "run/load.h"
#include "run/stamp.h"

void worker_open(Worker *worker, const Team *group, int threads)
{
    const Device *model = &worker->batch->machine->device;
    Device *device = &worker->device;
    *device = (Device){.backend = model->backend, .error = model->error, .threads = threads};
    DEVICE_CALL(device, open, model->info.ordinal);
    worker->context = (Context){.team = group,
                                .error = &worker->result.error,
                                .device = device,
                                .one_node = team_is_on_one_node(group),
                                .pool = pool_create(device, &worker->context.exchange)};
    /* A transport that cannot be had refuses the batch, and not each item. */
    TransportKind transport = worker->batch->settings->transport;
    if (team_agree(group, device->error) &&
        exchange_set_up(&worker->context.exchange, group, device, worker->batch->log, transport,
                        worker->batch->machine->node.host))
        exchange_open(&worker->context.exchange,
                      (PieceSizes){.host = KIB, .nccl = transport == TRANSPORT_NCCL ? KIB : 0});
    device->error = &worker->result.error;
}

void worker_close(Worker *worker)
{
    pool_drain(&worker->context.pool);
    ring_close(&worker->context.ring);
    exchange_close(&worker->context.exchange);
    if (worker->device.backend)
        worker->device.backend->close(&worker->device);
}

/* Taking and freeing GPU memory holds up all of a rank's threads, so blocks are kept where there is room. */
static int64_t slack_for(const Plan *plan, Budget budget)
{
    int64_t peak = plan->peak[budget.unified ? STORE_HOST : STORE_DEVICE];
    return clamp((budget.unified ? least(budget.device, budget.host) : budget.device) - 2 * peak, 0, 2 * peak);
}

/* An item that does not fit in the worker's share waits until it has the rank to itself. */
static bool place(Worker *worker, Run *run)
{
    WorkerPool *pool = worker->pool;
    Context *context = &worker->context;
    if (run_place(run, worker->budget)) {
        pool_set_slack(&context->pool, slack_for(&run->plan, worker->budget));
        return true;
    }
    if (pool->count == 1 || context->error->cause != CAUSE_BUDGET)
        return false;
    *context->error = (Error){0};
    pthread_rwlock_unlock(&pool->memory);
    pthread_rwlock_wrlock(&pool->memory);
    for (int i = 0; i < pool->count; i++) {
        pool_set_slack(&pool->workers[i].context.pool, 0);
        ring_close(&pool->workers[i].context.ring);
    }
    return run_place(run, worker->batch->machine->budget);
}

static bool is_finished(const Run *run)
{
    const Team *team = run->context->team;
    Finish finish = team_reduce_one(team, REDUCE_MAX, team->rank == 0 ? stamp_find_finish(&run->plan) : FINISH_NONE);
    if (finish == FINISH_UNCONVERGED)
        error_set(run->context->error, STATUS_UNCONVERGED,
                  "did not meet its tolerance in an earlier run; its outputs are kept");
    return finish != FINISH_NONE;
}

/* Returns whether there is work to do. */
static bool prepare(Worker *worker, Run *run, const char *file)
{
    const BatchJob *batch = worker->batch;
    const Settings *settings = batch->settings;
    Context *context = &worker->context;
    Arena *arena = run->plan.arena;
    Job job;
    if (load_item(&job, batch->text, file, settings->shard, arena))
        plan_build(&run->plan, &job);
    const char *path = settings->checkpoint
                           ? arena_format(arena, "%s/item-%s.h5", settings->checkpoint, stamp_of_text(file).text)
                           : NULL;
    if (!run_agree(run))
        return false;
    if (settings->resume && is_finished(run)) {
        if (path)
            checkpoint_discard(path, context);
        return false;
    }
    stamp_outputs(&run->plan, context->team);
    if (!team_agree(context->team, context->error) || !run_begin(run, path, settings, false))
        return false;
    if (run_equip(run, batch->machine, settings))
        place(worker, run);
    return team_agree(context->team, context->error);
}

static ItemState run_item(Worker *worker, const char *file)
{
    const BatchJob *batch = worker->batch;
    Context *context = &worker->context;
    bool leads = context->team->rank == 0;
    Arena arena = {.error = context->error};
    /* Remarks on the job itself have been made once, for all items. */
    Log silent = {0}, of_files = {.speaks = leads, .quiet = batch->log->quiet};
    Log of_item = {.speaks = leads, .quiet = true, .subject = file};
    context->log = &of_item;
    Run run = {.plan = {.arena = &arena,
                        .log = &silent,
                        .input_log = &of_files,
                        .ranks = context->team->size,
                        .host_budget = batch->settings->host_bytes ? worker->budget.host : 0,
                        .team = context->team,
                        .threads = worker->device.threads,
                        .may_stop = true,
                        .fuses = batch->settings->fuse,
                        .has_checkpoints = batch->settings->checkpoint != NULL},
               .context = context,
               .scheduler = worker->scheduler};
    pthread_rwlock_rdlock(&worker->pool->memory);
    bool ran = prepare(worker, &run, file) && execute_run(&run);
    pthread_rwlock_unlock(&worker->pool->memory);
    run_end(&run);
    for (int i = 0; i < run.plan.step_count && leads && worker->spent; i++)
        if (run.plan.steps[i].finished)
            spent_add(&worker->spent[i], &run.plan.steps[i].outcome.spent, 1);
    arena_release(&arena);
    context->log = NULL;

    stop_ask((Stop)team_reduce_one(context->team, REDUCE_MAX, stop_wanted()));
    if (error_ok(context->error))
        return ran ? ITEM_DONE : ITEM_SKIPPED;
    if (context->error->status == STATUS_UNCONVERGED)
        return ITEM_UNCONVERGED;
    return context->error->status == STATUS_STOPPED || stop_is_at_once(stop_wanted()) ? ITEM_LEFT : ITEM_FAILED;
}

void *worker_work(void *data)
{
    Worker *worker = data;
    const Team *group = worker->context.team;
    ItemResult *result = &worker->result;
    if (worker->device.backend->warm_up)
        worker->device.backend->warm_up(worker->device.info.ordinal);
    for (result->item = NO_ITEM;;) {
        *result = (ItemResult){group->rank == 0 ? scheduler_next(worker->scheduler, result) : NO_ITEM};
        team_broadcast(group, 0, &result->item, sizeof result->item);
        if (result->item == NO_ITEM)
            return NULL;
        scheduler_attend(worker->scheduler);
        double start = clock_now();
        result->state = run_item(worker, worker->items->files[result->item]);
        result->seconds = clock_now() - start;
    }
}
