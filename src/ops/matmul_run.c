/*
 * matmul as a sweep. Each rank keeps a tile of its band of the result on the device while the panels of k pass by:
 * its own rows of A, and the rows of B that their owners send to everyone. All ranks take the panels in the order of k.
 */
#include "ops/broadcast.h"
#include "ops/matmul.h"

enum {
    LONGEST_CHAIN = 16384, /* beyond this, one float32 chain loses too much */
    SEGMENT = 1024,
    PANEL_UNIT = 16,
    TRAVELLING_DEPTH = 2048,
    SMALLEST_SIDE = 16,
};

#define TRAVELLING_PANEL_BYTES (64 * MIB)
#define MOST_PARTS_BYTES (256 * MIB)

static void choose_method(const Task *task, Matmul *matmul)
{
    matmul->method = matmul->asked == MATMUL_NAIVE ? PRODUCT_NAIVE : PRODUCT_TILED;
    matmul->segment = matmul->k > LONGEST_CHAIN ? SEGMENT : 0;
    task->outcome->method = matmul->asked == MATMUL_NAIVE ? "naive" : "tiled";
}

static Rect stored_rect(const Task *task, int input, Rect rect)
{
    const Matmul *matmul = task->state;
    if (task->inputs[input]->info.frames == 1) {
        rect.frame = 0;
        rect.frames = 1;
    }
    return matmul->transposed[input] ? rect_transposed(rect) : rect;
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    int64_t panel = tile->index % matmul->panels, first = panel * matmul->depth;
    int64_t depth = least(matmul->depth, matmul->k - first);
    Rect out = tile->output = strips_at(&matmul->strips, rank, tile->index / matmul->panels);
    tile->inputs[INPUT_A] = stored_rect(task, INPUT_A, (Rect){out.frame, out.row, first, out.frames, out.rows, depth});
    tile->inputs[INPUT_B] =
        stored_rect(task, INPUT_B, (Rect){out.frame, first, out.column, out.frames, depth, out.columns});
    tile->unfinished = panel + 1 < matmul->panels;
    if (matmul->beta != 0 && !tile->unfinished)
        tile->inputs[INPUT_C] = broadcast_rect(&task->inputs[INPUT_C]->info, &task->result->info, out);
}

static Matrix matrix_of(const View *view, bool transposed)
{
    return (Matrix){view->data, view->pitch, view->rect.frames > 1 ? view->frame_stride : 0, transposed};
}

/* The product for one panel, without its matrices. With segments, they are the batch. */
static Product describe(const Task *task, Rect out, int64_t depth)
{
    const Matmul *matmul = task->state;
    Product product = {.method = matmul->method,
                       .block = matmul->block,
                       .type = task->result->info.type,
                       .sum_type = task->result->info.type,
                       .m = out.rows,
                       .n = out.columns,
                       .k = depth,
                       .batches = out.frames,
                       .last_k = depth,
                       .a.transposed = matmul->transposed[INPUT_A],
                       .b.transposed = matmul->transposed[INPUT_B]};
    if (matmul->segment) {
        product.k = least(matmul->segment, depth);
        product.batches = divide_up(depth, matmul->segment);
        product.last_k = depth - (product.batches - 1) * matmul->segment;
    }
    return product;
}

static Rect parts_rect(const Product *product)
{
    return (Rect){.frames = product->batches, .rows = product->m, .columns = product->n};
}

static void multiply_panel(const Task *task, const View *inputs, const View *sum, bool resume)
{
    const Matmul *matmul = task->state;
    Device *device = task->context->device;
    const Rect *b = &inputs[INPUT_B].rect;
    Product product = describe(task, sum->rect, matmul->transposed[INPUT_B] ? b->columns : b->rows);
    product.a = matrix_of(&inputs[INPUT_A], product.a.transposed);
    product.b = matrix_of(&inputs[INPUT_B], product.b.transposed);
    product.scratch = task->scratch.data + matmul->kernel_at;
    if (!matmul->segment) {
        product.sum = matrix_of(sum, false);
        product.resume = resume;
        DEVICE_CALL(device, product, &product);
        return;
    }
    Fold fold = {view_padded(task->scratch.data + matmul->parts_at, product.sum_type, 1, parts_rect(&product)), *sum,
                 resume};
    product.a.batch_stride = matmul->segment * (product.a.transposed ? product.a.pitch : type_size(product.type));
    product.b.batch_stride = matmul->segment * (product.b.transposed ? type_size(product.type) : product.b.pitch);
    product.sum = matrix_of(&fold.parts, false);
    DEVICE_CALL(device, product, &product);
    DEVICE_CALL(device, fold, &fold);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    Scaling scaling = {.sum = *output, .output = *output, .alpha = matmul->alpha, .beta = matmul->beta};
    if (matmul->segment)
        scaling.sum = view_padded(task->scratch.data + matmul->total_at, TYPE_FLOAT64, 1, output->rect);
    multiply_panel(task, inputs, &scaling.sum, tile->index % matmul->panels > 0);
    if (tile->unfinished || (scaling.sum.data == output->data && matmul->alpha == 1 && matmul->beta == 0))
        return;
    if (matmul->beta != 0)
        scaling.c = broadcast_spread(&task->inputs[INPUT_C]->info, &task->result->info, &inputs[INPUT_C]);
    DEVICE_CALL(task->context->device, scale, &scaling);
}

