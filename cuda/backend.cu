// The CUDA back end: devices, memory, queues and copies.
#include "common.cuh"
#include "library.cuh"

extern "C" {
#include "core/arena.h"
#include "core/text.h"
}

#include <cstdlib>

bool cuda_check(Error *error, cudaError_t result, const char *doing)
{
    if (result == cudaSuccess)
        return true;
    cudaGetLastError(); // or the next launch would report it again
    return error_set(error, STATUS_FAILED, "CUDA failed while %s: %s", doing, cudaGetErrorString(result));
}

namespace
{

int count(Error *why)
{
    int devices = 0, driver = 0;
    cudaError_t result = cudaGetDeviceCount(&devices);
    if (result == cudaSuccess && devices > 0)
        return devices;
    cudaDriverGetVersion(&driver);
    if (driver == 0 || result == cudaErrorStubLibrary)
        error_set(why, STATUS_FAILED, "no NVIDIA driver is installed");
    else if (result == cudaErrorInsufficientDriver)
        error_set(why, STATUS_FAILED, "the NVIDIA driver supports CUDA %d, and this build needs CUDA %d", driver / 1000,
                  CUDART_VERSION / 1000);
    else
        error_set(why, STATUS_FAILED, "no GPU is usable: %s", cudaGetErrorString(result));
    return 0;
}

void warm_up(int ordinal)
{
    cudaSetDevice(ordinal);
}

void create_events(Device *device, cudaEvent_t *events, int count, unsigned flags)
{
    for (int i = 0; i < count; i++)
        cuda_check(device, cudaEventCreateWithFlags(&events[i], flags), "creating an event");
}

// Only the driver's own call promises a MIG slice's UUID, and not that of its card.
void read_uuid(Device *device, int ordinal)
{
    int (*get_uuid)(void *uuid, int ordinal);
    if (!Library("libcuda.so.1").find("cuDeviceGetUuid_v2", get_uuid) || get_uuid(device->info.uuid, ordinal) != 0)
        error_set(device->error, STATUS_FAILED, "the NVIDIA driver does not give the UUID of the %s",
                  device->info.name);
}

void open(Device *device, int ordinal)
{
    device->state = host_allocate(sizeof(Cuda), device->error);
    cudaDeviceProp properties;
    size_t free_bytes = 0, total_bytes = 0;
    if (!device->state || !cuda_check(device, cudaSetDevice(ordinal), "choosing the GPU") ||
        !cuda_check(device, cudaGetDeviceProperties(&properties, ordinal), "asking about the GPU") ||
        !cuda_check(device, cudaMemGetInfo(&free_bytes, &total_bytes), "starting the GPU"))
        return;
    DeviceInfo &info = device->info = {};
    info.ordinal = ordinal;
    info.free_bytes = int64_t(free_bytes);
    info.multiprocessors = properties.multiProcessorCount;
    text_append(info.name, sizeof info.name, "%s", properties.name);
    cuda_check(device, cudaDeviceGetPCIBusId(info.bus_id, sizeof info.bus_id, ordinal), "asking about the GPU");
    read_uuid(device, ordinal);
    cuda_find_capabilities(device, 10 * properties.major + properties.minor);
    if (!error_ok(device->error))
        return;

    Cuda &cuda = cuda_of(device);
    cuda.capability = 10 * properties.major + properties.minor;
    cuda.multiprocessors = properties.multiProcessorCount;
    cuda.shared_bytes = int(properties.sharedMemPerBlockOptin);
    for (cudaStream_t &stream : cuda.streams)
        cuda_check(device, cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
    create_events(device, cuda.joins, QUEUE_COUNT, cudaEventDisableTiming);
    create_events(device, cuda.marks, DEVICE_MARKS, cudaEventDisableTiming);
    create_events(device, cuda.starts, TIMERS, cudaEventDefault);
    create_events(device, cuda.stops, TIMERS, cudaEventDefault);
}

template <int COUNT> void destroy_events(cudaEvent_t (&events)[COUNT])
{
    for (cudaEvent_t event : events)
        if (event)
            cudaEventDestroy(event);
}

void close(Device *device)
{
    if (!device->state)
        return;
    Cuda &cuda = cuda_of(device);
    cuda_close_blas(device);
    cuda_close_fft(device);
    destroy_events(cuda.stops);
    destroy_events(cuda.starts);
    destroy_events(cuda.marks);
    destroy_events(cuda.joins);
    for (cudaStream_t stream : cuda.streams)
        if (stream)
            cudaStreamDestroy(stream);
    free(device->state);
    device->state = nullptr;
}

void *allocate(Device *device, int64_t bytes, bool staging)
{
    // It takes whole pages anyway, and another process maps it ten times faster if it asks for them.
    constexpr int64_t PAGE = 2 * MIB;
    if (!staging && bytes > PAGE)
        bytes = round_up(bytes, PAGE);
    void *memory = nullptr;
    cudaError_t result = staging ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes);
    if (result == cudaErrorMemoryAllocation)
        error_set(device->error, STATUS_FAILED, "out of %s memory: could not allocate %s; set %s_memory lower",
                  staging ? "pinned host" : "GPU", text_bytes(bytes).text, staging ? "host" : "device");
    return cuda_check(device, result, "allocating memory") ? memory : nullptr;
}

void release(Device *device, void *memory, int64_t, bool staging)
{
    cuda_check(device, staging ? cudaFreeHost(memory) : cudaFree(memory), "freeing memory");
}

void copy_in_stream(Device *device, cudaStream_t stream, const View *to, const View *from)
{
    struct Axis {
        int64_t count, to, from;
    };
    // Axes that follow on without a gap, on both sides, are joined.
    Axis axes[3] = {{view_row_bytes(from), 1, 1}, {1, 0, 0}, {1, 0, 0}};
    int last = 0;
    for (Axis next : {Axis{from->rect.rows, to->pitch, from->pitch},
                      Axis{from->rect.frames, to->frame_stride, from->frame_stride}}) {
        Axis &inner = axes[last];
        if (next.to == inner.count * inner.to && next.from == inner.count * inner.from)
            inner.count *= next.count;
        else if (next.count != 1)
            axes[++last] = next;
    }
    cudaError_t result = cudaSuccess;
    if (last == 0 || greatest(axes[1].to, axes[1].from) > INT32_MAX) {
        for (int64_t i = 0; i < axes[1].count * axes[2].count && result == cudaSuccess; i++) {
            int64_t y = i % axes[1].count, z = i / axes[1].count;
            result = cudaMemcpyAsync(to->data + y * axes[1].to + z * axes[2].to,
                                     from->data + y * axes[1].from + z * axes[2].from, axes[0].count, cudaMemcpyDefault,
                                     stream);
        }
    } else if (last == 1) {
        result = cudaMemcpy2DAsync(to->data, axes[1].to, from->data, axes[1].from, axes[0].count, axes[1].count,
                                   cudaMemcpyDefault, stream);
    } else {
        cudaMemcpy3DParms box = {};
        box.dstPtr = make_cudaPitchedPtr(to->data, axes[1].to, axes[0].count, axes[2].to / axes[1].to);
        box.srcPtr = make_cudaPitchedPtr(from->data, axes[1].from, axes[0].count, axes[2].from / axes[1].from);
        box.extent = make_cudaExtent(axes[0].count, axes[1].count, axes[2].count);
        box.kind = cudaMemcpyDefault;
        result = cudaMemcpy3DAsync(&box, stream);
    }
    cuda_check(device, result, "copying");
}

void copy(Device *device, const View *to, const View *from)
{
    copy_in_stream(device, cuda_queue(device, QUEUE_TRANSFER), to, from);
}

void move(Device *device, const View *to, const View *from)
{
    if (!device->rehearsal)
        copy_in_stream(device, cuda_queue(device, QUEUE_COMPUTE), to, from);
}

void mark(Device *device, int mark)
{
    Cuda &cuda = cuda_of(device);
    cuda_check(device, cudaEventRecord(cuda.marks[mark], cuda.streams[QUEUE_TRANSFER]), "copying");
}

void await(Device *device, int mark)
{
    cuda_check(device, cudaEventSynchronize(cuda_of(device).marks[mark]), "waiting for a copy");
}

bool has_happened(Device *device, cudaEvent_t event)
{
    cudaError_t result = cudaEventQuery(event);
    if (result == cudaErrorNotReady)
        cudaGetLastError();
    else
        cuda_check(device, result, "computing");
    return result != cudaErrorNotReady;
}

bool has_passed(Device *device, int mark)
{
    return has_happened(device, cuda_of(device).marks[mark]);
}

// The other queue is to wait for it.
void mark_if_busy(Device *device, int queue)
{
    Cuda &cuda = cuda_of(device);
    if (cuda.busy[queue])
        cuda_check(device, cudaEventRecord(cuda.joins[queue], cuda.streams[queue]), "ordering work");
}

void wait_if_busy(Device *device, int queue)
{
    Cuda &cuda = cuda_of(device);
    cuda.only_timed &= queue != QUEUE_TRANSFER || !cuda.busy[queue];
    if (cuda.busy[queue])
        cuda_check(device, cudaStreamWaitEvent(cuda.streams[1 - queue], cuda.joins[queue]), "ordering work");
    cuda.busy[queue] = false;
}

void join(Device *device)
{
    for (int queue = 0; queue < QUEUE_COUNT; queue++)
        mark_if_busy(device, queue);
    for (int queue = 0; queue < QUEUE_COUNT; queue++)
        wait_if_busy(device, queue);
}

void follow_transfers(Device *device)
{
    mark_if_busy(device, QUEUE_TRANSFER);
    wait_if_busy(device, QUEUE_TRANSFER);
}

void finish(Device *device)
{
    Cuda &cuda = cuda_of(device);
    for (int queue = 0; queue < QUEUE_COUNT; queue++) {
        cuda_check(device, cudaStreamSynchronize(cuda.streams[queue]), "computing");
        cuda.busy[queue] = false;
    }
}

void add_up_timers(Device *device)
{
    Cuda &cuda = cuda_of(device);
    for (int i = 0; i < cuda.timers_used; i++) {
        float milliseconds = 0;
        cuda_check(device, cudaEventSynchronize(cuda.stops[i]), "computing");
        cudaEvent_t start = cuda.follows_on[i] ? cuda.stops[i - 1] : cuda.starts[i];
        cuda_check(device, cudaEventElapsedTime(&milliseconds, start, cuda.stops[i]), "timing");
        cuda.seconds += 1e-3 * milliseconds;
    }
    cuda.timers_used = 0;
}

void timer_start(Device *device)
{
    Cuda &cuda = cuda_of(device);
    if (cuda.timers_used == TIMERS)
        add_up_timers(device);
    // Each timed event idles the GPU for some microseconds, so work that follows other work at once shares one.
    int timer = cuda.timers_used;
    cuda.follows_on[timer] = timer > 0 && cuda.only_timed && !has_happened(device, cuda.stops[timer - 1]);
    if (!cuda.follows_on[timer])
        cuda_check(device, cudaEventRecord(cuda.starts[timer], cuda.streams[QUEUE_COMPUTE]), "timing");
}

void timer_stop(Device *device)
{
    Cuda &cuda = cuda_of(device);
    cuda_check(device, cudaEventRecord(cuda.stops[cuda.timers_used++], cuda.streams[QUEUE_COMPUTE]), "timing");
    cuda.only_timed = true;
}

void timer_take(Device *device, double *seconds)
{
    add_up_timers(device);
    *seconds = cuda_of(device).seconds;
    cuda_of(device).seconds = 0;
}

void fill(Device *device, void *memory, int byte, int64_t bytes)
{
    cuda_check(device, cudaMemsetAsync(memory, byte, bytes, cuda_queue(device, QUEUE_COMPUTE)), "filling memory");
}

} // namespace

