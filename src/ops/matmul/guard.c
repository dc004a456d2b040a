/*
 * The guard of the split and modular products: one or two passes over each factor, and a decision that all ranks share.
 * kernels/risk.h has the reasoning.
 */
#include "ops/matmul/verdict.h"

#include <stdlib.h>

enum { ALIGNMENT = 256 };

static int64_t count_lines(const Task *task, int input)
{
    return task->inputs[input]->info.frames * matmul_side(task->state, input);
}

static int64_t all_lines(const Task *task)
{
    return count_lines(task, INPUT_A) + count_lines(task, INPUT_B);
}

/* The factor's part of an array in the scratch that has `size` bytes for each line. */
static void *lines_at(const Task *task, int64_t at, int input, size_t size)
{
    return task->scratch.data + at + (input == INPUT_A ? 0 : count_lines(task, INPUT_A) * (int64_t)size);
}

static uint8_t *marks_of(const Task *task, int input)
{
    const Matmul *matmul = task->state;
    return (uint8_t *)task->scratch.data + matmul->guard.marks_at + (input == INPUT_A ? 0 : matmul->m);
}

/* From a frame's lines to the next one's. A single matrix serves all frames. */
static int64_t frame_lines(const Task *task, int input)
{
    return task->inputs[input]->info.frames > 1 ? matmul_side(task->state, input) : 0;
}

const LineProfile *matmul_profile(const Task *task, int input, int64_t frame, int64_t line)
{
    const Matmul *matmul = task->state;
    const LineProfile *lines = lines_at(task, matmul->guard.profiles_at, input, sizeof *lines);
    return lines + frame * frame_lines(task, input) + line;
}

void matmul_guard_lend_lines(const Task *task, Rect out, Product *product)
{
    product->a.lines = matmul_profile(task, INPUT_A, out.frame, out.row);
    product->b.lines = matmul_profile(task, INPUT_B, out.frame, out.column);
    product->a.batch_lines = frame_lines(task, INPUT_A);
    product->b.batch_lines = frame_lines(task, INPUT_B);
}

void matmul_guard_check(const Task *task, const View *sums)
{
    const Matmul *matmul = task->state;
    if (!matmul->guard.checks)
        return;
    Rect out = sums->rect;
    SumCheck check = {.sum = *sums,
                      .allowance = verdict_allowance(matmul),
                      .rows = matmul_profile(task, INPUT_A, out.frame, out.row),
                      .columns = matmul_profile(task, INPUT_B, out.frame, out.column),
                      .row_frame_lines = frame_lines(task, INPUT_A),
                      .column_frame_lines = frame_lines(task, INPUT_B),
                      .row_marks = marks_of(task, INPUT_A) + out.row,
                      .column_marks = marks_of(task, INPUT_B) + out.column};
    DEVICE_CALL(task->context->device, check, &check);
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Guard *guard = &((const Matmul *)((const Task *)op)->state)->guard;
    tile->inputs[0] = tile->output = strips_at(&guard->strips[guard->surveying], rank, tile->index);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile, (void)output;
    const Task *task = op;
    const Matmul *matmul = task->state;
    const Guard *guard = &matmul->guard;
    int input = guard->surveying;
    Survey survey = {.values = inputs[0],
                     .by_column = matmul->transposed[input] == (input == INPUT_A),
                     .frame_lines = frame_lines(task, input),
                     .lines = lines_at(task, guard->surveys_at, input, sizeof(LineSurvey)),
                     .sums = guard->second_pass ? lines_at(task, guard->sums_at, input, sizeof(LineSums)) : NULL};
    DEVICE_CALL(task->context->device, survey, &survey);
}

static const Sweep *set_up_survey(Task *task, int input)
{
    Guard *guard = &((Matmul *)task->state)->guard;
    guard->surveying = input;
    Sweep *sweep = task_sweep(task, strips_count(&guard->strips[input]), locate, compute);
    sweep->inputs[0] = task->inputs[input];
    sweep->input_count = 1;
    sweep->output = NULL;
    return sweep;
}

static void start_survey(Task *task, int input)
{
    set_up_survey(task, input);
    task_start_sweep(task);
}

/* What the ranks merge at a time. */
static int64_t merged_bytes(const Task *task)
{
    return least(all_lines(task) * (int64_t)sizeof(LineSurvey), MIB);
}

