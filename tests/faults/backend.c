#include "faults.h"

#include "comm/transport/connect.h"
#include "core/array.h"
#include "formats/chunk_codec.h"
#include "ops/matmul/matmul.h"
#include "run/machine.h"

#include <stdio.h>
#include <stdlib.h>

static const Backend *real;
static Backend faulty;
static int own_rank;

static double setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : 0;
}

static void spoil(Device *device, const char *kernel, const View *output)
{
    if (fault_strikes("kernel"))
        error_set(device->error, STATUS_FAILED, "the device failed in %s", kernel);
    const char *chosen = getenv("FAULT_KERNEL");
    if (!chosen || strcmp(chosen, kernel) != 0 || own_rank != (int)setting("FAULT_RANK"))
        return;
    Rect rect = output->rect;
    Rect place = {rect.frame + rect.frames - 1,
                  rect.row + modulo((int64_t)setting("FAULT_ROW"), rect.rows),
                  rect.column + modulo((int64_t)setting("FAULT_COLUMN"), rect.columns),
                  1,
                  1,
                  1};
    double pixel[MAX_CHANNELS];
    View there = view_part(output, place), here = view_dense(pixel, output->type, output->channels, place);
    real->finish(device);
    real->copy(device, &here, &there);
    real->finish(device);
    element_store(pixel, output->type, 0, element_load(pixel, output->type, 0) + setting("FAULT_BY"));
    real->copy(device, &there, &here);
    real->finish(device);
}

/* The back end's own failure and message: no machine has this much. */
static void *allocate(Device *device, int64_t bytes, bool staging)
{
    return real->allocate(device, fault_strikes("allocate device") ? INT64_C(1) << 60 : bytes, staging);
}

static void copy(Device *device, const View *to, const View *from)
{
    if (fault_strikes("copy"))
        error_set(device->error, STATUS_FAILED, "the device failed in a copy");
    else
        real->copy(device, to, from);
}

static void product(Device *device, const Product *p)
{
    if (real == &CPU_BACKEND && PRODUCT_KERNELS[p->method].name)
        imitate_tensor_product(p);
    else
        real->product(device, p);
    Rect rect = {.frames = p->batches, .rows = p->m, .columns = p->n};
    const Matrix *sums = p->method == PRODUCT_MODULAR && !p->finish ? &p->limbs : &p->sum;
    spoil(device, "product", &(View){sums->data, p->sum_type, 1, rect, sums->pitch, sums->batch_stride, true});
}

static void fourier(Device *device, const FourierWork *work)
{
    real->fourier(device, work);
    spoil(device, "filter", &work->filter.output);
}

static void filter(Device *device, const Filter *work)
{
    real->filter(device, work);
    spoil(device, "filter", &work->output);
}

static void evaluate(Device *device, const Evaluation *work)
{
    real->evaluate(device, work);
    spoil(device, "evaluate", &work->output);
}

/* It spoils the last output, which must be of float32. */
static void run_strips(Device *device, const StripLaunch *launch)
{
    (real == &CPU_BACKEND ? imitate_strips : real->run_strips)(device, launch);
    const StripArray *last = &launch->arrays[MAX_STRIP_ARRAYS - 1];
    while (!last->data)
        last--;
    Rect rect = {.frames = 1, .rows = last->count[ALONG_ROWS], .columns = last->count[ALONG_COLUMNS]};
    spoil(device, "strips", &(View){last->data, TYPE_FLOAT32, 1, rect, last->pitch, last->frame_stride, true});
}

static void paint(Device *device, const Painting *work)
{
    real->paint(device, work);
    spoil(device, "paint", &work->output);
}

static void reduce(Device *device, const Reducing *work)
{
    real->reduce(device, work);
    if (!work->writes_tallies)
        spoil(device, "reduce", &work->output);
}

static void quantile(Device *device, const Quantiling *work)
{
    real->quantile(device, work);
    if (work->stage == QUANTILE_WHOLE || (work->stage == QUANTILE_NARROW && work->shift == 0))
        spoil(device, "quantile", &work->output);
}

static void transpose(Device *device, const View *to, const View *from)
{
    real->transpose(device, to, from);
    spoil(device, "transpose", to);
}

static void rearrange(Device *device, const Rearranging *work)
{
    real->rearrange(device, work);
    spoil(device, "rearrange", &work->output);
}

static void resize(Device *device, const Resizing *work)
{
    real->resize(device, work);
    spoil(device, "resize", &work->output);
}

static void convert(Device *device, const View *to, const View *from, uint64_t *clipped)
{
    real->convert(device, to, from, clipped);
    spoil(device, "convert", to);
}

static void generate(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped)
{
    real->generate(device, pattern, to, clipped);
    spoil(device, "generate", to);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
__typeof__(machine_open) __real_machine_open, __wrap_machine_open;

__typeof__(chunk_inflate) __real_chunk_inflate, __wrap_chunk_inflate;

bool __wrap_chunk_inflate(char *to, int64_t bytes, const char *from, int64_t stored_length)
{
    if (getenv("FAULT_TRACE"))
        fputs("inflating\n", stderr);
    return __real_chunk_inflate(to, bytes, from, stored_length);
}

__typeof__(exchange_wants_nccl) __real_exchange_wants_nccl, __wrap_exchange_wants_nccl;

bool __wrap_exchange_wants_nccl(const Exchange *exchange, int64_t traffic)
{
    return __real_exchange_wants_nccl(exchange, getenv("FAULT_BUSY") ? INT64_MAX : traffic);
}

bool __wrap_machine_open(Machine *machine, const Settings *settings, const Team *team, const Log *log, Error *error)
{
    if (!__real_machine_open(machine, settings, team, log, error))
        return false;
    own_rank = team->rank;
    real = machine->device.backend;
    faulty = *real;
    faulty.allocate = allocate;
    faulty.copy = copy;
    faulty.product = product;
    faulty.filter = filter;
    faulty.fourier = fourier;
    faulty.evaluate = evaluate;
    faulty.run_strips = run_strips;
    if (real == &CPU_BACKEND && getenv("FAULT_COMPILER"))
        faulty.compiler = &IMITATED_COMPILER;
    faulty.paint = paint;
    faulty.reduce = reduce;
    faulty.quantile = quantile;
    faulty.transpose = transpose;
    faulty.rearrange = rearrange;
    faulty.resize = resize;
    faulty.convert = convert;
    faulty.generate = generate;
    if (real == &CPU_BACKEND && getenv("FAULT_TENSOR"))
        machine->capabilities = imitate_tensor_cores(&faulty, getenv("FAULT_TENSOR"));
    if (real == &CPU_BACKEND && getenv("FAULT_LINKS"))
        imitate_links(&faulty, getenv("FAULT_LINKS"));
    const char *nodes = getenv("FAULT_NODES");
    if (nodes)
        snprintf(machine->node.host, sizeof machine->node.host, "%c", nodes[team->rank % strlen(nodes)]);
    const char *buses = getenv("FAULT_BUSES"), *slices = getenv("FAULT_SLICES");
    for (int rank = 0; buses && rank < team->size; rank++) {
        DeviceInfo *info = &machine->rank_infos[rank].device;
        snprintf(info->bus_id, sizeof info->bus_id, "%c", buses[rank]);
        snprintf((char *)info->uuid, sizeof info->uuid, "%c%c", buses[rank], slices ? slices[rank] : '0');
    }
    machine->device.backend = real == &CPU_BACKEND && getenv("FAULT_LATE") ? make_late(&faulty) : &faulty;
    return true;
}
/* NOLINTEND(bugprone-reserved-identifier) */
