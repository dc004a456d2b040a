/*
 * The sweep that makes a product. Each rank keeps a tile of its band of the result on the device while the panels of k
 * pass by: its own rows of A and the rows of B, or else the parts. All ranks take the panels in the order of k.
 */
#include "ops/broadcast.h"
#include "ops/matmul/matmul.h"

enum { COUNTER_BYTES = 256 }; /* of clipped values, with the padding that keeps what follows aligned */

static Rect stored_rect(const Task *task, int input, Rect rect)
{
    const Matmul *matmul = task->state;
    if (task->inputs[input]->info.frames == 1) {
        rect.frame = 0;
        rect.frames = 1;
    }
    return matmul->transposed[input] ? rect_transposed(rect) : rect;
}

static int64_t panels_in_round(const Matmul *matmul)
{
    int64_t depth = matmul->taken->depth;
    return greatest(1, divide_up(matmul->round.end, depth) - matmul->round.first / depth);
}

/* Returns the tile's first value of k. Panels lie at multiples of the route's depth, whatever the round. */
static int64_t panel_of(const Matmul *matmul, const Tile *tile, int64_t *end)
{
    int64_t depth = matmul->taken->depth;
    int64_t start = (matmul->round.first / depth + tile->index % panels_in_round(matmul)) * depth;
    *end = least(start + depth, matmul->round.end);
    return greatest(start, matmul->round.first);
}

/* The columns of a transposed B lie with one rank after another. Each rank starts with its own, so all serve at once.
 */
static Rect output_tile(const Task *task, int rank, int64_t index)
{
    const Matmul *matmul = task->state;
    const Strips *strips = &matmul->taken->strips;
    if (matmul->transposed[INPUT_B] && matmul->taken->panels == 1) {
        int64_t across = divide_up(matmul->n, strips->grid.columns);
        index += (index + across * rank / task->ranks) % across - index % across;
    }
    return strips_at(strips, rank, index);
}

static void locate_factors(const Task *task, Tile *tile, int64_t first, int64_t end)
{
    const Route *route = ((const Matmul *)task->state)->taken;
    Rect out = tile->output;
    if (route->by_parts) {
        tile->inputs[INPUT_A] = rect_with_frames(out, first / route->segment, divide_up(end, route->segment));
        return;
    }
    tile->inputs[INPUT_A] = stored_rect(task, INPUT_A, rect_with_columns(out, first, end));
    tile->inputs[INPUT_B] = route->packs ? packed_rect(out.column, out.columns, first, end - first)
                                         : stored_rect(task, INPUT_B, rect_with_rows(out, first, end));
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    int64_t end = 0, first = panel_of(matmul, tile, &end);
    Rect out = tile->output = output_tile(task, rank, tile->index / panels_in_round(matmul));
    if (!rect_is_empty(out))
        locate_factors(task, tile, first, end);
    tile->unfinished = end < matmul->round.end;
    if (matmul->round.reads_spare && first == matmul->round.first)
        tile->inputs[task->input_count] = out;
    if (matmul->beta != 0 && !tile->unfinished && !matmul->round.writes_spare)
        tile->inputs[INPUT_C] = broadcast_rect(&task->inputs[INPUT_C]->info, &task->result->info, out);
}

static Matrix matrix_of(const View *view, bool transposed)
{
    return (Matrix){.data = view->data,
                    .pitch = view->pitch,
                    .batch_stride = view->rect.frames > 1 ? view->frame_stride : 0,
                    .transposed = transposed};
}

Product matmul_describe(const Task *task, Rect out, int64_t depth)
{
    const Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    Type type = task->result->info.type;
    Product product = {
        .method = route->method,
        .block = matmul->block,
        .type = type,
        .sum_type = route->method == PRODUCT_TENSOR && (route->has_total || route->segment) ? TYPE_FLOAT64 : type,
        .m = out.rows,
        .n = out.columns,
        .k = route->segment ? least(route->segment, depth) : depth,
        .batches = out.frames,
        .a.transposed = matmul->transposed[INPUT_A],
        .b.transposed = matmul->transposed[INPUT_B],
        .packed = route->packs};
    product.last_k = product.k;
    if (route->segment && route->method != PRODUCT_SPLIT) {
        product.batches = divide_up(depth, route->segment);
        product.last_k = depth - (product.batches - 1) * route->segment;
    }
    return product;
}