static int64_t take(int64_t *at, int64_t count, size_t size)
{
    int64_t start = *at;
    *at += round_up(count * (int64_t)size, ALIGNMENT);
    return start;
}

int64_t matmul_guard_fit(Task *task, int64_t limit)
{
    Matmul *matmul = task->state;
    Guard *guard = &matmul->guard;
    for (int input = INPUT_A; input <= INPUT_B; input++) {
        const Band *factor = task->inputs[input];
        guard->strips[input] = strips_fit(array_rect(&factor->info), factor->split,
                                          task_tile_pixels(task, limit, type_size(factor->info.type)));
        task_reserve(task, set_up_survey(task, input), 1);
    }
    int64_t at = 0, lines = all_lines(task);
    guard->surveys_at = take(&at, lines, sizeof(LineSurvey));
    guard->sums_at = take(&at, lines, sizeof(LineSums));
    guard->factors_at = take(&at, 2, sizeof(FactorProfile));
    guard->marks_at = take(&at, matmul->m + matmul->n, sizeof(uint8_t));
    guard->profiles_at = take(&at, lines, sizeof(LineProfile));
    guard->numbers_at = take(&at, matmul->m + matmul->n, sizeof(int32_t));
    /* The second is for the repair's marks and lists. */
    task->host_bytes = greatest(merged_bytes(task), (matmul->m + matmul->n) * (int64_t)(1 + sizeof(int32_t)));
    return task->table_bytes = at;
}

void matmul_guard_begin(Task *task)
{
    Matmul *matmul = task->state;
    matmul->taken = NULL;
    DEVICE_CALL(task->context->device, fill, task->scratch.data, 0, matmul->guard.profiles_at);
    start_survey(task, INPUT_A);
}

static void merge_surveys(const Team *team, LineSurvey *lines, int64_t count)
{
    enum { BATCH = 2048 };
    for (LineSurvey *line = lines; line < lines + count; line += BATCH) {
        int64_t maxima[BATCH][2], tallies[BATCH], length = least(BATCH, lines + count - line);
        for (int64_t i = 0; i < length; i++) {
            maxima[i][0] = line[i].largest;
            maxima[i][1] = line[i].finest_negated;
            tallies[i] = (int64_t)line[i].tally;
        }
        team_reduce(team, REDUCE_MAX, maxima[0], 2 * length);
        team_reduce(team, REDUCE_SUM, tallies, length);
        for (int64_t i = 0; i < length; i++)
            line[i] = (LineSurvey){(uint32_t)maxima[i][0], (uint32_t)maxima[i][1], (uint64_t)tallies[i]};
    }
}

/* Gives every rank all that the last pass has found. */
static void merge_ranks(const Task *task)
{
    const Guard *guard = &((const Matmul *)task->state)->guard;
    Context *context = task->context;
    DEVICE_CALL(context->device, finish);
    double start = clock_now();
    char *there = task->scratch.data + (guard->second_pass ? guard->sums_at : guard->surveys_at);
    int64_t total = all_lines(task) * (int64_t)(guard->second_pass ? sizeof(LineSums) : sizeof(LineSurvey));
    void *here = host_allocate(merged_bytes(task), context->error);
    for (int64_t done = 0; done < total && team_agree(context->team, context->error); done += merged_bytes(task)) {
        int64_t bytes = least(merged_bytes(task), total - done);
        task_download(task, here, there + done, bytes);
        if (guard->second_pass)
            team_reduce(context->team, REDUCE_SUM, here, bytes / (int64_t)sizeof(int64_t));
        else
            merge_surveys(context->team, here, bytes / (int64_t)sizeof(LineSurvey));
        task_upload(task, there + done, here, bytes);
    }
    free(here);
    context_charge(context, PHASE_COMPUTE, start);
}

