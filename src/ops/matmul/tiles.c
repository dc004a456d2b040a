/* matmul: choosing the tiles and panels from the memory. */
#include "ops/matmul/matmul.h"

enum {
    TRAVELLING_DEPTH = 2048,
    TRAVELLING_UNIT = 1024,
    SMALLEST_SIDE = 16,
    TILE_ROWS = 128,
    NARROWEST_STRIP = 4 * PACKED_LINES,
    FEWEST_STRIPS = 3,
    MOST_STRIPS = 6,
};
#define TRAVELLING_PANEL_BYTES (64 * MIB)
#define SMALLEST_STRIP_BYTES (4 * MIB)
#define LARGEST_STRIP_BYTES (2048 * MIB)
#define MOST_PARTS_BYTES (256 * MIB)

static int64_t halve(int64_t length, int64_t unit)
{
    return least(length, round_up(divide_up(length, 2), unit));
}

/* Cuts `whole` into a few more equal parts than `side` does. Every part fewer saves reading a factor once. */
static int64_t shorten(int64_t side, int64_t whole)
{
    int64_t parts = divide_up(whole, side), unit = side > 1024 ? 128 : SMALLEST_SIDE;
    return least(round_up(divide_up(whole, parts + 1 + parts / 8), unit), (side - 1) / unit * unit);
}

static int64_t largest_buffer(const Task *task, const Route *route, const Grid *grid, int64_t depth)
{
    double area = (double)grid->rows * (double)grid->columns, side = (double)greatest(grid->rows, grid->columns);
    double wide_area = area * sizeof(double) / (double)type_size(task->result->info.type), sums = area;
    if (route_batches_segments(route))
        sums = area * fmax(2, (double)depth / (double)route->segment);
    else if (route_kernel(route)->wide_sums && depth < ((const Matmul *)task->state)->k)
        sums = wide_area;
    if (((const Matmul *)task->state)->in_rounds)
        sums = fmax(sums, wide_area);
    return (int64_t)fmin(fmax(sums, side * (double)depth) * (double)type_size(task->result->info.type), 0x1p62);
}

/* A panel's depth is a multiple of this. */
static int64_t panel_unit(const Route *route)
{
    return route_batches_segments(route) ? route->segment : route_kernel(route)->panel_unit;
}

/* How many times the GPU is filled with the kernel's tiles, for strips of this width. The last time may be wasteful. */
static int64_t count_waves(const Task *task, const Route *route, int64_t rows, int64_t width)
{
    int64_t n = ((const Matmul *)task->state)->n, across = route_kernel(route)->tile_columns;
    int64_t down = divide_up(rows, TILE_ROWS), wave = greatest(task->context->multiprocessors, 1);
    return n / width * divide_up(down * divide_up(width, across), wave) +
           divide_up(down * divide_up(n % width, across), wave);
}

/*
 * Where A stays on the device, B is best fetched in strips of whole columns: all owners serve each at once, and no sum
 * is stored and taken up again. Returns their width, or 0.
 */
static int64_t choose_strip_width(const Task *task, const Route *route, Grid grid, int64_t limit)
{
    const Matmul *matmul = task->state;
    int64_t column_bytes = matmul->k * type_size(task->result->info.type);
    if (task->ranks == 1 || matmul->frames > 1 || matmul->in_rounds || route_batches_segments(route) ||
        task->inputs[INPUT_A]->store != STORE_DEVICE || matmul->n < 2 * NARROWEST_STRIP ||
        column_bytes < SMALLEST_STRIP_BYTES / NARROWEST_STRIP)
        return 0;
    int64_t widest = least(matmul->n / FEWEST_STRIPS, least(limit, LARGEST_STRIP_BYTES) / column_bytes);
    int64_t unit = route_kernel(route)->strip_unit;
    widest = greatest(widest / unit * unit, NARROWEST_STRIP);
    grid.columns = widest;
    if (largest_buffer(task, route, &grid, matmul->k) > limit)
        return 0;
    int64_t best = widest, narrowest = greatest(widest * FEWEST_STRIPS / MOST_STRIPS, NARROWEST_STRIP);
    for (int64_t width = widest; width >= narrowest; width -= unit)
        if (count_waves(task, route, grid.rows, width) < count_waves(task, route, grid.rows, best))
            best = width;
    return best;
}

