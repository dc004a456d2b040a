// `method = fft`, as kernels/fourier.h describes it. cuFFT is large, so it is loaded only when a job asks for it.
#include "common.cuh"
#include "library.cuh"

extern "C" {
#include "core/arena.h"
}

namespace
{

constexpr int THREADS = 256, CELLS_EACH = 8, KEPT_PLANS = 8;

enum Transform { OF_WEIGHTS, FORWARD, BACK, TRANSFORMS };

struct Plans {
    FourierShape shape;
    Type type;
    int handles[TRANSFORMS], count;
    void *own_memory; // if cuFFT wants more than the scratch has for it
};

} // namespace

struct Cufft {
    int (*create)(int *handle), (*destroy)(int handle), (*set_allocation)(int handle, int automatic);
    int (*make_plan)(int handle, int dimensions, int *lengths, int *in_lengths, int in_stride, int in_distance,
                     int *out_lengths, int out_stride, int out_distance, int kind, int batch, size_t *bytes);
    int (*set_stream)(int handle, cudaStream_t stream), (*set_memory)(int handle, void *memory);
    int (*run[2][2])(int handle, void *from, void *to); // by precision, and forward or back
    Plans kept[KEPT_PLANS];
    int next; // to be replaced
};

namespace
{

bool check(Device *device, int status)
{
    return status == 0 || error_set(device->error, STATUS_FAILED, "cuFFT failed with status %d", status);
}

void drop_plans(const Cufft &cufft, Plans &plans)
{
    for (int i = 0; i < plans.count; i++)
        cufft.destroy(plans.handles[i]);
    cudaFree(plans.own_memory);
    plans = {};
}

const Plans &find_plans(Device *device, const FourierShape &shape, Type type)
{
    constexpr int KINDS[2][2] = {{0x2a, 0x2c}, {0x6a, 0x6c}};
    Cufft &cufft = *cuda_of(device).cufft;
    for (const Plans &plans : cufft.kept)
        if (plans.count > 0 && plans.type == type && memcmp(&plans.shape, &shape, sizeof shape) == 0)
            return plans;
    Plans &plans = cufft.kept[cufft.next++ % KEPT_PLANS];
    cudaStream_t stream = cuda_of(device).streams[QUEUE_COMPUTE];
    if (plans.count > 0)
        cuda_check(device, cudaStreamSynchronize(stream), "waiting for a transform");
    drop_plans(cufft, plans);
    int lengths[DIRECTIONS], dimensions = fourier_dimensions(&shape, lengths);
    int64_t wanted = 0;
    for (int i = 0; i < TRANSFORMS && error_ok(device->error) && check(device, cufft.create(&plans.handles[i])); i++) {
        size_t bytes = 0;
        int handle = plans.handles[plans.count++];
        if (check(device, cufft.set_allocation(handle, 0)) &&
            check(device,
                  cufft.make_plan(handle, dimensions, lengths, nullptr, 1, 0, nullptr, 1, 0,
                                  KINDS[type == TYPE_FLOAT64][i == BACK], i == OF_WEIGHTS ? 1 : shape.batch, &bytes)))
            check(device, cufft.set_stream(handle, stream));
        wanted = greatest(wanted, bytes);
    }
    FourierMemory memory = fourier_memory(&shape, type);
    if (wanted > memory.flags - memory.library && error_ok(device->error))
        cuda_check(device, cudaMalloc(&plans.own_memory, wanted), "allocating memory for cuFFT");
    if (error_ok(device->error)) {
        plans.shape = shape;
        plans.type = type;
    }
    return plans;
}

void transform(Device *device, const FourierWork &work, Transform which, void *from, void *to)
{
    if (device->rehearsal || !error_ok(device->error))
        return;
    Type type = work.filter.input.type;
    const Cufft &cufft = *cuda_of(device).cufft;
    const Plans &plans = find_plans(device, work.shape, type);
    void *memory = plans.own_memory
                       ? plans.own_memory
                       : static_cast<char *>(work.filter.scratch) + fourier_memory(&work.shape, type).library;
    cuda_queue(device, QUEUE_COMPUTE);
    if (error_ok(device->error) && check(device, cufft.set_memory(plans.handles[which], memory)))
        check(device, cufft.run[type == TYPE_FLOAT64][which == BACK](plans.handles[which], from, to));
}

// Some blocks of the array that are transformed together. Each has a slot, and each slot many blocks of threads.
template <class T> struct Batch {
    int64_t first;
    int cells, frequencies, pieces;
    T *values, *spectra;
    int *spoilt;

    __device__ int slot() const
    {
        return blockIdx.x / pieces;
    }

    __device__ Distances *distances() const
    {
        return reinterpret_cast<Distances *>(spectra) + int64_t(slot()) * cells;
    }

    // All threads call it.
    __device__ FourierBlock block(const FourierWork &work) const
    {
        __shared__ FourierBlock found;
        if (threadIdx.x == 0)
            found = fourier_block(&work, first + slot());
        __syncthreads();
        return found;
    }

    // Calls visit(value, z, y, x) for the thread's cells.
    template <class Visit> __device__ void each(const FourierShape &shape, Visit visit) const
    {
        T *own = values + int64_t(slot()) * cells;
        unsigned i = blockIdx.x % pieces * CELLS_EACH * THREADS + threadIdx.x;
        for (int n = 0; n < CELLS_EACH && i < cells; n++, i += THREADS) {
            unsigned line = i / shape.lengths[2], z = shape.lengths[0] > 1 ? line / shape.lengths[1] : 0;
            visit(own[i], z, line - z * shape.lengths[1], i - line * shape.lengths[2]);
        }
    }
};

template <class T>
__global__ void __launch_bounds__(THREADS) spread_weights(const __grid_constant__ FourierWork work, Batch<T> batch)
{
    batch.each(work.shape, [&](T &value, int z, int y, int x) { value = T(fourier_weight(&work, z, y, x)); });
}

template <class T>
__global__ void __launch_bounds__(THREADS) gather_blocks(const __grid_constant__ FourierWork work, Batch<T> batch)
{
    FourierBlock block = batch.block(work);
    batch.each(work.shape, [&](T &value, int z, int y, int x) {
        double input = fourier_input(&work.filter, &block, z, y, x);
        value = fourier_spoils(TYPE_OF<T>, input) ? 0 : T(input);
        if (fourier_spoils(TYPE_OF<T>, input))
            batch.spoilt[batch.slot()] = 1;
    });
}

// By the conjugates of the weights, which makes it a correlation.
template <class T> __global__ void __launch_bounds__(THREADS) multiply(Batch<T> batch, const T *weights, unsigned count)
{
    using Complex = std::conditional_t<sizeof(T) == 4, float2, double2>;
    unsigned i = blockIdx.x * THREADS + threadIdx.x;
    if (i >= count)
        return;
    Complex a = reinterpret_cast<Complex *>(batch.spectra)[i],
            b = reinterpret_cast<const Complex *>(weights)[i % batch.frequencies];
    reinterpret_cast<Complex *>(batch.spectra)[i] = {a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y};
}

template <class T>
__global__ void __launch_bounds__(THREADS) measure_columns(const __grid_constant__ FourierWork work, Batch<T> batch)
{
    if (!batch.spoilt[batch.slot()])
        return;
    FourierBlock block = batch.block(work);
    int column = blockIdx.x % batch.pieces * THREADS + threadIdx.x, width = work.shape.lengths[2];
    if (column < work.shape.lengths[0] * width)
        fourier_measure_column(&work, &block, column / width, column % width, batch.distances());
}

template <class T>
__global__ void __launch_bounds__(THREADS, 4) scatter_blocks(const __grid_constant__ FourierWork work, Batch<T> batch)
{
    FourierBlock block = batch.block(work);
    const Distances *distances = batch.spoilt[batch.slot()] ? batch.distances() : nullptr;
    batch.each(work.shape,
               [&](T &sum, int z, int y, int x) { fourier_output(&work, &block, z, y, x, sum, distances); });
}

template <class T> void run_batches(Device *device, const FourierWork &work)
{
    const FourierShape &shape = work.shape;
    FourierMemory memory = fourier_memory(&shape, TYPE_OF<T>);
    char *scratch = static_cast<char *>(work.filter.scratch);
    T *weights = reinterpret_cast<T *>(scratch + memory.weights);
    Batch<T> batch = {0,
                      fourier_cells(&shape),
                      fourier_frequencies(&shape),
                      int(divide_up(fourier_cells(&shape), CELLS_EACH * THREADS)),
                      reinterpret_cast<T *>(scratch + memory.values),
                      reinterpret_cast<T *>(scratch + memory.spectra),
                      reinterpret_cast<int *>(scratch + memory.flags)};
    launch(device, spread_weights<T>, batch.pieces, THREADS, 0, work, batch);
    transform(device, work, OF_WEIGHTS, batch.values, weights);
    for (int64_t count = fourier_block_count(&work); batch.first < count && error_ok(device->error);
         batch.first += shape.batch) {
        int64_t slots = least(shape.batch, count - batch.first);
        if (!device->rehearsal)
            device->backend->fill(device, batch.spoilt, 0, slots * sizeof(int));
        launch(device, gather_blocks<T>, slots * batch.pieces, THREADS, 0, work, batch);
        transform(device, work, FORWARD, batch.values, batch.spectra);
        launch(device, multiply<T>, divide_up(slots * batch.frequencies, THREADS), THREADS, 0, batch, weights,
               unsigned(slots * batch.frequencies));
        transform(device, work, BACK, batch.spectra, batch.values);
        Batch<T> columns = batch;
        columns.pieces = divide_up(shape.lengths[0] * shape.lengths[2], THREADS);
        launch(device, measure_columns<T>, slots * columns.pieces, THREADS, 0, work, columns);
        launch(device, scatter_blocks<T>, slots * batch.pieces, THREADS, 0, work, batch);
        if (device->rehearsal)
            return;
    }
}

} // namespace