extern "C" const Backend CUDA_BACKEND = {
    .name = "cuda",
    .immediate = false,
    .count = count,
    .warm_up = warm_up,
    .open = open,
    .close = close,
    .load_blas = cuda_load_blas,
    .load_fft = cuda_load_fft,
    .allocate = allocate,
    .release = release,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .export_memory = cuda_export_memory,
    .import_memory = cuda_import_memory,
    .close_import = cuda_close_import,
    .network = &NCCL_NETWORK,
    .copy = copy,
    .mark = mark,
    .await = await,
    .has_passed = has_passed,
    .join = join,
    .follow_transfers = follow_transfers,
    .finish = finish,
    .timer_start = timer_start,
    .timer_stop = timer_stop,
    .timer_take = timer_take,
    .fill = fill,
    .move = move,
    .generate = cuda_generate,
    .convert = cuda_convert,
    .transpose = cuda_transpose,
    .rearrange = cuda_rearrange,
    .resize = cuda_resize,
    .compare = cuda_compare,
    .product = cuda_product,
    .fold = cuda_fold,
    .scale = cuda_scale,
    .filter = cuda_filter,
    .fourier = cuda_fourier,
    .weigh = cuda_weigh,
    .evaluate = cuda_evaluate,
    .histogram = cuda_histogram,
    .paint = cuda_paint,
    .reduce = cuda_reduce,
    .quantile = cuda_quantile,
    .compiler = &NVRTC_COMPILER,
    .run_strips = cuda_run_strips,
    .survey = cuda_survey,
    .profile = cuda_profile,
    .pack = cuda_pack,
    .check = cuda_check_sums,
    .pick = cuda_pick,
    .mend = cuda_mend,
    .product_scratch = cuda_product_scratch,
    .filter_scratch = cuda_filter_scratch,
    .filter_omits = cuda_filter_omits,
};