static void queue_profiles(const Task *task, int moduli)
{
    const Matmul *matmul = task->state;
    const Guard *guard = &matmul->guard;
    Context *context = task->context;
    FactorProfile *there = (FactorProfile *)(task->scratch.data + guard->factors_at);
    DEVICE_CALL(context->device, fill, there, 0, 2 * sizeof *there);
    for (int input = INPUT_A; input <= INPUT_B; input++) {
        Profiling work = {.type = task->result->info.type,
                          .k = matmul->k,
                          .count = count_lines(task, input),
                          .frame_lines = matmul_side(matmul, input),
                          .capacity = moduli_capacity(moduli),
                          .surveys = lines_at(task, guard->surveys_at, input, sizeof(LineSurvey)),
                          .sums = guard->second_pass ? lines_at(task, guard->sums_at, input, sizeof(LineSums)) : NULL,
                          .lines = lines_at(task, guard->profiles_at, input, sizeof(LineProfile)),
                          .marks = marks_of(task, input),
                          .factor = there + input};
        DEVICE_CALL(context->device, profile, &work);
    }
}

/* Collective. Returns false on an error. */
static bool fetch_profiles(const Task *task, FactorProfile factors[2])
{
    Context *context = task->context;
    task_download(task, factors, task->scratch.data + ((const Matmul *)task->state)->guard.factors_at,
                  2 * sizeof *factors);
    /* Other models of GPU may round logarithms otherwise, and all ranks must decide alike. */
    team_broadcast(context->team, 0, factors, 2 * sizeof *factors);
    return team_agree(context->team, context->error);
}

static void take_route(const Task *task, const FactorProfile factors[2])
{
    Matmul *matmul = task->state;
    Guard *guard = &matmul->guard;
    if (matmul_resumes(task, matmul->fallback)) {
        matmul_fall_back(task, "its checkpoint holds this kernel's sums");
        return;
    }
    matmul->taken = &matmul->route;
    guard->checks = !verdict_is_sure(matmul, factors);
    guard->repairs = guard->checks || factors[INPUT_A].extreme_lines > 0 || factors[INPUT_B].extreme_lines > 0;
    if (matmul->route.method == PRODUCT_MODULAR)
        text_append(guard->reason.text, sizeof guard->reason.text, "the values need %d moduli", matmul->route.moduli);
    else
        text_append(guard->reason.text, sizeof guard->reason.text, "the values are safe to split");
    if (factors[INPUT_A].nan_lines > 0 || factors[INPUT_B].nan_lines > 0)
        text_append(guard->reason.text, sizeof guard->reason.text, "; NaN or Inf stays in its lines");
    matmul_tell(task, matmul->route.method, guard->reason.text);
}

/* Collective. Sets `taken`, unless it needs the second pass. */
static void decide(const Task *task)
{
    Matmul *matmul = task->state;
    Route *route = &matmul->route;
    FactorProfile factors[2];
    const char *objection = fetch_profiles(task, factors) ? verdict_objection(matmul, factors) : "the guard failed";
    if (objection) {
        matmul_fall_back(task, objection);
        return;
    }
    bool accepted = false;
    if (route->method == PRODUCT_MODULAR) {
        route->moduli = verdict_moduli(matmul, factors);
        accepted = route->moduli > 0;
        if (accepted && route->moduli != USUAL_MODULI) {
            queue_profiles(task, route->moduli);
            accepted = fetch_profiles(task, factors);
        }
    } else {
        accepted =
            verdict_is_sure(matmul, factors) || (matmul->guard.second_pass && verdict_is_hopeful(matmul, factors));
    }
    if (accepted)
        take_route(task, factors);
    else if (matmul->guard.second_pass)
        matmul_fall_back(task, "the values within rows or columns range too widely to be scaled together");
}

static void end_pass(const Task *task)
{
    const Matmul *matmul = task->state;
    Device *device = task->context->device;
    if (task->ranks > 1)
        merge_ranks(task);
    /* The modular product needs the norms of its lines in any case. */
    if (matmul->route.method == PRODUCT_MODULAR && !matmul->guard.second_pass)
        return;
    context_start_timer(task->context);
    queue_profiles(task, USUAL_MODULI);
    context_stop_timer(task->context);
    DEVICE_CALL(device, finish);
    double start = clock_now();
    decide(task);
    context_charge(task->context, PHASE_COMPUTE, start);
}

bool matmul_guard_advance(Task *task)
{
    Matmul *matmul = task->state;
    if (sweep_advance(&task->sweep, task->context))
        return true;
    if (matmul->guard.surveying == INPUT_A) {
        start_survey(task, INPUT_B);
        return true;
    }
    end_pass(task);
    if (matmul->taken)
        return false;
    matmul->guard.second_pass = true;
    start_survey(task, INPUT_A);
    return true;
}
