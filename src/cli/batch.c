#include "cli/batch.h"

#include "cli/preview.h"
#include "comm/transport/connect.h"
#include "run/batch/worker.h"
#include "run/lifecycle.h"
#include "run/load.h"

enum { MOST_LISTED = 10 };

typedef struct Batch {
    Invocation *call;
    BatchJob job;
    Items items;
    int group_size;        /* the last group may be smaller */
    bool threads_may_call; /* MPI */

    /* On rank 0: the largest item that can be planned. It stands for the others, and its errors are its own. */
    Run sample;
    const char *sample_file; /* NULL if there is none */
    Arena sample_arena;
    Error sample_error;
    Context sample_context;

    WorkerPool pool;
    Scheduler scheduler;
} Batch;

static bool plan_sample(Batch *batch, const char *file)
{
    static const Log SILENT = {0};
    static const Team ALONE = {.size = 1};
    const Invocation *call = batch->call;
    arena_release(&batch->sample_arena);
    batch->sample_error = (Error){0};
    batch->sample.plan = (Plan){.arena = &batch->sample_arena,
                                .log = call->log,
                                .input_log = &SILENT,
                                .ranks = batch->group_size,
                                .host_budget = call->settings.host_bytes,
                                .team = &ALONE,
                                .threads = machine_threads(&call->machine, &call->settings),
                                .fuses = call->settings.fuse,
                                .has_checkpoints = call->settings.checkpoint != NULL};
    Job job;
    return load_item(&job, &call->text, file, call->settings.shard, &batch->sample_arena) &&
           plan_build(&batch->sample.plan, &job);
}

/* If the same error fails every item whose own file is sound, the fault is the job's. */
static void find_sample(Batch *batch)
{
    const Items *items = &batch->items;
    Error common = {0};
    const char *first = NULL;
    int64_t alike = 0, others = 0;
    for (int64_t i = 0; i < items->count; i++) {
        const char *file = items->files[(items->largest + i) % items->count];
        if (plan_sample(batch, file)) {
            batch->sample_file = file;
            return;
        }
        if (batch->sample_error.cause == CAUSE_ITEM)
            continue;
        if (alike == 0) {
            common = batch->sample_error;
            first = file;
        }
        bool same = error_same(&common, &batch->sample_error);
        alike += same;
        others += !same;
    }
    batch->sample.plan = (Plan){0};
    Error *error = batch->call->arena->error;
    if (alike > 0 && others == 0)
        error_set(error, STATUS_REFUSED, "%s%s%s", alike == 1 ? first : "", alike == 1 ? ": " : "", common.message);
    else if (batch->call->flags->plan && items->count > 0)
        error_set(error, STATUS_REFUSED, "%s", batch->sample_error.message);
}

/* On rank 0: how many items like the sample fit in a rank's memory. */
static int64_t count_room(Batch *batch)
{
    Invocation *call = batch->call;
    const Plan *plan = &batch->sample.plan;
    Budget budget = call->machine.budget;
    if (!batch->sample_file || !run_equip(&batch->sample, &call->machine, &call->settings))
        return 1;
    if (plan_place(&batch->sample.plan, &batch->sample_context, budget))
        return greatest(1, least(budget.device / greatest(plan->peak[budget.unified ? STORE_HOST : STORE_DEVICE], 1),
                                 budget.host / plan->peak[STORE_HOST]));
    if (call->flags->plan)
        error_set(call->arena->error, STATUS_REFUSED, "%s", batch->sample_error.message);
    return 1;
}

static bool prepare(Batch *batch)
{
    Invocation *call = batch->call;
    const Team *team = call->team;
    Error *error = call->arena->error;
    invocation_check_report(call, &(Plan){0});
    const char *report = call->settings.report;
    batch->job.report_file = report && !report_is_streamed(report) ? report : NULL;
    if (!items_find(&batch->items, &batch->job)) {
        if (batch->items.report_clashes)
            call->report_path = NULL;
        return false;
    }
    if (team->rank == 0)
        find_sample(batch);
    if (!team_agree(team, error) || !invocation_open_machine(call))
        return false;
    batch->threads_may_call = team_allows_threads(team);
    if (!batch->threads_may_call && batch->group_size == 1)
        log_note(call->log, "each rank works on one item at a time, since this MPI lets only its main thread call it");
    int64_t room = team_reduce_one(team, REDUCE_MAX, team->rank == 0 ? count_room(batch) : 0);
    int64_t each = divide_up(greatest(batch->items.count, 1), call->report.ranks);
    batch->pool.count = batch->group_size > 1 || !batch->threads_may_call
                            ? 1
                            : (int)least(least(room, each), call->machine.device.threads);
    error_as_refusal(error);
    return team_agree(team, error);
}

static void preview(const Batch *batch)
{
    const Invocation *call = batch->call;
    Log log = invocation_plan_log(call);
    log_result(&log, "Batch of %lld items, shard %d/%d; %d ranks in groups of %d, each on %d at once",
               (long long)batch->items.count, call->settings.shard, call->settings.shard_count, call->report.ranks,
               batch->group_size, batch->pool.count);
    if (!batch->sample_file)
        return;
    log_result(&log, "The largest item is %s", batch->sample_file);
    preview_print(&batch->sample.plan, &call->machine, &log);
}

