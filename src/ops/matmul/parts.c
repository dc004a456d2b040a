/*
 * A small result with a long k, where both factors have k along their rows: a Gram matrix, a dot product, a' v. The
 * factors stay where they are. Each rank multiplies the segments of k that start in its band, and keeps their sums, or
 * parts, in the spare. Only those travel, as the panels, and are added in the order of k as on one rank.
 */
#include "ops/matmul/matmul.h"

/* Where a band does not end with a whole segment, its last tile is copied. */
#define LARGEST_PARTS_TILE_BYTES (256 * MIB)
enum { SMALLEST_SIDE = 16 };

/* A guarded product shares the array with its fallback. */
static Type part_type(const Task *task, const Route *route)
{
    return route_kernel(route)->wide_sums || route_kernel(route)->guarded ? TYPE_FLOAT64 : task->result->info.type;
}

bool matmul_parts_shape(Task *task)
{
    const Matmul *matmul = task->state;
    const Route *route = &matmul->route;
    int64_t segment = route->segment;
    if (task->ranks == 1 || matmul->frames != 1 || !matmul->transposed[INPUT_A] || matmul->transposed[INPUT_B] ||
        segment == 0 || (route_kernel(route)->guarded && matmul->fallback.segment != segment))
        return false;
    Type type = part_type(task, route);
    double part = (double)matmul->m * (double)matmul->n * (double)type_size(type);
    double factors = (double)segment * (double)(matmul->m + matmul->n) * (double)type_size(task->result->info.type);
    /* With fewer segments, most ranks would be idle. */
    if (part == 0 || 2 * part > factors || 2 * matmul->k < task->ranks * segment)
        return false;
    task->spare->info = (ArrayInfo){.type = type,
                                    .layout = LAYOUT_STACK,
                                    .frames = divide_up(matmul->k, segment),
                                    .rows = matmul->m,
                                    .columns = matmul->n,
                                    .channels = 1};
    task->spare->split = (Split){.axis = AXIS_FRAMES, .ranks = task->ranks, .unit = segment, .rows = matmul->k};
    return true;
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    int64_t segment = matmul->taken->segment;
    Rect parts = tile->output = strips_at(&matmul->taken->prepared, rank, tile->index);
    if (rect_is_empty(parts))
        return;
    Rect rows = rect_with_rows((Rect){.frames = 1}, parts.frame * segment,
                               least((parts.frame + parts.frames) * segment, matmul->k));
    tile->inputs[INPUT_A] = rect_with_columns(rows, parts.row, parts.row + parts.rows);
    Rect b = rect_with_columns(rows, parts.column, parts.column + parts.columns);
    /* A Gram matrix reads its table once. */
    if (task->inputs[INPUT_A] != task->inputs[INPUT_B] || !rect_equal(b, tile->inputs[INPUT_A]))
        tile->inputs[INPUT_B] = b;
}

/* For the segments of these parts, without its matrices. */
static Product describe(const Task *task, Rect parts, int64_t depth)
{
    parts.frames = 1;
    return matmul_describe(task, parts, depth);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    const Task *task = op;
    const Route *route = ((const Matmul *)task->state)->taken;
    const View *a = &inputs[INPUT_A], *b = rect_is_empty(tile->inputs[INPUT_B]) ? a : &inputs[INPUT_B];
    Product product = describe(task, output->rect, a->rect.rows);
    product.a = (Matrix){a->data, a->pitch, route->segment * a->pitch, true};
    product.b = (Matrix){b->data, b->pitch, route->segment * b->pitch, false};
    product.sum = (Matrix){output->data, output->pitch, output->frame_stride, false};
    product.scratch = task->scratch.data + route->prepared_at;
    if (route_kernel(route)->guarded)
        matmul_guard_lend_lines(task, rect_with_frames(output->rect, 0, 1), &product);
    product.finish = true;
    if (product.sum_type == output->type) {
        DEVICE_CALL(task->context->device, product, &product);
        return;
    }
    Fold widen = {.parts = view_padded(product.scratch, TYPE_FLOAT32, 1, output->rect), .total = *output};
    product.sum = (Matrix){.data = widen.parts.data, .pitch = widen.parts.pitch};
    product.scratch = widen.parts.data + view_padded_bytes(TYPE_FLOAT32, 1, output->rect);
    DEVICE_CALL(task->context->device, product, &product);
    DEVICE_CALL(task->context->device, fold, &widen);
}

const Sweep *matmul_parts_sweep(Task *task)
{
    const Matmul *matmul = task->state;
    Sweep *sweep = task_sweep(task, strips_count(&matmul->taken->prepared), locate, compute);
    sweep->input_count = 2;
    sweep->output = task->spare;
    return sweep;
}

/* The largest buffer for one segment. */
static int64_t segment_bytes(const Task *task, const Route *route, Grid grid)
{
    return greatest(greatest(grid.rows, grid.columns) * route->segment * type_size(task->result->info.type),
                    grid.rows * grid.columns * (int64_t)sizeof(double));
}

/* Returns false if the tiles would be so small that they fetch more than panels do. */
static bool choose_grid(const Task *task, const Route *route, int64_t limit, Grid *grid)
{
    Rect band = band_owned(task->spare, 0);
    int64_t smallest = route_kernel(route)->guarded ? PACKED_LINES : SMALLEST_SIDE;
    *grid = (Grid){1, band.rows, band.columns};
    while (segment_bytes(task, route, *grid) > limit) {
        int64_t *side = grid->rows > grid->columns ? &grid->rows : &grid->columns;
        if (*side <= smallest)
            return false;
        *side = round_up(divide_up(*side, 2), SMALLEST_SIDE);
    }
    int64_t most = task_tile_pixels(task, least(limit, LARGEST_PARTS_TILE_BYTES), segment_bytes(task, route, *grid));
    if (!route_kernel(route)->guarded)
        grid->frames = divide_up(band.frames, divide_up(band.frames, greatest(most, 1)));
    return true;
}

/* Those of the second sweep, whose panels are parts. */
static void choose_panels(const Task *task, Route *route, int64_t limit)
{
    const Band *result = task->result;
    int64_t pixels = least(limit, LARGEST_PARTS_TILE_BYTES) / (int64_t)sizeof(double);
    route->strips = strips_fit(array_rect(&result->info), result->split, pixels);
    int64_t segments = pixels / (route->strips.grid.rows * route->strips.grid.columns);
    route->depth = clamp(segments, 1, task->spare->info.frames) * route->segment;
    route->panels = divide_up(((const Matmul *)task->state)->k, route->depth);
    route->has_total = true;
}

bool matmul_parts_fit(Task *task, Route *route, int64_t limit, int64_t at, int times)
{
    Grid grid;
    if (!choose_grid(task, route, limit, &grid))
        return false;
    route->prepared = (Strips){array_rect(&task->spare->info), task->spare->split, grid};
    route->prepared_at = at;
    Rect tile = {.frames = grid.frames, .rows = grid.rows, .columns = grid.columns};
    Product product = describe(task, tile, grid.frames * route->segment);
    int64_t bytes = task->context->device->backend->product_scratch(&product) +
                    (product.sum_type != task->spare->info.type ? view_padded_bytes(TYPE_FLOAT32, 1, tile) : 0);
    task->scratch_bytes = greatest(task->scratch_bytes, at + bytes);
    task_reserve(task, matmul_parts_sweep(task), times);
    choose_panels(task, route, limit);
    return true;
}
