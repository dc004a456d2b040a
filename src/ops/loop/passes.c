#include "ops/loop/passes.h"

#include "engine/broadcast.h"
#include "engine/differ.h"
#include "engine/gather.h"
#include "engine/ghosts.h"

enum { ALIGNMENT = 256 };

static bool is_in_pass(const Member *member)
{
    return member->task->varies && member->task->is_carried;
}

/* Keys are the arrays' ids. */
static void build(Program *program, const Loop *loop, int rounds)
{
    program_start(program, &loop->carries[0].state->info);
    int carried[MAX_CARRIES];
    for (int round = 0; round < rounds && !program->declined; round++) {
        for (const Member *member = loop->members; member < loop->members + loop->member_count; member++) {
            const Stage *stage = &member->task->stage;
            int keys[MAX_INPUTS];
            if (!is_in_pass(member))
                continue;
            program->declined |= !member->task->chain;
            for (int k = 0; k < stage->input_count; k++)
                keys[k] = stage->inputs[k]->id;
            if (!program->declined)
                program_add(program, stage, keys, stage->result->id, round);
        }
        for (int i = 0; i < loop->carry_count; i++)
            carried[i] = program_find(program, loop->carries[i].source->id, &loop->carries[i].source->info);
        for (int i = 0; i < loop->carry_count; i++)
            program_name(program, loop->carries[i].state->id, carried[i]);
    }
    for (int i = 0; i < loop->carry_count && !program->declined; i++)
        program_store(program, carried[i], loop->carries[i].state->id, &loop->carries[i].state->info);
}

/* Of the `most` rounds after `done`, those in a row that nothing but the carried arrays is needed of. */
static int64_t count_plain_rounds(const Loop *loop, int64_t done, int64_t most)
{
    for (const Member *member = loop->members; member < loop->members + loop->member_count; member++)
        if (member->period > 0 && member->task->varies && !is_in_pass(member))
            most = least(most, member->period - 1 - done % member->period);
    return loop->until ? least(most, loop->check_every - 1 - done % loop->check_every) : most;
}

static int64_t longest_stretch(const Loop *loop)
{
    return count_plain_rounds(loop, 0, loop->times);
}

/* Returns the most rounds that suit a pass and reach at most so many rows, and describes that pass. */
static int plan_longest(const Task *task, int64_t rows, Compiled *longest)
{
    const Loop *loop = task->state;
    int most = loop->apart || loop->carry_count == 0 ? 0 : (int)least(longest_stretch(loop), MAX_ROUNDS), rounds = 0;
    for (Program program; rounds < most; rounds++) {
        Compiled next;
        build(&program, loop, rounds + 1);
        if (!compiled_plan(&next, &program, (double)loop->times / (rounds + 1), rounds > 0, task->context) ||
            (task->ranks > 1 && next.reach > rows))
            break;
        *longest = next;
    }
    return rounds;
}

static Band *band_of(const Loop *loop, int key)
{
    for (int i = 0; i < loop->carry_count; i++)
        if (loop->carries[i].state->id == key)
            return loop->carries[i].state;
    for (const Member *member = loop->members; member < loop->members + loop->member_count; member++)
        for (int k = 0; k < member->task->stage.input_count; k++)
            if (member->task->stage.inputs[k]->id == key)
                return member->task->stage.inputs[k];
    assert(false);
    return NULL;
}

/* Whether it is split as the states are. */
static bool has_own_rows(const Loop *loop, const ProgramArray *array)
{
    return !broadcast_turns(array->info, array->result) && array->info->rows == loop->carries[0].state->info.rows;
}

/* What a pass writes for a state, and then swaps with it. */
static Band *partner_of(const Carry *carry)
{
    return carry->spare ? carry->spare : carry->source;
}

static void ask_for_ghosts(Band *band, int64_t rows)
{
    band->wanted_ghost_rows = greatest(band->wanted_ghost_rows, rows);
}

