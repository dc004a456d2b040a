#include "ops/loop/body.h"

#include "engine/chain_task.h"

enum { ALIGNMENT = 256 };

static bool is_resident(const Task *member)
{
    if (!member->chain || !member->varies)
        return false;
    for (int i = 0; i < member->chain->stage_count; i++) {
        const Stage *stage = member->chain->stages[i];
        for (int k = 0; k < stage->input_count; k++)
            if (stage->whole_inputs >> k & 1 && stage->inputs[k]->varies_in == member->loop)
                return false;
    }
    return true;
}

static int64_t resident_bytes(const Task *member)
{
    return !member->needless && is_resident(member) ? member->chain->fixed_bytes : 0;
}

int64_t body_resident_bytes(const Loop *loop)
{
    int64_t bytes = ALIGNMENT;
    for (const Member *member = loop->members; member < loop->members + loop->member_count; member++)
        bytes += resident_bytes(member->task);
    return bytes;
}

void body_fit(Task *task)
{
    Loop *loop = task->state;
    int64_t device = 0, host = 0;
    loop->shared_at = 0;
    for (Member *member = loop->members; member < loop->members + loop->member_count; member++) {
        const Task *own = member->task;
        if (own->needless)
            continue;
        member->resident = is_resident(own);
        member->scratch_at = loop->shared_at;
        loop->shared_at += resident_bytes(own);
        device =
            greatest(device, round_up(own->cost.buffer_bytes, ALIGNMENT) + own->scratch_bytes - resident_bytes(own));
        host = greatest(host, own->host_bytes - resident_bytes(own));
        task->table_bytes = greatest(task->table_bytes, own->table_bytes);
    }
    task->scratch_bytes = loop->shared_at + device;
    task->host_bytes = loop->shared_at + host;
}

static bool is_file(const Band *band)
{
    return band->store == STORE_INPUT || band->store == STORE_OUTPUT;
}

static void open_band(Band *band, Context *context)
{
    if (!band || is_file(band))
        return;
    int64_t size = band_pool_bytes(band, context->team->rank);
    pool_make_room(&context->pool, &size, 1);
    band_open(band, context);
}

static void blame(const Task *member)
{
    error_blame_step(member->context->error, member->section->name);
}

/* A GPU would do this at their first launch. It is timed with compiling, so that the rest is the time of the rounds. */
static void load_kernels(const Task *member)
{
    Context *context = member->context;
    double start = clock_now();
    if (error_ok(context->error) && device_is_gpu(context->device) && !member->uses_blas) {
        sweep_rehearse(&member->sweep, context->device);
        context_charge(context, PHASE_COMPILE, start);
        blame(member);
    }
}

void body_open(Task *task)
{
    Loop *loop = task->state;
    for (int i = 0; i < loop->carry_count; i++)
        open_band(loop->carries[i].spare, task->context);
    for (Member *member = loop->members; member < loop->members + loop->member_count; member++) {
        Task *own = member->task;
        member->clipped_before = own->outcome->clipped;
        if (own->needless)
            continue;
        open_band(own->result, task->context);
        open_band(own->spare, task->context);
        member->sweep = own->sweep;
        if (own->state_bytes > 0)
            memcpy(member->state, own->state, own->state_bytes);
        load_kernels(own);
    }
}

/* With `apart`, what a member has spent is moved to its step. This takes the loop's own part before, or gives it back.
 */
static void settle_time(const Task *task, double sign)
{
    const Loop *loop = task->state;
    Context *context = task->context;
    if (!loop->apart)
        return;
    context_take_timers(context);
    Spent spent = context->spent;
    spent.seconds[PHASE_TOTAL] = clock_now();
    spent_add(&loop->running->task->outcome->spent, &spent, sign);
    spent_add(&task->outcome->spent, &spent, -sign);
}

void body_start(Task *task, Member *member)
{
    Loop *loop = task->state;
    Task *own = member->task;
    Context *context = task->context;
    char *memory = task->scratch.data;
    loop->running = member;
    member->before = *own->outcome;
    settle_time(task, -1);
    for (int i = 0; i < own->input_count; i++)
        band_open(own->inputs[i], context);
    own->buffers = (Block){memory ? memory + loop->shared_at : NULL, own->cost.buffer_bytes, .borrowed = true};
    int64_t scratch_at =
        member->resident ? member->scratch_at : loop->shared_at + round_up(own->buffers.bytes, ALIGNMENT);
    own->scratch = (Block){memory ? memory + scratch_at : NULL, own->scratch_bytes, .borrowed = true};
    /* The member before may still be storing from the same memory, or computing what other ranks are about to fetch. */
    if (task->ranks > 1)
        DEVICE_CALL(context->device, join);
    else
        DEVICE_CALL(context->device, follow_transfers);
    if (member->resident) {
        if (!member->begun)
            chain_begin(own->chain);
        member->begun = true;
        task_start_sweep(own);
    } else {
        own->sweep = member->sweep;
        if (own->state_bytes > 0)
            memcpy(own->state, member->state, own->state_bytes);
        task_begin(own);
    }
    blame(own);
}

static void end_running(Task *task)
{
    Loop *loop = task->state;
    Task *own = loop->running->task;
    Context *context = task->context;
    if (!loop->running->resident && own->action->end)
        own->action->end(own);
    /* A filter that has missed its tolerance goes on reporting that round. */
    const Outcome *before = &loop->running->before;
    if (before->has_change && before->unconverged) {
        own->outcome->unconverged = true;
        own->outcome->iterations = before->iterations;
        own->outcome->last_change = before->last_change;
    }
    /* A sweep may have taken larger buffers of its own. */
    if (!own->buffers.borrowed)
        context->device->backend->finish(context->device);
    pool_give(&context->pool, &own->buffers);
    for (int i = 0; i < own->input_count && !own->varies; i++)
        if (is_file(own->inputs[i]))
            band_close(own->inputs[i], context);
    settle_time(task, 1);
    loop->running = NULL;
}

void body_advance(Task *task)
{
    const Loop *loop = task->state;
    Task *own = loop->running->task;
    Context *context = task->context;
    bool verifies = context->verify;
    context->verify &= loop->verifies;
    if (!task_advance(own)) {
        if (context->verify)
            task_verify(own);
        loop->running->ran_in = loop->done + 1;
        end_running(task);
    }
    context->verify = verifies;
    blame(own);
}

void body_count_clipped(const Task *task)
{
    const Loop *loop = task->state;
    for (const Member *member = loop->members; member < loop->members + loop->member_count; member++)
        if (member->begun)
            chain_count_clipped(member->task->chain);
}

void body_close(Task *task)
{
    const Loop *loop = task->state;
    if (loop->running)
        end_running(task);
    for (const Member *member = loop->members; member < loop->members + loop->member_count; member++)
        if (member->begun)
            chain_end(member->task->chain);
}