void cuda_load_fft(Device *device)
{
    Cuda &cuda = cuda_of(device);
    if (cuda.cufft || !(cuda.cufft = static_cast<Cufft *>(host_allocate(sizeof(Cufft), device->error))))
        return;
    Cufft &cufft = *cuda.cufft;
    Label name = {""};
    text_append(name.text, sizeof name.text, "libcufft.so.%d", CUDART_VERSION / 1000 - 1);
    Library library(name.text);
    if (!library.find("cufftCreate", cufft.create) || !library.find("cufftDestroy", cufft.destroy) ||
        !library.find("cufftSetAutoAllocation", cufft.set_allocation) ||
        !library.find("cufftMakePlanMany", cufft.make_plan) || !library.find("cufftSetStream", cufft.set_stream) ||
        !library.find("cufftSetWorkArea", cufft.set_memory) || !library.find("cufftExecR2C", cufft.run[0][0]) ||
        !library.find("cufftExecC2R", cufft.run[0][1]) || !library.find("cufftExecD2Z", cufft.run[1][0]) ||
        !library.find("cufftExecZ2D", cufft.run[1][1])) {
        error_set(device->error, STATUS_FAILED, "method = fft cannot load %s; add its folder to LD_LIBRARY_PATH",
                  name.text);
        cuda_close_fft(device);
    }
}

void cuda_close_fft(Device *device)
{
    Cufft *&cufft = cuda_of(device).cufft;
    for (int i = 0; cufft && i < KEPT_PLANS; i++)
        drop_plans(*cufft, cufft->kept[i]);
    free(cufft);
    cufft = nullptr;
}

void cuda_fourier(Device *device, const FourierWork *work)
{
    with_float_type(work->filter.input.type, [&](auto element) { run_batches<decltype(element)>(device, *work); });
}
