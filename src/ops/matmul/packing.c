/* A split product on several ranks: each packs its own rows of B, once, and the others fetch them packed. */
#include "ops/matmul/matmul.h"

/* Where a band does not end with a whole unit, its last tile is copied. */
#define LARGEST_PACKED_TILE_BYTES (256 * MIB)

Band matmul_packed_band(const Task *task)
{
    const Matmul *matmul = task->state;
    Rect whole = packed_rect(0, matmul->n, 0, matmul->k);
    Split by_k = {.axis = AXIS_ROWS, .ranks = task->ranks, .unit = PACKED_DEPTH, .rows = matmul->k};
    Split by_lines = {.axis = AXIS_FRAMES, .ranks = task->ranks, .unit = PACKED_LINES, .rows = matmul->n};
    return (Band){.info = {.type = TYPE_FLOAT32,
                           .layout = LAYOUT_STACK,
                           .frames = whole.frames,
                           .rows = whole.rows,
                           .columns = whole.columns,
                           .channels = 1},
                  .split = matmul->transposed[INPUT_B] ? by_lines : by_k,
                  .store = STORE_DEVICE};
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    Rect packed = tile->output = strips_at(&matmul->taken->prepared, rank, tile->index);
    Rect values = {.frames = 1,
                   .row = packed.row * PACKED_DEPTH,
                   .rows = packed.rows * PACKED_DEPTH,
                   .column = packed.frame * PACKED_LINES,
                   .columns = packed.frames * PACKED_LINES};
    if (!rect_is_empty(packed))
        tile->inputs[0] = rect_intersect(matmul->transposed[INPUT_B] ? rect_transposed(values) : values,
                                         array_rect(&task->inputs[INPUT_B]->info));
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile;
    const Task *task = op;
    const Matmul *matmul = task->state;
    Packing packing = {.values = inputs[0],
                       .by_column = !matmul->transposed[INPUT_B],
                       .lines = matmul_profile(task, INPUT_B, 0, output->rect.frame * PACKED_LINES),
                       .packed = *output};
    DEVICE_CALL(task->context->device, pack, &packing);
}

const Sweep *matmul_packing_sweep(Task *task)
{
    Matmul *matmul = task->state;
    Band *packed = &matmul->packed_b;
    if (task->scratch.data)
        packed->view = view_padded(task->scratch.data + matmul->taken->prepared_at, TYPE_FLOAT32, 1,
                                   band_owned(packed, task->context->team->rank));
    Sweep *sweep = task_sweep(task, strips_count(&matmul->taken->prepared), locate, compute);
    sweep->inputs[0] = task->inputs[INPUT_B];
    sweep->input_count = 1;
    sweep->output = packed;
    return sweep;
}

int64_t matmul_packing_fit(Task *task, Route *route, int64_t limit, int64_t at, int times)
{
    Matmul *matmul = task->state;
    const Band *packed = &matmul->packed_b;
    matmul->packed_b = matmul_packed_band(task);
    Rect band = band_owned(packed, 0);
    int64_t pixels = task_tile_pixels(task, least(limit, LARGEST_PACKED_TILE_BYTES), sizeof(float));
    int64_t tiles = divide_up(rect_pixels(band), greatest(pixels, 1));
    Grid grid = {band.frames, band.rows, band.columns};
    int64_t *along = packed->split.axis == AXIS_ROWS ? &grid.rows : &grid.frames;
    *along = divide_up(*along, tiles);
    route->prepared = (Strips){array_rect(&packed->info), packed->split, grid};
    route->prepared_at = at;
    task_reserve(task, matmul_packing_sweep(task), times);
    return band_bytes(packed);
}
