/*
 * The rows and columns that the guard has marked are computed again, after the last panel. Each of their sums is one
 * float64 chain through all of k, which takes the place of what the result holds.
 */
#include "engine/broadcast.h"
#include "ops/matmul/matmul.h"

#include <inttypes.h>
#include <stdlib.h>

/* The place in the list of the first line from `line` on. */
static int64_t find_line(const Repair *repair, int input, int64_t line)
{
    int64_t low = 0;
    for (int64_t high = repair->counts[input]; low < high;) {
        int64_t middle = (low + high) / 2;
        if (repair->numbers[input][middle] < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool matmul_is_repaired(const Matmul *matmul, int input, int64_t line)
{
    return find_line(&matmul->repair, input, line) < find_line(&matmul->repair, input, line + 1);
}

/* The sums of the listed rows or columns of `out`. Along that axis, the rectangle holds places in the list. */
static Rect listed_rect(const Repair *repair, int input, Rect out)
{
    if (input == INPUT_A)
        return rect_with_rows(out, find_line(repair, input, out.row), find_line(repair, input, out.row + out.rows));
    return rect_with_columns(out, find_line(repair, input, out.column),
                             find_line(repair, input, out.column + out.columns));
}

/* Those lines of the factor, as it stores them. */
static Rect picked_rect(const Matmul *matmul, int input, Rect sums, int64_t frames, int64_t depth)
{
    Rect rect = input == INPUT_A ? rect_with_columns(sums, 0, depth) : rect_with_rows(sums, 0, depth);
    rect.frames = frames;
    return matmul->transposed[input] ? rect_transposed(rect) : rect;
}

/* A result that is not on the device comes back as an input. */
static bool fetches_result(const Task *task)
{
    return task->result->store != STORE_DEVICE;
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    const Repair *repair = &matmul->repair;
    const Route *route = &repair->route;
    Rect out = strips_at(&route->strips, rank, tile->index / route->panels);
    /* The plan has no lists yet, and makes room for any tile. */
    if (rect_is_empty(out) || (repair->numbers[INPUT_A] && rect_is_empty(listed_rect(repair, INPUT_A, out)) &&
                               rect_is_empty(listed_rect(repair, INPUT_B, out))))
        return;
    int64_t first = tile->index % route->panels * route->depth, end = least(first + route->depth, matmul->k);
    tile->output = out;
    tile->unfinished = end < matmul->k;
    matmul_locate_factors(task, tile, first, end);
    if (matmul->beta != 0 && !tile->unfinished)
        tile->inputs[INPUT_C] = broadcast_rect(&task->inputs[INPUT_C]->info, &task->result->info, out);
    if (fetches_result(task) && !tile->unfinished)
        tile->inputs[task->input_count] = out;
}

/* Takes the listed lines of one factor through the tile's panel. */
static void repair_lines(const Task *task, int input, const Tile *tile, const View *inputs, const View *output)
{
    const Matmul *matmul = task->state;
    const Repair *repair = &matmul->repair;
    Device *device = task->context->device;
    View sums = view_padded(task->scratch.data + repair->sums_at[input], TYPE_FLOAT64, 1,
                            listed_rect(repair, input, output->rect));
    if (rect_is_empty(sums.rect))
        return;
    int64_t first = tile->index % repair->route.panels * repair->route.depth;
    int64_t depth = least(repair->route.depth, matmul->k - first);
    const int32_t *numbers = (const int32_t *)(task->scratch.data + matmul->guard.numbers_at) +
                             (input == INPUT_A ? sums.rect.row : repair->counts[INPUT_A] + sums.rect.column);
    View factors[] = {inputs[INPUT_A], inputs[INPUT_B]};
    factors[input] = view_padded(task->scratch.data + repair->picked_at[input], inputs[input].type, 1,
                                 picked_rect(matmul, input, sums.rect, inputs[input].rect.frames, depth));
    LineList stored = {numbers, .of_columns = matmul->transposed[input] == (input == INPUT_A)};
    DEVICE_CALL(device, pick, &(Picking){inputs[input], factors[input], stored});
    Product product = {.method = repair->route.method,
                       .type = output->type,
                       .sum_type = TYPE_FLOAT64,
                       .m = sums.rect.rows,
                       .n = sums.rect.columns,
                       .k = depth,
                       .batches = sums.rect.frames,
                       .last_k = depth,
                       .a = matmul_matrix(&factors[INPUT_A], matmul->transposed[INPUT_A]),
                       .b = matmul_matrix(&factors[INPUT_B], matmul->transposed[INPUT_B]),
                       .sum = matmul_matrix(&sums, false),
                       .resume = first > 0};
    DEVICE_CALL(device, product, &product);
    if (tile->unfinished)
        return;
    Mending mending = {{.sum = sums, .output = *output, .alpha = matmul->alpha, .beta = matmul->beta},
                       {numbers, .of_columns = input == INPUT_B}};
    if (matmul->beta != 0)
        mending.scaling.c = broadcast_view(&task->inputs[INPUT_C]->info, &task->result->info, &inputs[INPUT_C]);
    DEVICE_CALL(device, mend, &mending);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    const Task *task = op;
    if (fetches_result(task) && !tile->unfinished)
        DEVICE_CALL(task->context->device, move, output, &inputs[task->input_count]);
    repair_lines(task, INPUT_A, tile, inputs, output);
    repair_lines(task, INPUT_B, tile, inputs, output);
}

const Sweep *matmul_repair_sweep(Task *task)
{
    const Route *route = &((const Matmul *)task->state)->repair.route;
    Sweep *sweep = task_sweep(task, strips_count(&route->strips) * route->panels, locate, compute);
    if (fetches_result(task))
        sweep->inputs[sweep->input_count++] = task->result;
    sweep->one_output_buffer = route->panels > 1;
    return sweep;
}

void matmul_repair_fit(Task *task, int64_t limit, int64_t at)
{
    Matmul *matmul = task->state;
    Repair *repair = &matmul->repair;
    repair->route = (Route){.method = matmul->fallback.method};
    matmul_choose_tiles(task, &repair->route, limit);
    const Grid *grid = &repair->route.strips.grid;
    for (int input = INPUT_A; input <= INPUT_B; input++) {
        Rect sums = {.frames = grid->frames, .rows = grid->rows, .columns = grid->columns};
        int64_t *side = input == INPUT_A ? &sums.rows : &sums.columns;
        *side = least(*side, matmul_most_repaired(matmul, input));
        Rect picked = picked_rect(matmul, input, sums, grid->frames, least(repair->route.depth, matmul->k));
        repair->picked_at[input] = at;
        repair->sums_at[input] = at + view_padded_bytes(task->result->info.type, 1, picked);
        at = repair->sums_at[input] + view_padded_bytes(TYPE_FLOAT64, 1, sums);
    }
    task->scratch_bytes = greatest(task->scratch_bytes, at);
    task_reserve(task, matmul_repair_sweep(task), 0);
}

/* `marks` are this rank's, of A's rows and then of B's columns. */
static void list_marked(const Task *task, const uint8_t *marks)
{
    enum { BATCH = 4096 };
    Matmul *matmul = task->state;
    Repair *repair = &matmul->repair;
    for (int input = INPUT_A; input <= INPUT_B; marks += matmul_side(matmul, input++)) {
        repair->numbers[input] = repair->numbers[INPUT_A] + repair->counts[INPUT_A];
        for (int64_t first = 0; first < matmul_side(matmul, input); first += BATCH) {
            int64_t anywhere[BATCH], length = least(BATCH, matmul_side(matmul, input) - first);
            for (int64_t i = 0; i < length; i++)
                anywhere[i] = marks[first + i];
            team_reduce(task->context->team, REDUCE_MAX, anywhere, length);
            for (int64_t i = 0; i < length; i++)
                if (anywhere[i])
                    repair->numbers[input][repair->counts[input]++] = (int32_t)(first + i);
        }
    }
}

bool matmul_repair_list(Task *task)
{
    Matmul *matmul = task->state;
    Repair *repair = &matmul->repair;
    Guard *guard = &matmul->guard;
    Context *context = task->context;
    DEVICE_CALL(context->device, finish);
    double start = clock_now();
    int64_t lines = matmul->m + matmul->n;
    uint8_t *marks = host_allocate(lines, context->error);
    repair->numbers[INPUT_A] = host_allocate(lines * (int64_t)sizeof(int32_t), context->error);
    task_download(task, marks, task->scratch.data + guard->marks_at, lines);
    if (team_agree(context->team, context->error))
        list_marked(task, marks);
    free(marks);
    int64_t rows = repair->counts[INPUT_A], columns = repair->counts[INPUT_B];
    bool few = rows <= matmul_most_repaired(matmul, INPUT_A) && columns <= matmul_most_repaired(matmul, INPUT_B);
    if (!few) {
        repair->counts[INPUT_A] = repair->counts[INPUT_B] = 0;
    } else if (rows + columns > 0) {
        task_upload(task, task->scratch.data + guard->numbers_at, repair->numbers[INPUT_A],
                    (rows + columns) * (int64_t)sizeof(int32_t));
        text_append(guard->reason.text, sizeof guard->reason.text,
                    "; computed again in float64: rows %" PRId64 ", columns %" PRId64, rows, columns);
    }
    context_charge(context, PHASE_COMPUTE, start);
    return few;
}
