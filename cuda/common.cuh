// What the CUDA back end's files share: the device's state, checked launches, and the kernels' entry points.
#pragma once

extern "C" {
#include "kernels/backend.h"
}

#include <cuda_runtime.h>
#include <pthread.h>
#include <type_traits>

// Which instructions the code that is being compiled may use. The host's pass sees it all.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)
#define HOPPER_CODE 1
#else
#define HOPPER_CODE 0
#endif
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define AMPERE_CODE 1
#else
#define AMPERE_CODE 0
#endif

enum Queue { QUEUE_COMPUTE, QUEUE_TRANSFER, QUEUE_COUNT };

constexpr int TIMERS = 64;

struct Cuda {
    cudaStream_t streams[QUEUE_COUNT];
    cudaEvent_t joins[QUEUE_COUNT], marks[DEVICE_MARKS], starts[TIMERS], stops[TIMERS];
    bool busy[QUEUE_COUNT]; // has had work since the last join
    int timers_used;
    bool follows_on[TIMERS]; // it starts at the stop of the one before
    bool only_timed;         // the compute queue has had no work and no wait since the last stop
    double seconds;
    struct Cublas *cublas;             // once it is loaded
    struct Cufft *cufft;               // likewise
    int capability;                    // 90 for 9.0
    int multiprocessors, shared_bytes; // the most that one block can have
    void *communicator;                // NCCL's, while it is open
    int kept_free;                     // multiprocessors, for its kernels
};

inline Cuda &cuda_of(const Device *device)
{
    return *static_cast<Cuda *>(device->state);
}

// Returns whether the call succeeded, and sets the error if not.
bool cuda_check(Error *error, cudaError_t result, const char *doing);

inline bool cuda_check(Device *device, cudaError_t result, const char *doing)
{
    return cuda_check(device->error, result, doing);
}

inline cudaStream_t cuda_queue(Device *device, Queue queue)
{
    cuda_of(device).busy[queue] = true;
    cuda_of(device).only_timed &= queue != QUEUE_COMPUTE;
    return cuda_of(device).streams[queue];
}

// Shared memory that a block may have without asking, on every GPU.
constexpr int PLAIN_SHARED_BYTES = 48 * 1024;

// A kernel's limit on shared memory is the process's, so another thread must not lower it just before a launch.
inline pthread_mutex_t shared_limit_mutex = PTHREAD_MUTEX_INITIALIZER;

// A kernel that starts with this may be launched EARLY, while the one before it ends. That halves the time of a small
// one.
__device__ inline void await_earlier_kernels()
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

enum Start { IN_TURN, EARLY };

// Grids have one dimension, since the others end at 65535.
template <Start START = IN_TURN, class... Parameters, class... Arguments>
void launch(Device *device, void (*kernel)(Parameters...), int64_t blocks, dim3 threads, int shared_bytes,
            Arguments... arguments)
{
    if (blocks > INT32_MAX)
        error_set(device->error, STATUS_FAILED, "a tile is too large for one launch; set device_memory lower");
    if (blocks == 0 || !error_ok(device->error))
        return;
    if (Label *note = device->rehearsal) {
        cudaFuncAttributes unused;
        cuda_check(device, cudaFuncGetAttributes(&unused, kernel), "loading a kernel");
        return text_append(note->text, sizeof note->text, "%s %lld x %u", *note->text ? "," : "", (long long)blocks,
                           threads.x * threads.y);
    }
    bool large = shared_bytes > PLAIN_SHARED_BYTES - KIB; // a kernel may have a little more of its own
    if (large) {
        pthread_mutex_lock(&shared_limit_mutex);
        cuda_check(device, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
                   "asking for shared memory");
    }
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    bool may_overlap = START == EARLY && device->info.capabilities.warpgroups;
    cudaLaunchConfig_t config = {unsigned(blocks), threads,    size_t(shared_bytes), cuda_queue(device, QUEUE_COMPUTE),
                                 &early,           may_overlap};
    cudaError_t result = cudaLaunchKernelEx(&config, kernel, arguments...);
    if (large)
        pthread_mutex_unlock(&shared_limit_mutex);
    cuda_check(device, result, "launching a kernel");
}