void passes_shape(Task *task)
{
    Loop *loop = task->state;
    Compiled longest = {0};
    int rounds = loop->carry_count ? plan_longest(task, ghosts_most_rows(loop->carries[0].state), &longest) : 0;
    int64_t row_bytes = 0;
    for (Carry *carry = loop->carries; carry < loop->carries + loop->carry_count; carry++) {
        /* To be checked, a pass must leave alone all that the body writes. */
        if (carry->spare && (rounds == 0 || (!task->context->verify && !loop_carry_of(loop, carry->source)))) {
            carry->spare->info.rows = 0;
            carry->spare = NULL;
        }
        row_bytes += ghosts_row_bytes(carry->state);
    }
    if (rounds == 0 || task->ranks == 1 || longest.reach == 0)
        return;
    int64_t passes = ghosts_best_passes(loop->carries[0].state, longest.reach, (double)row_bytes, task->context);
    int64_t depth = clamp(passes, 1, divide_up(longest_stretch(loop), rounds)) * longest.reach;
    for (int i = 0; i < longest.array_count; i++)
        if (has_own_rows(loop, &longest.arrays[i]))
            ask_for_ghosts(band_of(loop, longest.arrays[i].key), depth);
}

/* The ghost rows that all its arrays have room for, or -1 if one is not on the device. */
static int64_t find_room(const Loop *loop, const Compiled *compiled)
{
    int64_t rows = ghosts_most_rows(loop->carries[0].state);
    for (int i = 0; i < compiled->array_count; i++) {
        const Band *band = band_of(loop, compiled->arrays[i].key);
        if (band->store != STORE_DEVICE)
            return -1;
        rows = has_own_rows(loop, &compiled->arrays[i]) ? least(rows, band->ghost_rows) : rows;
    }
    for (int i = 0; i < loop->carry_count; i++)
        if (partner_of(&loop->carries[i])->store != STORE_DEVICE)
            return -1;
    return rows;
}

static int64_t shared_bytes(const Task *task, const ProgramArray *array)
{
    return task->ranks == 1 || has_own_rows(task->state, array)
               ? 0
               : view_padded_bytes(array->info->type, array->info->channels, array_rect(array->info));
}

/* Passes of any length read the same arrays or fewer, so the longest one's stand for all. */
void passes_fit(Task *task)
{
    Loop *loop = task->state;
    Passes *passes = &loop->passes;
    Compiled *longest = &passes->longest;
    passes->most_rounds = plan_longest(task, INT64_MAX, longest);
    passes->depth = passes->most_rounds ? find_room(loop, longest) : -1;
    passes->most_rounds = passes->depth >= 0 ? plan_longest(task, passes->depth, longest) : 0;
    if (passes->most_rounds == 0)
        return;
    passes->depth = task->ranks > 1 && longest->reach > 0 ? passes->depth : 0;
    passes->differences_at = round_up(task->scratch_bytes, ALIGNMENT);
    task->scratch_bytes = passes->shared_at = passes->differences_at + (task->context->verify ? DIFFER_BYTES : 0);
    for (int i = 0; i < longest->input_count; i++)
        task->scratch_bytes += shared_bytes(task, &longest->arrays[i]);
}

/* This rank's copy of an input that is not split by rows. It has no memory if the band serves. */
static View shared_view(const Task *task, const ProgramArray *wanted)
{
    const Passes *passes = &((const Loop *)task->state)->passes;
    char *memory = task->scratch.data + passes->shared_at;
    const ProgramArray *array = passes->longest.arrays;
    if (shared_bytes(task, wanted) == 0)
        return (View){0};
    for (; array->key != wanted->key || array->result != wanted->result; array++)
        memory += shared_bytes(task, array);
    return view_padded(memory, array->info->type, array->info->channels, array_rect(array->info));
}

/* Fetches the states' halos, and the first time those of the other inputs. */
static void exchange(const Task *task, int64_t rows)
{
    Loop *loop = task->state;
    Passes *passes = &loop->passes;
    Context *context = task->context;
    DEVICE_CALL(context->device, join);
    for (const ProgramArray *array = passes->longest.arrays;
         array < passes->longest.arrays + passes->longest.input_count; array++) {
        const Band *band = band_of(loop, array->key);
        View shared = shared_view(task, array);
        if (band->varies_in == loop)
            ghosts_add(band, context, rows, passes->longest.wraps);
        else if (!passes->has_inputs && shared.data)
            band_share(band, context, shared.rect, &shared);
        else if (!passes->has_inputs)
            ghosts_add(band, context, passes->depth, passes->longest.wraps);
    }
    gather_finish(context);
    DEVICE_CALL(context->device, join);
    passes->has_inputs = true;
    passes->filled = rows;
}

static Rect with_ghosts(const Task *task, const Band *band, int64_t rows)
{
    Rect rect = band_with_ghosts(band, task->context->team->rank, rows);
    return ((const Loop *)task->state)->passes.longest.wraps ? rect : rect_intersect(rect, array_rect(&band->info));
}

