/* The course of a loop: which tasks a round needs, when it ends, and the carrying between rounds. */
#include "engine/gather.h"
#include "ops/loop/body.h"
#include "ops/loop/passes.h"

/* The host waits for the device about this often, so that it hears of a stop while little is queued. */
#define QUEUED_SECONDS 0.05
enum { FEWEST_QUEUED_PIECES = 16, MOST_QUEUED_PIECES = 4096 };

static bool shape_arrays(Task *task)
{
    passes_shape(task);
    return false;
}

static void fit(Task *task, int64_t limit)
{
    (void)limit;
    body_fit(task);
    passes_fit(task);
}

/* A timer around each tile would idle a GPU for longer than small kernels take, so one runs over many pieces. */
static void start_timer(const Task *task)
{
    Loop *loop = task->state;
    Context *context = task->context;
    context_start_timer(context);
    context->in_long_timer = true;
    loop->timed_pieces = 0;
    loop->compiling = context->spent.seconds[PHASE_COMPILE];
}

static void stop_timer(const Task *task)
{
    Loop *loop = task->state;
    Context *context = task->context;
    double *seconds = context->spent.seconds, before = seconds[PHASE_COMPUTE];
    if (!context->in_long_timer)
        return;
    context->in_long_timer = false;
    context_stop_timer(context);
    context_take_timers(context);
    seconds[PHASE_COMPUTE] = fmax(before, seconds[PHASE_COMPUTE] - (seconds[PHASE_COMPILE] - loop->compiling));
    double rate = loop->timed_pieces / fmax(seconds[PHASE_COMPUTE] - before, 1e-6);
    loop->queued_pieces = (int)fmin(rate * QUEUED_SECONDS, MOST_QUEUED_PIECES);
}

static void begin(Task *task)
{
    Loop *loop = task->state;
    task->outcome->iterations = loop->done;
    body_open(task);
    team_agree(task->context->team, task->context->error);
}

static bool is_due(const Loop *loop, const Member *member)
{
    const Task *task = member->task;
    int64_t round = loop->done + 1;
    if (task->needless || member->ran_in == round)
        return false;
    if (task->snapshots)
        return round % task->snapshots->every == 0;
    return task->varies ? loop->is_last || (member->period > 0 && round % member->period == 0) : member->ran_in == 0;
}

/* Each state takes its source's memory. The sources that are no states get what is left over. */
static void carry(Loop *loop)
{
    Band *holders[MAX_CARRIES]; /* of the sources' values */
    for (int i = 0; i < loop->carry_count; i++)
        holders[i] = loop->carries[i].source;
    for (int i = 0; i < loop->carry_count; i++) {
        Band *state = loop->carries[i].state, *holder = holders[i];
        band_swap(state, holder);
        for (int later = i + 1; later < loop->carry_count; later++)
            if (holders[later] == state)
                holders[later] = holder;
    }
}

/* After the round's last member. Returns whether the loop goes on. */
static bool end_round(Task *task)
{
    Loop *loop = task->state;
    Outcome *outcome = task->outcome;
    int64_t round = loop->done + 1;
    if (loop->until && !loop->has_ended && (loop->is_last || round % loop->check_every == 0)) {
        double value = band_fetch_single(loop->until, task->context);
        outcome->has_until = true;
        outcome->unconverged = value == 0 || isnan(value);
        /* What only the last round needs has yet to run. */
        if (!outcome->unconverged && !loop->is_last) {
            loop->has_ended = loop->is_last = loop->verifies = true;
            loop->next = 0;
            return true;
        }
    }
    carry(loop);
    outcome->iterations = loop->done = round;
    loop->in_round = false;
    passes_follow_round(task);
    return !loop->is_last;
}

/* What does not vary runs before the first round, since a pass may take that. */
static Member *find_constant(const Loop *loop)
{
    for (Member *member = loop->members; member < loop->members + loop->member_count && !loop->has_constants; member++)
        if (!member->task->varies && !member->task->snapshots && is_due(loop, member))
            return member;
    return NULL;
}

/* In a resumed loop they have run again, and what they clip is counted already. */
static void end_constants(Loop *loop)
{
    loop->has_constants = true;
    for (const Member *member = loop->members; member < loop->members + loop->member_count && loop->done > 0; member++)
        member->task->outcome->clipped = member->clipped_before;
}

static Member *find_due(Loop *loop)
{
    while (loop->next < loop->member_count && !is_due(loop, &loop->members[loop->next]))
        loop->next++;
    return loop->next < loop->member_count ? &loop->members[loop->next] : NULL;
}

static void start_round(Loop *loop)
{
    loop->in_round = true;
    loop->round_start = clock_now();
    loop->next = 0;
    loop->is_last = loop->done + 1 == loop->times;
    loop->verifies = is_sampled(loop->body_rounds++) || loop->is_last;
}

static bool do_piece(Task *task)
{
    Loop *loop = task->state;
    Member *member = loop->running ? NULL : find_constant(loop);
    loop->verifies |= member != NULL;
    if (!loop->running && !member) {
        if (!loop->has_constants)
            end_constants(loop);
        int64_t passed = loop->in_round ? 0 : passes_run(task);
        task->outcome->iterations = loop->done += passed;
        if (passed > 0)
            return loop->done < loop->times;
        if (!loop->in_round)
            start_round(loop);
        member = find_due(loop);
        if (!member)
            return end_round(task);
    }
    if (member && member->task->snapshots)
        snapshots_aim(member->task->snapshots, loop->done + 1, task->context);
    if (member)
        body_start(task, member);
    body_advance(task);
    return true;
}

static bool advance(Task *task)
{
    Loop *loop = task->state;
    const Context *context = task->context;
    if (!context->in_long_timer && !loop->apart && !context->device->backend->immediate)
        start_timer(task);
    bool more = do_piece(task);
    if (context->in_long_timer && ++loop->timed_pieces >= greatest(loop->queued_pieces, FEWEST_QUEUED_PIECES))
        stop_timer(task);
    return more;
}

static void end(Task *task)
{
    stop_timer(task);
    body_close(task);
}

static double share_done(const Task *task)
{
    const Loop *loop = task->state;
    return (double)loop->done / (double)loop->times;
}

/*
 * The states stay whole until a round ends, and are saved as their steps' results. A short round is worth waiting for;
 * one that is left unfinished runs again, and counts again what it has clipped.
 */
static bool pause(const Task *task, PartialState *partial)
{
    const Loop *loop = task->state;
    const Context *context = task->context;
    if (loop->in_round &&
        team_reduce_one(context->team, REDUCE_MIN, clock_now() - loop->round_start < context->pause_seconds))
        return false;
    stop_timer(task);
    body_count_clipped(task);
    *partial = (PartialState){.done = loop->done};
    return true;
}

const Action LOOP_ACTION = {.fit = fit,
                            .begin = begin,
                            .advance = advance,
                            .end = end,
                            .share_done = share_done,
                            .pause = pause,
                            .shape_arrays = shape_arrays,
                            .steady = true};