static void open_workers(Batch *batch, const Team *group, int64_t steps)
{
    const Invocation *call = batch->call;
    int count = batch->pool.count, threads = call->machine.device.threads;
    Budget budget = call->machine.budget;
    budget.device /= count;
    budget.host /= count;
    budget.memory /= count;
    for (int i = 0; i < count; i++) {
        batch->pool.workers[i] = (Worker){.batch = &batch->job,
                                          .items = &batch->items,
                                          .scheduler = &batch->scheduler,
                                          .pool = &batch->pool,
                                          .budget = budget,
                                          .spent = steps ? arena_allocate(call->arena, steps * sizeof(Spent)) : NULL};
        worker_open(&batch->pool.workers[i], group, (threads + i) / count);
    }
}

/* Where it can, rank 0's main thread does nothing but hand out items, so that no rank waits for an item. */
static void work(Batch *batch)
{
    const Team *team = batch->call->team;
    bool only_schedules = team->rank == 0 && batch->threads_may_call && team->size > 1 && batch->group_size == 1;
    Worker *workers = batch->pool.workers;
    for (int i = !only_schedules; i < batch->pool.count; i++)
        workers[i].threaded = pthread_create(&workers[i].thread, NULL, worker_work, &workers[i]) == 0;
    if (!workers[0].threaded)
        worker_work(&workers[0]);
    if (team->rank == 0)
        scheduler_close(&batch->scheduler);
    for (int i = 0; i < batch->pool.count; i++)
        if (workers[i].threaded)
            pthread_join(workers[i].thread, NULL);
    if (team->rank != 0)
        scheduler_close(&batch->scheduler);
    progress_end(&batch->scheduler.progress);
}

static void add_up_spent(Batch *batch, int64_t steps)
{
    Spent *total = batch->pool.workers[0].spent;
    for (int i = 1; i < batch->pool.count; i++)
        for (int64_t step = 0; step < steps; step++)
            spent_add(&total[step], &batch->pool.workers[i].spent[step], 1);
    team_add(batch->call->team, (double *)total, steps * SPENT_NUMBERS);
    for (int i = 0; i < batch->sample.plan.step_count; i++) {
        batch->sample.plan.steps[i].outcome.spent = total[i];
        batch->sample.plan.steps[i].finished = true;
    }
}

static void list_items(const ItemTable *table, ItemState state, Status status, const char *verb, Error *error)
{
    char names[sizeof error->message] = "";
    int64_t listed = 0;
    for (int64_t i = 0; i < table->count && listed < MOST_LISTED; i++)
        if (table->entries[i].state == state)
            text_append(names, sizeof names, "%s%.160s", listed++ ? ", " : "", table->files[i]);
    if (listed < table->counts[state])
        text_append(names, sizeof names, " and %lld more, named above", (long long)(table->counts[state] - listed));
    if (listed > 0)
        error_set(error, status, "%lld of %lld items %s: %s", (long long)table->counts[state], (long long)table->count,
                  verb, names);
}

static void conclude(const ItemTable *table, Error *error)
{
    if (table->counts[ITEM_LEFT] > 0) {
        stop_fail(stop_wanted(), error);
        error_set(error, STATUS_STOPPED, "stopped on request with %lld of %lld items left; run again with --resume",
                  (long long)table->counts[ITEM_LEFT], (long long)table->count);
    }
    list_items(table, ITEM_FAILED, STATUS_FAILED, "failed", error);
    list_items(table, ITEM_UNCONVERGED, STATUS_UNCONVERGED, "did not meet their tolerance", error);
}

/* Returns whether any work began. */
static bool run_items(Batch *batch)
{
    Invocation *call = batch->call;
    const Team *team = call->team;
    Arena *arena = call->arena;
    int64_t steps = team_reduce_one(team, REDUCE_MAX, batch->sample.plan.step_count);
    ItemTable table = {.files = batch->items.files,
                       .count = batch->items.count,
                       .entries =
                           team->rank == 0 ? arena_allocate(arena, batch->items.count * sizeof(ItemRecord)) : NULL};
    batch->pool.workers = arena_allocate(arena, batch->pool.count * sizeof *batch->pool.workers);
    if (!team_agree(team, arena->error))
        return false;
    Team group = team_split(team, batch->group_size);
    open_workers(batch, &group, steps);
    bool began = team_agree(team, arena->error);
    if (began) {
        scheduler_open(&batch->scheduler, table, team, call->log, arena);
        work(batch);
        add_up_spent(batch, steps);
        call->report.transport = exchange_label(&batch->pool.workers[0].context.exchange, team);
        call->report.items = &batch->scheduler.table;
        if (team->rank == 0)
            conclude(call->report.items, arena->error);
    }
    for (int i = 0; i < batch->pool.count; i++)
        worker_close(&batch->pool.workers[i]);
    team_release(&group);
    return began;
}

void batch_run(Invocation *call)
{
    Batch batch = {.call = call,
                   .job = {.team = call->team,
                           .log = call->log,
                           .arena = call->arena,
                           .text = &call->text,
                           .settings = &call->settings,
                           .machine = &call->machine},
                   .group_size = (int)least(call->settings.ranks_per_item, call->report.ranks),
                   .pool.memory = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    batch.sample_arena.error = &batch.sample_error;
    batch.sample_context = (Context){.team = call->team,
                                     .error = call->arena->error,
                                     .device = &call->machine.device,
                                     .exchange.asked = call->settings.transport};
    batch.sample.context = &batch.sample_context;
    call->report.plan = &batch.sample.plan;
    bool ready = prepare(&batch);
    if (ready && call->flags->plan)
        preview(&batch);
    bool began = ready && !call->flags->plan && run_items(&batch);
    invocation_report(call, began && call->team->rank == 0);
    arena_release(&batch.sample_arena);
}
