/*
 * A back end: memory, two ordered queues, copies and kernels. The rest of the program is the same for all of them.
 * On the CPU back end "device" memory is host memory, and queued work is done at once.
 */
#ifndef KERNELS_BACKEND_H
#define KERNELS_BACKEND_H

#include "core/error.h"
#include "core/text.h"
#include "kernels/compiler.h"
#include "kernels/difference.h"
#include "kernels/filter.h"
#include "kernels/formula.h"
#include "kernels/fourier.h"
#include "kernels/modular.h"
#include "kernels/network.h"
#include "kernels/pattern.h"
#include "kernels/picture.h"
#include "kernels/product.h"
#include "kernels/quantile.h"
#include "kernels/rearrange.h"
#include "kernels/repair.h"
#include "kernels/resize.h"
#include "kernels/risk.h"
#include "kernels/weighing.h"

/* The first marks are the ring's, and the others the transports'. */
enum { DEVICE_MARKS = 16, RING_MARKS = 4 };

typedef struct Device Device;

typedef struct DeviceInfo {
    char name[96], bus_id[24];
    unsigned char uuid[16]; /* tells apart the MIG slices of one card, which share a bus id */
    int ordinal;
    int multiprocessors; /* 0 on the CPU */
    Capabilities capabilities;
    int64_t free_bytes; /* when it was opened; 0 where the device's memory is the host's */
} DeviceInfo;

/* A whole allocation of device memory, as another process of the node can map it. */
typedef struct Allocation {
    char *base; /* in the process that made it */
    int64_t bytes;
    char handle[64];
} Allocation;

/* Failures go to the device's error. */
typedef struct Backend {
    const char *name;
    bool immediate; /* work is done as it is queued, in memory that the host can touch */

    /* How many devices this process can see. If none, `why` says why. */
    int (*count)(Error *why);
    /* Does the slow part of opening, and lets this thread use the device. It may be NULL, and leaves failures for
     * `open` to find. */
    void (*warm_up)(int ordinal);
    /* Fills in the device's info and state. */
    void (*open)(Device *device, int ordinal);
    /* Also undoes a failed open. */
    void (*close)(Device *device);
    /* These find a library, before the first kernel that uses it. */
    void (*load_blas)(Device *device);
    void (*load_fft)(Device *device);

    /* `staging` asks for host memory that the device can copy to and from quickly. */
    void *(*allocate)(Device *device, int64_t bytes, bool staging);
    void (*release)(Device *device, void *memory, int64_t bytes, bool staging);

    /* Makes other host memory as quick to copy as that. NULL if it is already. */
    bool (*pin)(void *memory, int64_t bytes, Error *why);
    void (*unpin)(void *memory);

    /* Other devices of the node, and of other nodes. NULL where there is no way to reach them. */
    void (*export_memory)(Device *device, const char *inside, Allocation *allocation);
    char *(*import_memory)(Device *device, const Allocation *allocation);
    /* It must come before the allocation is released. */
    void (*close_import)(Device *device, char *memory);
    const Network *network;

    /* The transfer queue. Both views have one size, and at least one is on the device. */
    void (*copy)(Device *device, const View *to, const View *from);
    /* Remembers this point in the transfer queue, and waits until the queue has passed it, or asks if it has. */
    void (*mark)(Device *device, int mark);
    void (*await)(Device *device, int mark);
    bool (*has_passed)(Device *device, int mark);

    /* Later work in either queue waits for all earlier work in both. The host does not wait. */
    void (*join)(Device *device);
    /* Half of that: later work in the compute queue waits. It costs nothing if there have been no transfers. */
    void (*follow_transfers)(Device *device);
    /* The host waits for both queues. */
    void (*finish)(Device *device);

    /* Time in the compute queue. Taking it waits for that queue and starts the total again. */
    void (*timer_start)(Device *device);
    void (*timer_stop)(Device *device);
    void (*timer_take)(Device *device, double *seconds);

    /* The compute queue. No view is empty. `clipped` is a counter on the device, or NULL if nothing can be. */
    void (*fill)(Device *device, void *memory, int byte, int64_t bytes);
    /* A copy from the device to the device. */
    void (*move)(Device *device, const View *to, const View *from);
    void (*generate)(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped);
    void (*convert)(Device *device, const View *to, const View *from, uint64_t *clipped);
    /* Swaps rows and columns in each frame. */
    void (*transpose)(Device *device, const View *to, const View *from);
    void (*rearrange)(Device *device, const Rearranging *work);
    void (*resize)(Device *device, const Resizing *work);
    void (*compare)(Device *device, const Comparison *comparison);
    void (*product)(Device *device, const Product *product);
    void (*fold)(Device *device, const Fold *fold);
    void (*scale)(Device *device, const Scaling *scaling);
    void (*filter)(Device *device, const Filter *filter);
    void (*fourier)(Device *device, const FourierWork *work);
    void (*weigh)(Device *device, const Weighing *work);
    void (*evaluate)(Device *device, const Evaluation *evaluation);
    void (*histogram)(Device *device, const Histogram *histogram);
    void (*paint)(Device *device, const Painting *painting);
    void (*reduce)(Device *device, const Reducing *work);
    void (*quantile)(Device *device, const Quantiling *work);

    /* NULL where nothing is compiled. Its kernels run in the same queue. */
    const Compiler *compiler;
    void (*run_strips)(Device *device, const StripLaunch *launch);

    /* The guard's kernels, in the same queue. NULL where there are no tensor kernels. */
    void (*survey)(Device *device, const Survey *survey);
    void (*profile)(Device *device, const Profiling *profiling);
    void (*pack)(Device *device, const Packing *packing);
    void (*check)(Device *device, const SumCheck *check);
    void (*pick)(Device *device, const Picking *picking);
    void (*mend)(Device *device, const Mending *mending);

    /* Device memory that a kernel needs for work of this size or less. Pure functions that read no data. */
    int64_t (*product_scratch)(const Product *product);
    int64_t (*filter_scratch)(const Filter *filter);
    /* Whether `filter` can itself omit NaN from this gaussian or mean of one frame. NULL if it never can. */
    bool (*filter_omits)(const Filter *filter);
} Backend;

struct Device {
    const Backend *backend;
    void *state; /* the back end's own */
    Error *error;
    int threads;
    DeviceInfo info;
    Label *rehearsal; /* while set, a GPU loads each kernel, adds its shape to this, and runs nothing */
};

static inline bool device_is_gpu(const Device *device)
{
    return *device->info.bus_id;
}

/* Calls a function of the back end, unless an error is set. */
#define DEVICE_CALL(device, function, ...)                                                                             \
    (error_ok((device)->error) ? (device)->backend->function((device), ##__VA_ARGS__) : (void)0)

extern const Backend CPU_BACKEND;
extern const Backend CUDA_BACKEND; /* in a build with CUDA */

#endif
