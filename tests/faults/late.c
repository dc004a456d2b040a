/*
 * A back end whose queues run as late as the waits allow. The CPU's does queued work at once, which hides a missing
 * wait; here the work is then done in the wrong order, or on memory that has been put to other use.
 */
#include "faults.h"

#include <pthread.h>
#include <stdlib.h>

enum { COMPUTE, TRANSFER, QUEUES };

/* The kernels that take one description of their work. */
// clang-format off
#define EACH_KERNEL(DO) \
    DO(compare, Comparison) DO(survey, Survey) DO(pack, Packing) DO(product, Product) DO(fold, Fold) \
    DO(scale, Scaling) DO(filter, Filter) DO(weigh, Weighing) DO(evaluate, Evaluation) DO(histogram, Histogram) \
    DO(paint, Painting) DO(profile, Profiling) DO(check, SumCheck) DO(pick, Picking) DO(mend, Mending) \
    DO(run_strips, StripLaunch) DO(fourier, FourierWork) \
    DO(reduce, Reducing) DO(quantile, Quantiling) DO(rearrange, Rearranging) DO(resize, Resizing)
// clang-format on

typedef struct Call {
    void (*run)(Device *device, const struct Call *call);
    int64_t after; /* this many calls of the other queue */
    struct Call *next;

    View to, from;
    void *memory;
    int byte;
    int64_t bytes;
    union {
        Pattern pattern;
#define MEMBER(kernel, Work) Work kernel;
        EACH_KERNEL(MEMBER)
    };
} Call;

typedef struct Queue {
    Call *first, *last;
    int64_t queued, done;
    int64_t joined; /* the calls that had been queued at the last join */
} Queue;

typedef struct Late {
    const Device *device;
    Queue queues[QUEUES];
    int64_t marks[DEVICE_MARKS];
    uint64_t drains, queries;
    bool timing;
    struct Late *next;
} Late;

static const Backend *prompt;
static const char *skipped;

static Late *late_of(const Device *device)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static Late *all;
    pthread_mutex_lock(&mutex);
    Late *late = all;
    while (late && late->device != device)
        late = late->next;
    if (!late) {
        late = malloc(sizeof *late);
        if (!late)
            abort();
        *late = (Late){.device = device, .next = all};
        all = late;
    }
    pthread_mutex_unlock(&mutex);
    return late;
}

static void enqueue(const Device *device, int which, const Call *model)
{
    Queue *queues = late_of(device)->queues, *queue = &queues[which];
    Call *call = malloc(sizeof *call);
    if (!call)
        abort();
    *call = *model;
    call->after = queues[1 - which].joined;
    *(queue->first ? &queue->last->next : &queue->first) = call;
    queue->last = call;
    queue->queued++;
}

/* Runs the queue's first `count` calls, and no more of the other than those must follow. */
static void run_until(Device *device, int which, int64_t count)
{
    Queue *queues = late_of(device)->queues;
    while (queues[which].done < count) {
        assert(queues[which].first);
        int next = queues[which].first->after > queues[1 - which].done ? 1 - which : which;
        Call *call = queues[next].first;
        assert(call);
        queues[next].first = call->next;
        queues[next].done++;
        if (next == COMPUTE)
            prompt->timer_start(device);
        if (error_ok(device->error))
            call->run(device, call);
        if (next == COMPUTE)
            prompt->timer_stop(device);
        free(call);
    }
}

/* Either queue may be ahead, and each order hides what the other shows. */
static void run_all(Device *device)
{
    Late *late = late_of(device);
    late->timing &= error_ok(device->error); /* a failure skips the stop */
    int first = (int)(random_bits(0, late->drains++) % QUEUES);
    run_until(device, first, late->queues[first].queued);
    run_until(device, 1 - first, late->queues[1 - first].queued);
}

static void run_nothing(Device *device, const Call *call)
{
    (void)device, (void)call;
}

/* Like any work of the queue, a mark follows the last join. */
static void mark(Device *device, int index)
{
    Late *late = late_of(device);
    enqueue(device, TRANSFER, &(Call){.run = run_nothing});
    late->marks[index] = late->queues[TRANSFER].queued;
}

static void await(Device *device, int index)
{
    if (strcmp(skipped, "await") != 0)
        run_until(device, TRANSFER, late_of(device)->marks[index]);
}

/* A mark that is asked about is often not passed yet. */
static bool has_passed(Device *device, int index)
{
    Late *late = late_of(device);
    if (strcmp(skipped, "has_passed") == 0)
        return true;
    if (random_bits(1, late->queries++) % 4 == 0)
        run_until(device, TRANSFER, late->marks[index]);
    return late->queues[TRANSFER].done >= late->marks[index];
}

