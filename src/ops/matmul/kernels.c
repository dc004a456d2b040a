/* The table of product kernels, and the choice among them. It sees the whole problem, and never a band or a budget. */
#include "ops/matmul/matmul.h"

enum {
    LONGEST_CHAIN = 16384, /* beyond this, one float32 chain loses too much */
    TILED_SEGMENT = 1024,
    SHORTEST_SEGMENT = 256,
    THIN_SIDE = 48,
    LARGE_FACTOR = 1 << 22,
    TILE_SIDE = 128,
    TILE_CELLS = TILE_SIDE * TILE_SIDE,
    MOST_SURVEYED_LINES = 1 << 22,
    /* Adding up more segments would take over half of the modular product's bound. */
    LONGEST_MODULAR_LINE = 128 * LONGEST_CHAIN,
    SIDES_IN_LONG_K = 16,
    PORTABLE_SPLIT_SCHEME = 7,
};
static_assert(LONGEST_MODULAR_LINE <= LONGEST_FLOAT64_LINE, "a survey holds the line");
static_assert((int)MOST_MODULI < (int)SHORTEST_SEGMENT, "a scheme tells its segment from its moduli");

static double multiplications(const Matmul *matmul)
{
    return (double)matmul->frames * (double)matmul->m * (double)matmul->n * (double)matmul->k;
}

static const char *tensor_objection(const Task *task, const Matmul *matmul, ProductMethod method)
{
    Standing standing = task->context->capabilities.standings[method];
    if (standing == STANDING_ABSENT)
        return "the tensor kernels need an Ampere, Hopper or later GPU on every rank, and a build for it";
    bool small = least(matmul->m, matmul->n) < THIN_SIDE || matmul->k < 32 || multiplications(matmul) < 0x1p24;
    if ((matmul->asked == MATMUL_AUTO && small) || multiplications(matmul) == 0)
        return "the product is too small to gain from tensor cores";
    return matmul->asked == MATMUL_AUTO && standing == STANDING_LOSES
               ? "this GPU's tensor cores are not known to be faster for it"
               : NULL;
}

static const char *guarded_objection(const Task *task, const Matmul *matmul, ProductMethod method, int64_t longest)
{
    const char *objection = tensor_objection(task, matmul, method);
    if (objection)
        return objection;
    if (matmul->frames * (matmul->m + matmul->n) > MOST_SURVEYED_LINES)
        return "there are too many rows and columns for the guard";
    if (matmul->k > (matmul->frames > 1 ? LONGEST_CHAIN : longest))
        return "k is too long for the guard";
    return matmul->k > LONGEST_CHAIN && matmul->m * matmul->n < 32 * TILE_CELLS
               ? "the result is small and k is long, so segments of k run side by side"
               : NULL;
}

/* Surveying and packing cost three passes over the factors, which only a product that reuses them well repays. */
static const char *split_objection(const Task *task, const Matmul *matmul, ProductMethod method)
{
    const char *objection = guarded_objection(task, matmul, method, LONGEST_FLOAT32_LINE);
    if (objection || matmul->asked != MATMUL_AUTO)
        return objection;
    bool thin = matmul->m * matmul->n < 256 * (matmul->m + matmul->n) || matmul->k < 128;
    return thin || multiplications(matmul) < 0x1p31 ? "the product is too small or thin to repay splitting" : NULL;
}

/* Each cost is in the multiplications whose gain pays for it on an H100: for a factor's value, a sum and the start. */
static const char *modular_objection(const Task *task, const Matmul *matmul, ProductMethod method)
{
    const char *objection = guarded_objection(task, matmul, method, LONGEST_MODULAR_LINE);
    if (objection || matmul->asked != MATMUL_AUTO)
        return objection;
    double m = (double)matmul->m, n = (double)matmul->n, k = (double)matmul->k;
    double cost = (double)matmul->frames * (820 * k * (m + n) + 670 * m * n) + 6e9;
    if (task->context->capabilities.standings[method] == STANDING_WINS_BY_FAR)
        cost /= 32;
    return multiplications(matmul) < cost ? "the product is too small or thin to repay taking residues" : NULL;
}

