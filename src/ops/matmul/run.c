/*
 * matmul as a sweep. Each rank keeps a tile of its band of the result on the device while the panels of k pass by:
 * its own rows of A, and the rows of B that their owners send to everyone. All ranks take the panels in the order of k.
 */
#include "ops/broadcast.h"

enum { COUNTER_BYTES = 256 }; /* of clipped values, with the padding that keeps what follows aligned */
#include "ops/matmul/matmul.h"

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

static void locate(const void *op, int rank, Tile *tile)
{
    const Task *task = op;
    const Matmul *matmul = task->state;
    int64_t end = 0, first = panel_of(matmul, tile, &end), depth = end - first;
    Rect out = tile->output = strips_at(&matmul->taken->strips, rank, tile->index / panels_in_round(matmul));
    tile->inputs[INPUT_A] = stored_rect(task, INPUT_A,
                                        (Rect){.frame = out.frame,
                                               .row = out.row,
                                               .column = first,
                                               .frames = out.frames,
                                               .rows = out.rows,
                                               .columns = depth});
    tile->inputs[INPUT_B] = stored_rect(task, INPUT_B,
                                        (Rect){.frame = out.frame,
                                               .row = first,
                                               .column = out.column,
                                               .frames = out.frames,
                                               .rows = depth,
                                               .columns = out.columns});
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

/* The product for one panel, without its matrices. */
static Product describe(const Task *task, Rect out, int64_t depth)
{
    const Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    Type type = task->result->info.type;
    Product product = {.method = route->method,
                       .block = matmul->block,
                       .type = type,
                       .sum_type = route->method == PRODUCT_TENSOR && route->has_total ? TYPE_FLOAT64 : type,
                       .m = out.rows,
                       .n = out.columns,
                       .k = route->segment ? least(route->segment, depth) : depth,
                       .batches = out.frames,
                       .a.transposed = matmul->transposed[INPUT_A],
                       .b.transposed = matmul->transposed[INPUT_B]};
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
    return factor->transposed == (factor == &product->a) ? factor->pitch : type_size(product->type);
}

/* Takes k from `first` to `end`, cut where segments end. */
static void multiply_split(const Task *task, Product *product, Fold *fold, int64_t first, int64_t end)
{
    const Matmul *matmul = task->state;
    int64_t segment = matmul->taken->segment, chain = segment ? segment : matmul->k;
    product->a_lines = (const LineSurvey *)task->scratch.data + fold->total.rect.row;
    product->b_lines = (const LineSurvey *)task->scratch.data + matmul->m + fold->total.rect.column;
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

static void multiply_panel(const Task *task, const View *inputs, const View *sum, int64_t first, int64_t end)
{
    const Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    Device *device = task->context->device;
    Product product = describe(task, sum->rect, end - first);
    Fold fold = {*sum, *sum, first > 0};
    if (route->segment)
        fold.parts = view_padded(task->scratch.data + route->parts_at, product.sum_type, 1, parts_rect(&product));
    product.a = matrix_of(&inputs[INPUT_A], product.a.transposed);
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
    uint64_t *clipped = task->spare ? (uint64_t *)(task->scratch.data + route->counter_at) : NULL;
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

static const Sweep *set_up_sweep(Task *task)
{
    const Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    Sweep *sweep = task_sweep(task, strips_count(&route->strips) * panels_in_round(matmul), locate, compute);
    if (matmul->round.reads_spare)
        sweep->inputs[sweep->input_count++] = task->spare;
    if (matmul->round.writes_spare)
        sweep->output = task->spare;
    sweep->one_output_buffer = route->panels > 1;
    sweep->shared[INPUT_B] = true;
    if (task->input_count > INPUT_C)
        sweep->shared[INPUT_C] = broadcast_is_shared(&task->inputs[INPUT_C]->info, &task->result->info);
    return sweep;
}

/* The route's scratch starts at `at`. Its exchanges are counted `times` times. */
static void fit_route(Task *task, Route *route, int64_t limit, int64_t at, int times)
{
    Matmul *matmul = task->state;
    matmul_choose_tiles(task, route, limit);
    matmul->taken = route;
    const Grid *grid = &route->strips.grid;
    Rect tile = {.frames = grid->frames, .rows = grid->rows, .columns = grid->columns};
    Product product = describe(task, tile, least(route->depth, matmul->k));
    route->counter_at = at;
    route->total_at = at + (task->spare ? COUNTER_BYTES : 0);
    route->parts_at =
        route->total_at + (route->has_total || task->spare ? view_padded_bytes(total_type(task), 1, tile) : 0);
    route->kernel_at =
        route->parts_at + (route->segment ? view_padded_bytes(product.sum_type, 1, parts_rect(&product)) : 0);
    task->scratch_bytes =
        greatest(task->scratch_bytes, route->kernel_at + task->context->device->backend->product_scratch(&product));
    /* No round needs more room than one over all of k. */
    for (int spare = task->spare != NULL; spare >= 0; spare--) {
        matmul->round =
            (Round){.first = 0, .end = matmul->k, .reads_spare = task->spare != NULL, .writes_spare = spare};
        task_reserve(task, set_up_sweep(task), spare ? 0 : times);
    }
}

static void fit(Task *task, int64_t limit)
{
    Matmul *matmul = task->state;
    matmul_choose_methods(task, matmul);
    bool guarded = matmul->route.method == PRODUCT_SPLIT;
    if (guarded)
        fit_route(task, &matmul->fallback, limit, 0, 0);
    fit_route(task, &matmul->route, limit, guarded ? matmul_guard_fit(task, limit) : 0, 1);
    if (task->context->verify)
        task->host_bytes = greatest(task->host_bytes, matmul_verify_bytes(task));
}

static void start_round(Task *task)
{
    set_up_sweep(task);
    task_start_sweep(task);
}

static void begin(Task *task)
{
    if (((const Matmul *)task->state)->route.method == PRODUCT_SPLIT) {
        matmul_guard_begin(task);
        return;
    }
    matmul_first_round(task);
    start_round(task);
}

static bool advance(Task *task)
{
    const Matmul *matmul = task->state;
    bool guarding = !matmul->taken;
    if (guarding ? matmul_guard_advance(task) : sweep_advance(&task->sweep, task->context))
        return true;
    if (guarding)
        matmul_first_round(task);
    else if (matmul->round.writes_spare)
        matmul_next_round(task);
    else
        return false;
    start_round(task);
    return true;
}

static double share_done(const Task *task)
{
    const Matmul *matmul = task->state;
    double depth = (double)(matmul->round.end - matmul->round.first) * sweep_share_done(&task->sweep);
    return matmul->taken ? ((double)matmul->round.first + depth) / (double)greatest(matmul->k, 1)
                         : (double)task->resumed.done / (double)matmul->k;
}

const Action MATMUL_ACTION = {.fit = fit,
                              .begin = begin,
                              .advance = advance,
                              .verify = matmul_verify,
                              .share_done = share_done,
                              .pause = matmul_pause,
                              .resume = matmul_resume,
                              .needs_spare = matmul_needs_spare,
                              .needs_row_bands = true};