/* Returns the depth of a panel. The grid starts as the whole band. */
static int64_t choose_panels(const Task *task, const Route *route, int64_t limit, Grid *chosen)
{
    const Matmul *matmul = task->state;
    int64_t size = type_size(task->result->info.type), unit = panel_unit(route);
    Rect band = band_owned(task->result, 0);
    Grid grid = *chosen;
    int64_t depth = round_up(greatest(matmul->k, 1), unit);

    /* Each panel reads and writes the sums again, but only a panel that is not the last can hide the next one's travel.
     */
    if (task->ranks > 1 || task->inputs[INPUT_A]->store != STORE_DEVICE ||
        task->inputs[INPUT_B]->store != STORE_DEVICE) {
        int64_t worthwhile = TRAVELLING_PANEL_BYTES / size / greatest(grid.rows, grid.columns);
        depth = least(depth, round_up(greatest(worthwhile, TRAVELLING_DEPTH), greatest(unit, TRAVELLING_UNIT)));
    }
    if (matmul->in_rounds)
        depth = least(depth, round_up(matmul_first_round_depth(task), unit));
    if (route_batches_segments(route))
        depth = least(depth, unit * greatest(1, MOST_PARTS_BYTES / size / grid.rows / grid.columns));

    while (largest_buffer(task, route, &grid, least(depth, matmul->k)) > limit) {
        int64_t *side = grid.rows > grid.columns ? &grid.rows : &grid.columns;
        if (depth > unit && depth >= *side)
            depth = halve(depth, unit);
        else if (*side > SMALLEST_SIDE)
            *side = shorten(*side, side == &grid.rows ? band.rows : band.columns);
        else
            break;
    }
    if (!route->segment)
        grid.frames = clamp(limit / largest_buffer(task, route, &grid, depth), 1, greatest(band.frames, 1));
    *chosen = grid;
    return depth;
}

/* If the owners have room to keep B packed, narrows the tiles to whole blocks of its lines. */
static bool choose_packing(const Task *task, const Route *route, int64_t limit, Grid *grid)
{
    const Matmul *matmul = task->state;
    if (task->ranks == 1 || matmul->frames > 1 || route->method != PRODUCT_SPLIT ||
        grid->columns < least(matmul->n, PACKED_LINES))
        return false;
    Band packed = matmul_packed_band(task);
    if (band_bytes(&packed) > limit || PACKED_LINES * least(route->depth, matmul->k) * (int64_t)sizeof(float) > limit)
        return false;
    if (grid->columns < matmul->n)
        grid->columns -= grid->columns % PACKED_LINES;
    return true;
}

void matmul_choose_tiles(const Task *task, Route *route, int64_t limit)
{
    const Matmul *matmul = task->state;
    Rect band = band_owned(task->result, 0);
    Grid grid = {1, greatest(band.rows, 1), greatest(band.columns, 1)};
    int64_t width = choose_strip_width(task, route, grid, limit);
    grid.columns = width ? width : grid.columns;
    route->depth = width ? round_up(matmul->k, panel_unit(route)) : choose_panels(task, route, limit, &grid);
    route->packs = choose_packing(task, route, limit, &grid);
    route->strips = (Strips){array_rect(&task->result->info), task->result->split, grid};
    route->panels = greatest(1, divide_up(matmul->k, route->depth));

    bool goes_on = route->panels > 1 || matmul->in_rounds || matmul->alpha != 1 || matmul->beta != 0;
    route->has_total =
        task->result->info.type == TYPE_FLOAT32 && (route->segment || (route->method == PRODUCT_WIDENED && goes_on));
}