static int64_t no_segment(const Task *task, const Matmul *matmul)
{
    (void)task, (void)matmul;
    return 0;
}

static int64_t guarded_segment(const Task *task, const Matmul *matmul)
{
    (void)task;
    return matmul->k > LONGEST_CHAIN ? LONGEST_CHAIN : 0;
}

bool matmul_resumes(const Task *task, Route route)
{
    return task->resumed.done > 0 && task->resumed.scheme == matmul_scheme(task, &route);
}

/* Segments also give a large thin product enough chains to keep the memory busy. Release 0.1.0 had one there. */
static int64_t tiled_segment(const Task *task, const Matmul *matmul)
{
    bool large_and_thin = matmul->asked == MATMUL_AUTO && matmul->frames == 1 &&
                          least(matmul->m, matmul->n) < THIN_SIDE && matmul->k >= 2 * TILED_SEGMENT &&
                          greatest(matmul->m, matmul->n) * matmul->k >= LARGE_FACTOR;
    bool cuts = large_and_thin && !matmul_resumes(task, (Route){.method = PRODUCT_TILED});
    return cuts || matmul->k > LONGEST_CHAIN ? TILED_SEGMENT : 0;
}

/*
 * Float64 sums need no segments for accuracy. But a result of few tiles needs them to fill the GPU, and one whose k is
 * far longer than its sides to be computed where the rows lie.
 */
static int64_t wide_segment(const Task *task, const Matmul *matmul)
{
    if (matmul->frames > 1)
        return 0;
    int64_t tiles = divide_up(matmul->m * matmul->n, TILE_CELLS), segment = 4096;
    if (tiles <= 32 && matmul->k >= 2048) {
        while (segment > SHORTEST_SEGMENT && tiles * matmul->k < 512 * segment)
            segment /= 2;
        return segment;
    }
    bool by_rows = matmul->transposed[INPUT_A] && !matmul->transposed[INPUT_B] && matmul->k > LONGEST_CHAIN &&
                   matmul->k >= SIDES_IN_LONG_K * greatest(matmul->m, matmul->n);
    /* Release 0.1.0 summed these in one chain, and its checkpoints go on so. */
    return by_rows && !matmul_resumes(task, (Route){.method = PRODUCT_FLOAT64}) ? LONGEST_CHAIN : 0;
}

static double chain_bound(Type type, double terms)
{
    return expm1(terms * (type == TYPE_FLOAT32 ? 0x1p-24 : 0x1p-53));
}

static double wide_bound(Type type, double terms)
{
    (void)type;
    return chain_bound(TYPE_FLOAT64, terms);
}

static double split_bound(Type type, double terms)
{
    (void)type, (void)terms;
    return 0x1p-18;
}

static double modular_bound(Type type, double terms)
{
    return fmin(0x1p-45, chain_bound(type, terms));
}

#define PLAIN_TILES .panel_unit = 16, .tile_columns = TILE_SIDE, .strip_unit = TILE_SIDE

const ProductKernel PRODUCT_KERNELS[PRODUCT_METHODS] = {
    [PRODUCT_NAIVE] = {.method = "naive", .scheme = 1, .segment = tiled_segment, .bound = chain_bound, PLAIN_TILES},
    [PRODUCT_TILED] = {.method = "tiled", .scheme = 1, .segment = tiled_segment, .bound = chain_bound, PLAIN_TILES},
    [PRODUCT_BLAS] = {.method = "blas", .scheme = 4, .segment = no_segment, .bound = chain_bound, PLAIN_TILES},
    [PRODUCT_FLOAT64] = {.method = "tensor",
                         .name = "float64",
                         .scheme = 2,
                         .objection = tensor_objection,
                         .plainer = PRODUCT_TILED,
                         .wide_sums = true,
                         .segment = wide_segment,
                         .bound = wide_bound,
                         PLAIN_TILES},
    [PRODUCT_WIDENED] = {.method = "tensor",
                         .name = "widened",
                         .scheme = 2,
                         .objection = tensor_objection,
                         .plainer = PRODUCT_TILED,
                         .wide_sums = true,
                         .segment = wide_segment,
                         .bound = wide_bound,
                         PLAIN_TILES},
    [PRODUCT_SPLIT] = {.method = "tensor",
                       .name = "split",
                       .scheme = 5,
                       .objection = split_objection,
                       .plainer = PRODUCT_WIDENED,
                       .guarded = true,
                       .segment = guarded_segment,
                       .bound = split_bound,
                       .panel_unit = SPLIT_RUN,
                       .tile_columns = 192,
                       .strip_unit = PACKED_LINES},
    [PRODUCT_MODULAR] = {.method = "tensor",
                         .name = "modular",
                         .scheme = 6,
                         .objection = modular_objection,
                         .plainer = PRODUCT_FLOAT64,
                         .guarded = true,
                         .segment = guarded_segment,
                         .bound = modular_bound,
                         .panel_unit = 128,
                         .tile_columns = 256,
                         .strip_unit = 256},
};

