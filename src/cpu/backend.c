/* The CPU back end: its table, and the choice of instruction set. */
#include "config.h"
#include "core/arena.h"
#include "core/log.h"
#include "core/text.h"
#include "cpu/fftw.h"
#include "cpu/state.h"

#include <stdlib.h>

/* GPUBATCH_CPU names a plainer set than the processor allows, so that one machine can test them all. */
static const CpuKernels *choose_kernels(void)
{
#ifdef HAVE_X86_KERNELS
    const char *cap = getenv("GPUBATCH_CPU");
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && !(cap && text_same(cap, "portable"));
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                  !(cap && text_same(cap, "avx2"));
    if (avx2)
        return avx512 ? &cpu_kernels_avx512 : &cpu_kernels_avx2;
#endif
    return &cpu_kernels_portable;
}

static int cpu_count(Error *why)
{
    (void)why;
    return 1;
}

static void cpu_open(Device *device, int ordinal)
{
    Cpu *cpu = device->state = host_allocate(sizeof *cpu, device->error);
    if (!cpu)
        return;
    cpu->kernels = choose_kernels();
    device->info = (DeviceInfo){.ordinal = ordinal};
    text_append(device->info.name, sizeof device->info.name, "CPU (%s)", cpu->kernels->name);
}

static void cpu_release(Device *device, void *memory, int64_t bytes, bool staging)
{
    (void)device, (void)bytes, (void)staging;
    free(memory);
}

static void cpu_close(Device *device)
{
    if (device->state)
        free(cpu_of(device)->thread_memory);
    free(device->state);
    device->state = NULL;
}

static void cpu_copy(Device *device, const View *to, const View *from)
{
    view_copy(to, from, device->threads);
}

/* Work is done as it is queued, so there is nothing to order or wait for. */
static void cpu_pass_mark(Device *device, int mark)
{
    (void)device, (void)mark;
}

static bool cpu_has_passed(Device *device, int mark)
{
    (void)device, (void)mark;
    return true;
}

static void cpu_pass(Device *device)
{
    (void)device;
}

static void cpu_timer_start(Device *device)
{
    cpu_of(device)->started = clock_now();
}

static void cpu_timer_stop(Device *device)
{
    cpu_of(device)->seconds += clock_now() - cpu_of(device)->started;
}

static void cpu_timer_take(Device *device, double *seconds)
{
    *seconds = cpu_of(device)->seconds;
    cpu_of(device)->seconds = 0;
}

static void cpu_fill(Device *device, void *memory, int byte, int64_t bytes)
{
    (void)device;
    memset(memory, byte, bytes);
}

static void cpu_generate(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped)
{
    cpu_of(device)->kernels->generate(device, pattern, to, clipped);
}

static void cpu_convert(Device *device, const View *to, const View *from, uint64_t *clipped)
{
    cpu_of(device)->kernels->convert(device, to, from, clipped);
}

static void cpu_transpose(Device *device, const View *to, const View *from)
{
    cpu_of(device)->kernels->transpose(device, to, from);
}

/* The kernels that take one description of their work. */
#define FORWARD(kernel, Work)                                                                                          \
    static void cpu_##kernel(Device *device, const Work *work)                                                         \
    {                                                                                                                  \
        cpu_of(device)->kernels->kernel(device, work);                                                                 \
    }

FORWARD(rearrange, Rearranging)
FORWARD(resize, Resizing)
FORWARD(compare, Comparison)
FORWARD(fold, Fold)
FORWARD(scale, Scaling)
FORWARD(filter, Filter)
FORWARD(weigh, Weighing)
FORWARD(evaluate, Evaluation)
FORWARD(histogram, Histogram)
FORWARD(paint, Painting)
FORWARD(reduce, Reducing)
FORWARD(quantile, Quantiling)

static void cpu_load_blas(Device *device)
{
    cblas_load(&cpu_of(device)->cblas, device);
}

static void cpu_product(Device *device, const Product *product)
{
    if (product->method == PRODUCT_BLAS)
        cblas_multiply(&cpu_of(device)->cblas, product, device->error);
    else
        cpu_of(device)->kernels->product(device, product);
}

/* CPU kernels work in their threads' own memory. */
static int64_t cpu_product_scratch(const Product *product)
{
    (void)product;
    return 0;
}

static int64_t cpu_filter_scratch(const Filter *filter)
{
    (void)filter;
    return 0;
}

const Backend CPU_BACKEND = {
    .name = "cpu",
    .immediate = true,
    .count = cpu_count,
    .open = cpu_open,
    .close = cpu_close,
    .load_blas = cpu_load_blas,
    .load_fft = cpu_load_fft,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .copy = cpu_copy,
    .mark = cpu_pass_mark,
    .await = cpu_pass_mark,
    .has_passed = cpu_has_passed,
    .join = cpu_pass,
    .follow_transfers = cpu_pass,
    .finish = cpu_pass,
    .timer_start = cpu_timer_start,
    .timer_stop = cpu_timer_stop,
    .timer_take = cpu_timer_take,
    .fill = cpu_fill,
    .move = cpu_copy,
    .generate = cpu_generate,
    .convert = cpu_convert,
    .transpose = cpu_transpose,
    .rearrange = cpu_rearrange,
    .resize = cpu_resize,
    .compare = cpu_compare,
    .product = cpu_product,
    .fold = cpu_fold,
    .scale = cpu_scale,
    .filter = cpu_filter,
    .fourier = cpu_fourier,
    .weigh = cpu_weigh,
    .evaluate = cpu_evaluate,
    .histogram = cpu_histogram,
    .paint = cpu_paint,
    .reduce = cpu_reduce,
    .quantile = cpu_quantile,
    .product_scratch = cpu_product_scratch,
    .filter_scratch = cpu_filter_scratch,
};