static int64_t halve(int64_t length, int64_t unit)
{
    return least(length, round_up(divide_up(length, 2), unit));
}

static int64_t largest_buffer(const Task *task, const Grid *grid, int64_t depth)
{
    const Matmul *matmul = task->state;
    double area = (double)grid->rows * (double)grid->columns, side = (double)greatest(grid->rows, grid->columns);
    double sums = matmul->segment ? area * fmax(2, (double)depth / (double)matmul->segment) : area;
    return (int64_t)fmin(fmax(sums, side * (double)depth) * (double)type_size(task->result->info.type), 0x1p62);
}

static void choose_tiles(const Task *task, Matmul *matmul, int64_t limit)
{
    int64_t size = type_size(task->result->info.type), unit = matmul->segment ? matmul->segment : PANEL_UNIT;
    Rect band = band_owned(task->result, 0);
    Grid grid = {1, greatest(band.rows, 1), greatest(band.columns, 1)};
    int64_t depth = round_up(greatest(matmul->k, 1), unit);
    /* Each panel reads and writes the sums again, but only a panel that is not the last can hide the next one's travel.
     */
    if (task->ranks > 1 || task->inputs[INPUT_A]->store != STORE_DEVICE ||
        task->inputs[INPUT_B]->store != STORE_DEVICE) {
        int64_t worthwhile = TRAVELLING_PANEL_BYTES / size / greatest(grid.rows, grid.columns);
        depth = least(depth, round_up(greatest(worthwhile, TRAVELLING_DEPTH), greatest(unit, SEGMENT)));
    }
    if (matmul->segment)
        depth = least(depth, unit * greatest(1, MOST_PARTS_BYTES / size / grid.rows / grid.columns));

    while (largest_buffer(task, &grid, depth) > limit) {
        int64_t *side = grid.rows > grid.columns ? &grid.rows : &grid.columns;
        if (depth > unit && depth >= *side)
            depth = halve(depth, unit);
        else if (*side > SMALLEST_SIDE)
            *side = halve(*side, SMALLEST_SIDE);
        else
            break;
    }
    if (!matmul->segment)
        grid.frames = clamp(limit / largest_buffer(task, &grid, depth), 1, greatest(band.frames, 1));
    matmul->strips = (Strips){array_rect(&task->result->info), task->ranks, grid};
    matmul->depth = depth;
    matmul->panels = greatest(1, divide_up(matmul->k, depth));
}

static void fit(Task *task, int64_t limit)
{
    Matmul *matmul = task->state;
    choose_method(task, matmul);
    choose_tiles(task, matmul, limit);

    const Grid *grid = &matmul->strips.grid;
    Rect tile = {.frames = grid->frames, .rows = grid->rows, .columns = grid->columns};
    Product product = describe(task, tile, least(matmul->depth, matmul->k));
    matmul->total_at = 0;
    matmul->parts_at = matmul->segment ? view_padded_bytes(TYPE_FLOAT64, 1, tile) : 0;
    matmul->kernel_at =
        matmul->parts_at + (matmul->segment ? view_padded_bytes(product.sum_type, 1, parts_rect(&product)) : 0);
    task->scratch_bytes = matmul->kernel_at + task->context->device->backend->product_scratch(&product);

    Sweep *sweep = task_sweep(task, strips_count(&matmul->strips) * matmul->panels, locate, compute);
    sweep->shared[INPUT_B] = true;
    if (task->input_count > INPUT_C)
        sweep->shared[INPUT_C] = broadcast_is_shared(&task->inputs[INPUT_C]->info, &task->result->info);
    task_reserve(task, sweep, 1);
}

const Action MATMUL_ACTION = {.fit = fit};