static void launch(const Task *task, const Compiled *kernel, int64_t made)
{
    const Loop *loop = task->state;
    View views[MAX_STRIP_ARRAYS];
    for (int i = 0; i < kernel->input_count; i++) {
        const Band *band = band_of(loop, kernel->arrays[i].key);
        views[i] = shared_view(task, &kernel->arrays[i]);
        if (!views[i].data)
            views[i] = view_part(&band->view, with_ghosts(task, band, task->ranks > 1 ? made + kernel->reach : 0));
    }
    Rect rect = with_ghosts(task, loop->carries[0].state, made);
    for (int i = 0; i < loop->carry_count; i++)
        views[kernel->input_count + i] = view_part(&partner_of(&loop->carries[i])->view, rect);
    if (!rect_is_empty(rect))
        compiled_run(kernel, task->context->device, views, rect, loop->done);
}

/* NULL if it cannot be had, and the loop then has no more passes. */
static const Compiled *kernel_for(const Task *task, int rounds)
{
    Loop *loop = task->state;
    Compiled *kernel = &loop->passes.kernels[rounds - 1];
    if (kernel->kernel.handle)
        return kernel;
    Program program;
    build(&program, loop, rounds);
    if (!compiled_make(kernel, &program, INFINITY, task->context)) {
        loop->passes.most_rounds = 0;
        return NULL;
    }
    for (const Member *member = loop->members; member < loop->members + loop->member_count; member++)
        if (is_in_pass(member)) {
            member->task->outcome->kernel = KERNEL_COMPILED;
            /* The body is left with the rounds that are checked or written. */
            member->task->runs = loop->times / (longest_stretch(loop) + 1) + 1;
        }
    return kernel;
}

int64_t passes_run(Task *task)
{
    Loop *loop = task->state;
    Passes *passes = &loop->passes;
    bool body_runs_last = loop->last_round_is_read || loop->until || task->context->verify;
    int64_t rounds = count_plain_rounds(loop, loop->done, loop->times - loop->done - body_runs_last);
    int count = passes->checked_round ? 0 : (int)least(rounds, passes->most_rounds);
    const Compiled *kernel = count > 0 ? kernel_for(task, count) : NULL;
    if (!kernel)
        return 0;
    int64_t made = 0;
    if (task->ranks > 1) {
        int64_t useful = least(divide_up(rounds, count), passes->depth) * kernel->reach;
        if (!passes->has_inputs || passes->filled < kernel->reach)
            exchange(task, least(useful, passes->depth));
        made = least(passes->filled, useful) - kernel->reach;
    }
    DEVICE_CALL(task->context->device, follow_transfers);
    launch(task, kernel, made);
    /* The body then runs the same rounds from the same states. */
    if (task->context->verify && is_sampled(passes->count++)) {
        passes->checked_round = loop->done + count;
        return 0;
    }
    for (int i = 0; i < loop->carry_count; i++)
        band_swap(loop->carries[i].state, partner_of(&loop->carries[i]));
    passes->filled = made;
    return count;
}

static void compare_with_pass(const Task *task, const Carry *carry)
{
    const Loop *loop = task->state;
    Context *context = task->context;
    const ArrayInfo *info = &carry->state->info;
    Rect owned = band_owned(carry->state, context->team->rank);
    Comparison comparison = {.a = view_part(&carry->spare->view, owned),
                             .b = view_part(&carry->state->view, owned),
                             .rows = info->rows,
                             .columns = info->columns,
                             .slots = (Difference *)(task->scratch.data + loop->passes.differences_at)};
    DEVICE_CALL(context->device, join);
    differ_clear(task, comparison.slots);
    if (!rect_is_empty(owned))
        DEVICE_CALL(context->device, compare, &comparison);
    Difference worst = differ_collect(task, comparison.slots);
    if (team_agree(context->team, context->error) && worst.count > 0)
        task_report_wrong(task, info, worst.index, worst.a, worst.b);
}

void passes_follow_round(Task *task)
{
    Loop *loop = task->state;
    loop->passes.filled = 0;
    if (loop->passes.checked_round != loop->done)
        return;
    loop->passes.checked_round = 0;
    for (int i = 0; i < loop->carry_count; i++)
        compare_with_pass(task, &loop->carries[i]);
}