static Rect parts_rect(const Product *product)
{
    return (Rect){.frames = product->batches, .rows = product->m, .columns = product->n};
}

/* Bytes from one value of k to the next. */
static int64_t k_stride(const Product *product, const Matrix *factor)
{
    if (product->packed)
        return factor->pitch / PACKED_DEPTH;
    return factor->transposed == (factor == &product->a) ? factor->pitch : type_size(product->type);
}

/* Takes k from `first` to `end`, cut where segments end. */
static void multiply_split(const Task *task, Product *product, Fold *fold, int64_t first, int64_t end)
{
    const Matmul *matmul = task->state;
    int64_t segment = matmul->taken->segment, chain = segment ? segment : matmul->k;
    product->a_lines = matmul_surveys(task, INPUT_A) + fold->total.rect.row;
    product->b_lines = matmul_surveys(task, INPUT_B) + fold->total.rect.column;
    for (int64_t k = first; k < end; k += product->k) {
        int64_t chain_end = least(round_up(k + 1, chain), matmul->k);
        product->k = product->last_k = least(chain_end, end) - k;
        product->resume = k % chain != 0;
        product->finish = chain_end <= end;
        fold->resume = k >= chain;
        DEVICE_CALL(task->context->device, product, product);
        if (segment && product->finish)
            DEVICE_CALL(task->context->device, fold, fold);
        product->a.data += product->k * k_stride(product, &product->a);
        product->b.data += product->k * k_stride(product, &product->b);
    }
}

/* Tiles side by side have the same panel of A, which is packed for the first of them. */
static View pack_a(const Task *task, const View *a, int64_t rows, int64_t depth)
{
    Matmul *matmul = task->state;
    Packing packing = {.values = *a,
                       .by_column = matmul->transposed[INPUT_A],
                       .lines = matmul_surveys(task, INPUT_A),
                       .packed = view_padded(task->scratch.data + matmul->taken->packed_a_at, TYPE_FLOAT32, 1,
                                             packed_rect(0, rows, 0, depth))};
    if (!rect_equal(a->rect, matmul->packed_a))
        DEVICE_CALL(task->context->device, pack, &packing);
    matmul->packed_a = a->rect;
    return packing.packed;
}

static void multiply_panel(const Task *task, const View *inputs, const View *sum, int64_t first, int64_t end)
{
    const Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    Device *device = task->context->device;
    if (route->by_parts) {
        DEVICE_CALL(device, fold, &(Fold){inputs[INPUT_A], *sum, first > 0});
        return;
    }
    Product product = matmul_describe(task, sum->rect, end - first);
    Fold fold = {*sum, *sum, first > 0};
    if (route->segment)
        fold.parts = view_padded(task->scratch.data + route->parts_at, product.sum_type, 1, parts_rect(&product));
    View a = route->packs ? pack_a(task, &inputs[INPUT_A], product.m, end - first) : inputs[INPUT_A];
    product.a = matrix_of(&a, product.a.transposed);
    product.b = matrix_of(&inputs[INPUT_B], product.b.transposed);
    product.sum = matrix_of(&fold.parts, false);
    product.scratch = task->scratch.data + route->kernel_at;
    if (route->method == PRODUCT_SPLIT) {
        multiply_split(task, &product, &fold, first, end);
    } else if (route->segment) {
        product.a.batch_stride = route->segment * k_stride(&product, &product.a);
        product.b.batch_stride = route->segment * k_stride(&product, &product.b);
        DEVICE_CALL(device, product, &product);
        DEVICE_CALL(device, fold, &fold);
    } else {
        product.resume = first > 0;
        DEVICE_CALL(device, product, &product);
    }
}

