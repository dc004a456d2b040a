/*
 * The sweep that makes a product. Each rank keeps a tile of its band of the result on the device while the panels of k
 * pass by: its own rows of A and the rows of B, or else the parts. All ranks take the panels in the order of k.
 */
#include "engine/broadcast.h"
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

void matmul_locate_factors(const Task *task, Tile *tile, int64_t first, int64_t end)
{
    tile->inputs[INPUT_A] = stored_rect(task, INPUT_A, rect_with_columns(tile->output, first, end));
    tile->inputs[INPUT_B] = stored_rect(task, INPUT_B, rect_with_rows(tile->output, first, end));
}

static void locate_panel(const Task *task, Tile *tile, int64_t first, int64_t end)
{
    const Route *route = ((const Matmul *)task->state)->taken;
    Rect out = tile->output;
    if (route->by_parts)
        tile->inputs[INPUT_A] = rect_with_frames(out, first / route->segment, divide_up(end, route->segment));
    else
        matmul_locate_factors(task, tile, first, end);
    if (route->packs)
        tile->inputs[INPUT_B] = packed_rect(out.column, out.columns, first, end - first);
}

static Rect limbs_rect(Rect out)
{
    return rect_with_frames(out, LIMBS * out.frame, LIMBS * (out.frame + out.frames));
}

static bool spare_has_limbs(const Task *task)
{
    return matmul_scheme_has_limbs(matmul_scheme(task, ((const Matmul *)task->state)->taken));
}

static void locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    int64_t end = 0, first = panel_of(matmul, tile, &end);
    Rect out = tile->output = output_tile(task, rank, tile->index / panels_in_round(matmul));
    if (!rect_is_empty(out))
        locate_panel(task, tile, first, end);
    tile->unfinished = end < matmul->round.end;
    Rect spare = spare_has_limbs(task) ? limbs_rect(out) : out;
    if (matmul->round.reads_spare && first == matmul->round.first)
        tile->inputs[task->input_count] = spare;
    if (matmul->round.writes_spare)
        tile->output = spare;
    if (matmul->beta != 0 && !tile->unfinished && !matmul->round.writes_spare)
        tile->inputs[INPUT_C] = broadcast_rect(&task->inputs[INPUT_C]->info, &task->result->info, out);
}

Matrix matmul_matrix(const View *view, bool transposed)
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
    Product product = {.method = route->method,
                       .block = matmul->block,
                       .type = type,
                       .sum_type =
                           route_kernel(route)->wide_sums && (route->has_total || route->segment) ? TYPE_FLOAT64 : type,
                       .m = out.rows,
                       .n = out.columns,
                       .k = route->segment ? least(route->segment, depth) : depth,
                       .batches = out.frames,
                       .a.transposed = matmul->transposed[INPUT_A],
                       .b.transposed = matmul->transposed[INPUT_B],
                       .moduli = route->moduli,
                       .packed = route->packs};
    product.last_k = product.k;
    if (route_batches_segments(route)) {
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
static void multiply_guarded(const Task *task, Product *product, Fold *fold, int64_t first, int64_t end)
{
    const Matmul *matmul = task->state;
    int64_t segment = matmul->taken->segment, chain = segment ? segment : matmul->k;
    matmul_guard_lend_lines(task, fold->total.rect, product);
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

/* Tiles side by side have the same panel of A, which is packed for the first of them. Sets the product's. */
static void take_a(const Task *task, Product *product, const View *a, Rect out, int64_t first, int64_t end)
{
    Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    bool same = rect_equal(a->rect, matmul->packed_a);
    matmul->packed_a = a->rect;
    product->a = matmul_matrix(a, matmul->transposed[INPUT_A]);
    if (!route->packs) {
        /* The kernel packs for itself, and holds one segment at a time. */
        product->same_a = same && (!route->segment || first / route->segment == (end - 1) / route->segment);
        return;
    }
    Packing packing = {.values = *a,
                       .by_column = matmul->transposed[INPUT_A],
                       .lines = matmul_profile(task, INPUT_A, 0, out.row),
                       .packed = view_padded(task->scratch.data + route->packed_a_at, TYPE_FLOAT32, 1,
                                             packed_rect(0, out.rows, 0, end - first))};
    if (!same)
        DEVICE_CALL(task->context->device, pack, &packing);
    product->a = matmul_matrix(&packing.packed, product->a.transposed);
}

static View limbs_view(const Task *task, Rect out)
{
    const Route *route = ((const Matmul *)task->state)->taken;
    return view_padded(task->scratch.data + route->limbs_at, TYPE_FLOAT64, 1, limbs_rect(out));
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
    take_a(task, &product, &inputs[INPUT_A], sum->rect, first, end);
    product.b = matmul_matrix(&inputs[INPUT_B], product.b.transposed);
    product.sum = matmul_matrix(&fold.parts, false);
    product.scratch = task->scratch.data + route->kernel_at;
    if (route_kernel(route)->guarded) {
        View limbs = limbs_view(task, sum->rect);
        product.limbs = matmul_matrix(&limbs, false);
        multiply_guarded(task, &product, &fold, first, end);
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
    Device *device = task->context->device;
    Rect out = output->rect;
    if (matmul->round.writes_spare && spare_has_limbs(task))
        out = rect_with_frames(out, out.frame / LIMBS, (out.frame + out.frames) / LIMBS);
    Scaling scaling = {.sum = *output, .output = *output, .alpha = matmul->alpha, .beta = matmul->beta};
    if (route->has_total || matmul->round.writes_spare)
        scaling.sum = view_padded(task->scratch.data + route->total_at, total_type(task), 1, out);
    View carried = spare_has_limbs(task) ? limbs_view(task, out) : scaling.sum;
    /* Float32 sums pass through the float64 spare unchanged, so nothing is ever counted as clipped. */
    uint64_t *clipped = matmul->in_rounds ? (uint64_t *)(task->scratch.data + route->counter_at) : NULL;
    int64_t end = 0, first = panel_of(matmul, tile, &end);
    if (matmul->round.reads_spare && first == matmul->round.first)
        DEVICE_CALL(device, convert, &carried, &inputs[task->input_count], clipped);
    multiply_panel(task, inputs, &scaling.sum, first, end);
    if (tile->unfinished)
        return;
    if (matmul->round.writes_spare) {
        DEVICE_CALL(device, convert, output, &carried, clipped);
        return;
    }
    if (route_kernel(route)->guarded)
        matmul_guard_check(task, &scaling.sum);
    if (!route->has_total && matmul->alpha == 1 && matmul->beta == 0)
        return;
    if (matmul->beta != 0)
        scaling.c = broadcast_view(&task->inputs[INPUT_C]->info, &task->result->info, &inputs[INPUT_C]);
    DEVICE_CALL(device, scale, &scaling);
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
    bool has_total = route->has_total || (matmul->in_rounds && !spare_has_limbs(task));
    bool has_limbs = route->method == PRODUCT_MODULAR && !route->by_parts && (route->panels > 1 || matmul->in_rounds);
    route->limbs_at = route->total_at + (has_total ? view_padded_bytes(total_type(task), 1, tile) : 0);
    route->parts_at = route->limbs_at + (has_limbs ? view_padded_bytes(TYPE_FLOAT64, 1, limbs_rect(tile)) : 0);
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