// Calls `body` with a value of the C++ type that stands for `type`.
template <class Body> void with_type(Type type, Body body)
{
    switch (type) {
    case TYPE_UINT8:
        return body(uint8_t());
    case TYPE_UINT16:
        return body(uint16_t());
    case TYPE_INT16:
        return body(int16_t());
    case TYPE_INT32:
        return body(int32_t());
    case TYPE_FLOAT32:
        return body(float());
    case TYPE_FLOAT64:
        return body(double());
    }
}

template <class T>
constexpr Type TYPE_OF = std::is_same_v<T, uint8_t>    ? TYPE_UINT8
                         : std::is_same_v<T, uint16_t> ? TYPE_UINT16
                         : std::is_same_v<T, int16_t>  ? TYPE_INT16
                         : std::is_same_v<T, int32_t>  ? TYPE_INT32
                         : std::is_same_v<T, float>    ? TYPE_FLOAT32
                                                       : TYPE_FLOAT64;

template <class Body> void with_float_type(Type type, Body body)
{
    return type == TYPE_FLOAT32 ? body(float()) : body(double());
}

template <class T> constexpr bool IS_FLOAT = std::is_floating_point<T>::value;

// Elements in 16 bytes, the widest load.
template <class T> constexpr int VECTOR = 16 / sizeof(T);

template <class T> struct alignas(16) Vector {
    T at[VECTOR<T>];
};

template <class T> __device__ T *shared_memory()
{
    extern __shared__ __align__(16) char dynamic_shared[];
    return reinterpret_cast<T *>(dynamic_shared);
}

__device__ inline unsigned shared_address(const void *pointer)
{
    return unsigned(__cvta_generic_to_shared(pointer));
}

extern const Network NCCL_NETWORK;
extern const Compiler NVRTC_COMPILER;

// Sets the device's capabilities, or the error if the build has no code for it.
void cuda_find_capabilities(Device *device, int capability);
bool cuda_pin(void *memory, int64_t bytes, Error *why);
void cuda_unpin(void *memory);
void cuda_export_memory(Device *device, const char *inside, Allocation *allocation);
char *cuda_import_memory(Device *device, const Allocation *allocation);
void cuda_close_import(Device *device, char *memory);
void cuda_load_blas(Device *device);
void cuda_close_blas(Device *device);
void cuda_load_fft(Device *device);
void cuda_close_fft(Device *device);
void cuda_generate(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped);
void cuda_convert(Device *device, const View *to, const View *from, uint64_t *clipped);
void cuda_transpose(Device *device, const View *to, const View *from);
void cuda_rearrange(Device *device, const Rearranging *work);
void cuda_resize(Device *device, const Resizing *work);
void cuda_compare(Device *device, const Comparison *comparison);
void cuda_survey(Device *device, const Survey *survey);
void cuda_profile(Device *device, const Profiling *profiling);
void cuda_check_sums(Device *device, const SumCheck *check);
void cuda_pick(Device *device, const Picking *picking);
void cuda_mend(Device *device, const Mending *mending);
void cuda_pack(Device *device, const Packing *packing);
void cuda_product(Device *device, const Product *product);
void cuda_fold(Device *device, const Fold *fold);
void cuda_scale(Device *device, const Scaling *scaling);
void cuda_filter(Device *device, const Filter *filter);
void cuda_fourier(Device *device, const FourierWork *work);
void cuda_weigh(Device *device, const Weighing *work);
void cuda_evaluate(Device *device, const Evaluation *evaluation);
void cuda_run_strips(Device *device, const StripLaunch *launch);
void cuda_histogram(Device *device, const Histogram *histogram);
void cuda_paint(Device *device, const Painting *painting);
void cuda_reduce(Device *device, const Reducing *work);
void cuda_quantile(Device *device, const Quantiling *work);
int64_t cuda_product_scratch(const Product *product);
int64_t cuda_filter_scratch(const Filter *filter);
bool cuda_filter_omits(const Filter *filter);