static Type total_type(const Task *task)
{
    return ((const Matmul *)task->state)->taken->has_total ? TYPE_FLOAT64 : task->result->info.type;
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    Scaling scaling = {.sum = *output, .output = *output, .alpha = matmul->alpha, .beta = matmul->beta};
    if (route->has_total || matmul->round.writes_spare)
        scaling.sum = view_padded(task->scratch.data + route->total_at, total_type(task), 1, output->rect);
    /* Float32 sums pass through the float64 spare unchanged, so nothing is ever counted as clipped. */
    uint64_t *clipped = matmul->in_rounds ? (uint64_t *)(task->scratch.data + route->counter_at) : NULL;
    int64_t end = 0, first = panel_of(matmul, tile, &end);
    if (matmul->round.reads_spare && first == matmul->round.first)
        DEVICE_CALL(task->context->device, convert, &scaling.sum, &inputs[task->input_count], clipped);
    multiply_panel(task, inputs, &scaling.sum, first, end);
    if (matmul->round.writes_spare && !tile->unfinished)
        DEVICE_CALL(task->context->device, convert, output, &scaling.sum, clipped);
    if (tile->unfinished || matmul->round.writes_spare ||
        (!route->has_total && matmul->alpha == 1 && matmul->beta == 0))
        return;
    if (matmul->beta != 0)
        scaling.c = broadcast_view(&task->inputs[INPUT_C]->info, &task->result->info, &inputs[INPUT_C]);
    DEVICE_CALL(task->context->device, scale, &scaling);
}

const Sweep *matmul_panels_sweep(Task *task)
{
    Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    Sweep *sweep = task_sweep(task, strips_count(&route->strips) * panels_in_round(matmul), locate, compute);
    if (route->by_parts)
        sweep->inputs[INPUT_A] = task->spare;
    if (route->packs)
        sweep->inputs[INPUT_B] = &matmul->packed_b;
    if (matmul->round.reads_spare)
        sweep->inputs[sweep->input_count++] = task->spare;
    if (matmul->round.writes_spare)
        sweep->output = task->spare;
    sweep->one_output_buffer = route->panels > 1;
    matmul->packed_a = (Rect){0};
    return sweep;
}

static int64_t lay_out_scratch(const Task *task, Route *route, int64_t at)
{
    const Matmul *matmul = task->state;
    const Grid *grid = &route->strips.grid;
    Rect tile = {.frames = grid->frames, .rows = grid->rows, .columns = grid->columns};
    int64_t depth = least(route->depth, matmul->k);
    Product product = matmul_describe(task, tile, depth);
    route->counter_at = at;
    route->total_at = at + (matmul->in_rounds ? COUNTER_BYTES : 0);
    route->parts_at =
        route->total_at + (route->has_total || matmul->in_rounds ? view_padded_bytes(total_type(task), 1, tile) : 0);
    if (route->by_parts)
        return route->parts_at;
    route->packed_a_at =
        route->parts_at + (route->segment ? view_padded_bytes(product.sum_type, 1, parts_rect(&product)) : 0);
    route->kernel_at = route->packed_a_at +
                       (route->packs ? view_padded_bytes(TYPE_FLOAT32, 1, packed_rect(0, tile.rows, 0, depth)) : 0);
    return route->kernel_at + task->context->device->backend->product_scratch(&product);
}

void matmul_panels_fit(Task *task, Route *route, int64_t at, int times)
{
    Matmul *matmul = task->state;
    task->scratch_bytes = greatest(task->scratch_bytes, lay_out_scratch(task, route, at));
    /* No round needs more room than one over all of k. */
    for (int spare = matmul->in_rounds; spare >= 0; spare--) {
        matmul->round = (Round){.first = 0, .end = matmul->k, .reads_spare = matmul->in_rounds, .writes_spare = spare};
        task_reserve(task, matmul_panels_sweep(task), spare ? 0 : times);
    }
}