static void join(Device *device)
{
    Queue *queues = late_of(device)->queues;
    for (int which = 0; which < QUEUES && strcmp(skipped, "join") != 0; which++)
        queues[which].joined = queues[which].queued;
}

static void follow_transfers(Device *device)
{
    Queue *queue = &late_of(device)->queues[TRANSFER];
    if (strcmp(skipped, "join") != 0)
        queue->joined = queue->queued;
}

static void finish(Device *device)
{
    if (strcmp(skipped, "finish") != 0)
        run_all(device);
}

/* As on a GPU, freeing memory waits for all work. */
static void release(Device *device, void *memory, int64_t bytes, bool staging)
{
    run_all(device);
    prompt->release(device, memory, bytes, staging);
}

/* The calls are timed as they run. A GPU's timers cannot nest. */
static void timer_start(Device *device)
{
    assert(!late_of(device)->timing);
    late_of(device)->timing = true;
}

static void timer_stop(Device *device)
{
    assert(late_of(device)->timing);
    late_of(device)->timing = false;
}

static void timer_take(Device *device, double *seconds)
{
    run_until(device, COMPUTE, late_of(device)->queues[COMPUTE].queued);
    prompt->timer_take(device, seconds);
}

#define DEFER_VIEWS(name, queue)                                                                                       \
    static void run_##name(Device *device, const Call *call)                                                           \
    {                                                                                                                  \
        prompt->name(device, &call->to, &call->from);                                                                  \
    }                                                                                                                  \
    static void defer_##name(Device *device, const View *to, const View *from)                                         \
    {                                                                                                                  \
        enqueue(device, queue, &(Call){.run = run_##name, .to = *to, .from = *from});                                  \
    }

DEFER_VIEWS(copy, TRANSFER)
DEFER_VIEWS(move, COMPUTE)
DEFER_VIEWS(transpose, COMPUTE)

#define DEFER(kernel, Work)                                                                                            \
    static void run_##kernel(Device *device, const Call *call)                                                         \
    {                                                                                                                  \
        prompt->kernel(device, &call->kernel);                                                                         \
    }                                                                                                                  \
    static void defer_##kernel(Device *device, const Work *work)                                                       \
    {                                                                                                                  \
        enqueue(device, COMPUTE, &(Call){.run = run_##kernel, .kernel = *work});                                       \
    }

EACH_KERNEL(DEFER)

/* The imitated network takes its bytes as it is called, so the queue must have come that far. */
static void trade(Device *device, NetworkBuffer sent, NetworkBuffer received, Error *why)
{
    enqueue(device, TRANSFER, &(Call){.run = run_nothing});
    run_until(device, TRANSFER, late_of(device)->queues[TRANSFER].queued);
    prompt->network->trade(device, sent, received, why);
}

static void run_fill(Device *device, const Call *call)
{
    prompt->fill(device, call->memory, call->byte, call->bytes);
}

static void defer_fill(Device *device, void *memory, int byte, int64_t bytes)
{
    enqueue(device, COMPUTE, &(Call){.run = run_fill, .memory = memory, .byte = byte, .bytes = bytes});
}

static void run_generate(Device *device, const Call *call)
{
    prompt->generate(device, &call->pattern, &call->to, call->memory);
}

static void defer_generate(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped)
{
    enqueue(device, COMPUTE, &(Call){.run = run_generate, .pattern = *pattern, .to = *to, .memory = clipped});
}

static void run_convert(Device *device, const Call *call)
{
    prompt->convert(device, &call->to, &call->from, call->memory);
}

static void defer_convert(Device *device, const View *to, const View *from, uint64_t *clipped)
{
    enqueue(device, COMPUTE, &(Call){.run = run_convert, .to = *to, .from = *from, .memory = clipped});
}

const Backend *make_late(const Backend *backend)
{
    static Backend late;
    const char *skip = getenv("FAULT_SKIP");
    skipped = skip ? skip : "";
    prompt = backend;
    late = *backend;
    late.immediate = false;
    if (backend->network) {
        static Network network;
        network = *backend->network;
        network.trade = trade;
        late.network = &network;
    }
    late.release = release;
    late.mark = mark;
    late.await = await;
    late.has_passed = has_passed;
    late.join = join;
    late.follow_transfers = follow_transfers;
    late.finish = finish;
    late.timer_start = timer_start;
    late.timer_stop = timer_stop;
    late.timer_take = timer_take;
    late.copy = defer_copy;
    late.move = defer_move;
    late.transpose = defer_transpose;
    late.fill = defer_fill;
    late.generate = defer_generate;
    late.convert = defer_convert;
#define ENTER(kernel, Work) late.kernel = defer_##kernel;
    EACH_KERNEL(ENTER)
    return &late;
}