/* The number of moduli sets the lines' scales. */
int64_t matmul_scheme(const Task *task, const Route *route)
{
    bool portable = route->method == PRODUCT_SPLIT && !task->context->capabilities.warpgroups;
    return 10 * (route->segment + route->moduli) + (portable ? PORTABLE_SPLIT_SCHEME : route_kernel(route)->scheme);
}

/* Where there are segments, a round ends with one. */
bool matmul_scheme_has_limbs(int64_t scheme)
{
    return scheme % 10 == PRODUCT_KERNELS[PRODUCT_MODULAR].scheme && scheme / 10 <= MOST_MODULI;
}

void matmul_tell(const Task *task, ProductMethod method, const char *reason)
{
    task->outcome->method = PRODUCT_KERNELS[method].method;
    task->outcome->kernel = PRODUCT_KERNELS[method].name;
    task->outcome->reason = reason;
}

void matmul_fall_back(const Task *task, const char *reason)
{
    Matmul *matmul = task->state;
    matmul->taken = &matmul->fallback;
    matmul_tell(task, matmul->fallback.method, reason);
}

static Route route_of(const Task *task, const Matmul *matmul, ProductMethod method)
{
    return (Route){.method = method,
                   .segment = PRODUCT_KERNELS[method].segment(task, matmul),
                   .moduli = method == PRODUCT_MODULAR ? MOST_MODULI : 0};
}

static ProductMethod first_choice(const Task *task, const Matmul *matmul, const char **reason)
{
    static const ProductMethod NAMED[] = {
        [MATMUL_TILED] = PRODUCT_TILED, [MATMUL_NAIVE] = PRODUCT_NAIVE, [MATMUL_BLAS] = PRODUCT_BLAS};
    *reason = "the job asks for it";
    if (matmul->asked != MATMUL_AUTO && matmul->asked != MATMUL_TENSOR)
        return NAMED[matmul->asked];
    /* Release 0.1.0 had only that kernel for all GPUs but Hopper. */
    *reason = "its checkpoint holds this kernel's sums";
    const Capabilities *capabilities = &task->context->capabilities;
    if (!capabilities->warpgroups && capabilities->standings[PRODUCT_SPLIT] != STANDING_ABSENT &&
        matmul_resumes(task, route_of(task, matmul, PRODUCT_TILED)))
        return PRODUCT_TILED;
    *reason = "unless the guard turns the values down";
    return task->result->info.type == TYPE_FLOAT32 ? PRODUCT_SPLIT : PRODUCT_MODULAR;
}

void matmul_choose_methods(const Task *task, Matmul *matmul)
{
    const char *reason = NULL;
    ProductMethod method = first_choice(task, matmul, &reason);
    while (PRODUCT_KERNELS[method].objection) {
        const char *objection = PRODUCT_KERNELS[method].objection(task, matmul, method);
        if (!objection)
            break;
        reason = objection;
        method = PRODUCT_KERNELS[method].plainer;
    }
    matmul->route = route_of(task, matmul, method);
    if (PRODUCT_KERNELS[method].guarded)
        matmul->fallback = route_of(task, matmul, PRODUCT_KERNELS[method].plainer);
    matmul_tell(task, method, reason);
}
