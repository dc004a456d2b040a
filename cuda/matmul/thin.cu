// `tiled` for a result with few rows or few columns. Reading the long factor is all that takes time, so it streams
// through shared memory as it is stored, and a block takes few of its lines so that there are many blocks.
#include "matmul/product.cuh"

namespace
{

// A factor's lines, or the sums by long line and short line. Strides are in bytes.
struct Strided {
    char *data;
    int64_t line_stride, stride, batch_stride;
    int64_t lines;
};

struct Thin {
    Strided long_side, short_side, sums;
    int k, last_k;
    unsigned batches, blocks; // of each product
    bool resume, long_aligned, short_aligned;
    bool by_segments; // the batch lies along the stored rows, so neighbouring blocks take the same lines
};

// Memory is a few percent quicker when so much of a row is asked for at once.
constexpr int BURST_BYTES = 4096;

// A block takes LONG x SHORT sums, and each thread that computes takes ROWS x COLUMNS of those. K_ACROSS says that the
// long factor has k along its stored rows. A stage holds the short one that way in any case.
template <class T_, bool K_ACROSS_, int LONG_, int SHORT_, int ROWS_, int COLUMNS_, int DEPTH_BYTES, int STAGES_,
          int THREADS_ = LONG_ / ROWS_ *(SHORT_ / COLUMNS_)>
struct Tiling {
    using T = T_;
    static constexpr bool K_ACROSS = K_ACROSS_;
    static constexpr int LONG = LONG_, SHORT = SHORT_, ROWS = ROWS_, COLUMNS = COLUMNS_, STAGES = STAGES_;
    static constexpr int DEPTH = DEPTH_BYTES / sizeof(T), DOWN = LONG / ROWS, ACROSS = SHORT / COLUMNS;
    static constexpr int THREADS = THREADS_;
    static constexpr int PITCH = DEPTH + VECTOR<T>; // puts neighbouring lines in different banks
    static constexpr int SHORT_AT = LONG * (K_ACROSS ? PITCH : DEPTH), STAGE = SHORT_AT + SHORT * PITCH;
    // A lone chain must have its values loaded well ahead, and the compiler does so only with registers to spare.
    static constexpr int FEWEST_BLOCKS = ROWS * COLUMNS <= 2 ? 2 : 0;

    // Of a thread's sums. They lie so that its reads of the stage are vectors.
    static __device__ int row(int i)
    {
        return K_ACROSS ? threadIdx.x / ACROSS + i * DOWN : threadIdx.x / ACROSS * ROWS + i;
    }

    static __device__ int column(int j)
    {
        return threadIdx.x % ACROSS + j * ACROSS;
    }
};

// Starts copying `lines` x `depth` elements, with zeros after them in each line. The other lines' sums are not stored.
template <class P>
__device__ inline void fetch_short(typename P::T *to, const char *from, const Thin &thin, int lines, int depth)
{
    using T = typename P::T;
    const Strided &side = thin.short_side;
    if (thin.short_aligned) {
        constexpr int VECTORS = P::DEPTH / VECTOR<T>;
        for (int i = threadIdx.x; i < lines * VECTORS; i += P::THREADS) {
            int line = i / VECTORS, k = i % VECTORS * VECTOR<T>, bytes = clamp(depth - k, 0, VECTOR<T>) * sizeof(T);
            async_copy<16>(to + line * P::PITCH + k, bytes ? from + line * side.line_stride + k * sizeof(T) : from,
                           bytes);
        }
        return;
    }
    static_assert(P::THREADS % P::SHORT == 0);
    constexpr int STEP = P::THREADS / P::SHORT;
    int line = threadIdx.x % P::SHORT, first = threadIdx.x / P::SHORT;
    if (line >= lines)
        return;
    to += line * P::PITCH + first;
    const char *own = from + line * side.line_stride + first * side.stride;
#pragma unroll
    for (int k = 0; k < P::DEPTH; k += STEP, own += STEP * side.stride)
        if (P::DEPTH % STEP == 0 || first + k < P::DEPTH)
            async_copy<sizeof(T)>(to + k, first + k < depth ? own : from, first + k < depth ? sizeof(T) : 0);
}

// Where a stage holds half a burst, has the cache fetch the second half along with the first.
template <class P> __device__ inline void complete_burst(const Thin &thin, const char *from, int rows, int k, int depth)
{
#if __CUDA_ARCH__ >= 900
    constexpr int SIZE = sizeof(typename P::T);
    if constexpr (P::K_ACROSS && 2 * P::DEPTH * SIZE == BURST_BYTES) {
        int bytes = min(depth - k - P::DEPTH, P::DEPTH) * SIZE / 16 * 16;
        if (thin.long_aligned && k % (2 * P::DEPTH) == 0 && threadIdx.x < rows && bytes > 0)
            asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(
                             from + threadIdx.x * thin.long_side.line_stride + (k + P::DEPTH) * SIZE),
                         "r"(bytes), "l"(evict_first()));
    }
#endif
}

template <class P>
__device__ inline void multiply_stage(typename P::T (&sums)[P::ROWS][P::COLUMNS], const typename P::T *stage)
{
    using T = typename P::T;
    constexpr int V = VECTOR<T>;
    struct alignas(P::ROWS < V ? P::ROWS * sizeof(T) : 16) Neighbours {
        T at[P::ROWS];
    };
#pragma unroll(P::ROWS *P::COLUMNS <= 2 ? 32 : 8)
    for (int first = 0; first < P::DEPTH; first += V) {
        Vector<T> of_long[P::ROWS], of_short[P::COLUMNS];
#pragma unroll
        for (int i = 0; i < (P::K_ACROSS ? P::ROWS : V); i++) {
            if constexpr (P::K_ACROSS) {
                of_long[i] = *reinterpret_cast<const Vector<T> *>(stage + P::row(i) * P::PITCH + first);
            } else {
                Neighbours values = *reinterpret_cast<const Neighbours *>(stage + (first + i) * P::LONG + P::row(0));
#pragma unroll
                for (int row = 0; row < P::ROWS; row++)
                    of_long[row].at[i] = values.at[row];
            }
        }
#pragma unroll
        for (int j = 0; j < P::COLUMNS; j++)
            of_short[j] = *reinterpret_cast<const Vector<T> *>(stage + P::SHORT_AT + P::column(j) * P::PITCH + first);
#pragma unroll
        for (int k = 0; k < V; k++)
#pragma unroll
            for (int i = 0; i < P::ROWS; i++)
#pragma unroll
                for (int j = 0; j < P::COLUMNS; j++)
                    sums[i][j] = fma(of_long[i].at[k], of_short[j].at[k], sums[i][j]);
    }
}

template <class P>
__global__ void __launch_bounds__(P::THREADS, P::FEWEST_BLOCKS) multiply(const __grid_constant__ Thin thin)
{
    using T = typename P::T;
    const Strided &x = thin.long_side, &y = thin.short_side;
    unsigned batch = thin.by_segments ? blockIdx.x % thin.batches : blockIdx.x / thin.blocks;
    int64_t top = int64_t(thin.by_segments ? blockIdx.x / thin.batches : blockIdx.x % thin.blocks) * P::LONG;
    int rows = least(x.lines - top, P::LONG), columns = y.lines;
    int depth = batch + 1 == thin.batches ? thin.last_k : thin.k;
    const char *from_x = x.data + batch * x.batch_stride + top * x.line_stride;
    const char *from_y = y.data + batch * y.batch_stride;
    auto fetch = [&](int k) {
        T *stage = shared_memory<T>() + k / P::DEPTH % P::STAGES * P::STAGE;
        if (k < depth) {
            if constexpr (P::K_ACROSS)
                fetch_tile<T, P::LONG, P::DEPTH, P::PITCH, P::THREADS, P::SHORT == 1>(
                    stage, from_x + k * sizeof(T), x.line_stride, rows, depth - k, thin.long_aligned, threadIdx.x);
            else
                fetch_tile<T, P::DEPTH, P::LONG, P::LONG, P::THREADS, P::SHORT == 1>(
                    stage, from_x + k * x.stride, x.stride, depth - k, rows, thin.long_aligned, threadIdx.x);
            complete_burst<P>(thin, from_x, rows, k, depth);
            fetch_short<P>(stage + P::SHORT_AT, from_y + k * y.stride, thin, columns, depth - k);
        }
        async_commit();
    };
    await_earlier_kernels();
#pragma unroll 1
    for (int stage = 0; stage < P::STAGES - 1; stage++)
        fetch(stage * P::DEPTH);

    bool computes = threadIdx.x < P::DOWN * P::ACROSS;
    char *corner = thin.sums.data + batch * thin.sums.batch_stride + top * thin.sums.line_stride;
    T sums[P::ROWS][P::COLUMNS] = {};
    auto each_sum = [&](auto visit) {
#pragma unroll
        for (int i = 0; i < P::ROWS; i++)
#pragma unroll
            for (int j = 0; j < P::COLUMNS; j++)
                if (computes && P::row(i) < rows && P::column(j) < columns)
                    visit(sums[i][j], *reinterpret_cast<T *>(corner + P::row(i) * thin.sums.line_stride +
                                                             P::column(j) * thin.sums.stride));
    };
    if (thin.resume)
        each_sum([](T &sum, T &stored) { sum = stored; });
#pragma unroll 1
    for (int k = 0; k < depth; k += P::DEPTH) {
        async_wait_for_all_but<P::STAGES - 2>();
        __syncthreads();
        fetch(k + (P::STAGES - 1) * P::DEPTH);
        if (computes)
            multiply_stage<P>(sums, shared_memory<T>() + k / P::DEPTH % P::STAGES * P::STAGE);
    }
    each_sum([](T &sum, T &stored) { stored = sum + T(0); });
}

template <class P> void run(Device *device, Thin thin)
{
    assert(thin.short_side.lines <= P::SHORT);
    int64_t blocks = divide_up(thin.long_side.lines, P::LONG);
    thin.blocks = unsigned(blocks);
    int stages = clamp(divide_up(thin.k, P::DEPTH), 1, P::STAGES);
    launch<EARLY>(device, multiply<P>, thin.batches * blocks, P::THREADS, stages * P::STAGE * sizeof(typename P::T),
                  thin);
}

template <class T> using InBursts = Tiling<T, true, 16, 1, 1, 1, BURST_BYTES / 2, 2, 128>;

// Turing gives a block 64 KiB, which is enough for the tilings that are not asked about.
template <class P> bool fits(const Device *device)
{
    return P::STAGES * P::STAGE * int(sizeof(typename P::T)) <= cuda_of(device).shared_bytes;
}

// All tilings give the same bits, so the choice may depend on the band.
template <class T, bool K_ACROSS> void run_best(Device *device, const Thin &thin)
{
    using Widest = Tiling<T, K_ACROSS, 192, THIN_SIDE, 8, 6, 128, 2>;
    int64_t width = thin.short_side.lines;
    if (width > 8 && width <= 32 && thin.k <= 32)
        run<Tiling<T, K_ACROSS, 32, 32, 4, 4, 32 * sizeof(T), 2>>(device, thin);
    else if (width == 1 && K_ACROSS && thin.by_segments && fits<InBursts<T>>(device))
        run<InBursts<T>>(device, thin);
    else if (width == 1 && !K_ACROSS && thin.long_side.lines > 32)
        run<Tiling<T, false, 64, 1, 1, 1, 256, 3, 128>>(device, thin);
    else if (width == 1)
        run<Tiling<T, K_ACROSS, 32, 1, 1, 1, 512, K_ACROSS ? 2 : 3, 128>>(device, thin);
    else if (width <= 4)
        run<Tiling<T, K_ACROSS, 32, 4, 1, 2, 512, 3, 128>>(device, thin);
    else if (width <= 8)
        run<Tiling<T, K_ACROSS, 64, 8, 2, 4, 256, 3>>(device, thin);
    else if (width <= 16)
        run<Tiling<T, K_ACROSS, 64, 16, 4, 4, 256, 2>>(device, thin);
    else if (width <= 32)
        run<Tiling<T, K_ACROSS, 128, 32, 4, 8, 128, 2>>(device, thin);
    else if (fits<Widest>(device))
        run<Widest>(device, thin);
    else
        run<Tiling<T, K_ACROSS, 96, THIN_SIDE, 4, 6, 128, 2>>(device, thin);
}

Strided lines_of(const Product &p, bool left)
{
    const Matrix &matrix = left ? p.a : p.b;
    bool k_across = matrix.transposed != left;
    int64_t size = type_size(p.type);
    return {matrix.data, k_across ? matrix.pitch : size, k_across ? size : matrix.pitch, matrix.batch_stride,
            left ? p.m : p.n};
}

} // namespace

// A multiplication does not mind the order of its factors, so either can be the long one.
void product_thin(Device *device, const Product &p)
{
    bool tall = p.m >= p.n;
    const Matrix &long_factor = tall ? p.a : p.b;
    int64_t size = type_size(p.type);
    Thin thin = {.long_side = lines_of(p, tall),
                 .short_side = lines_of(p, !tall),
                 .sums = {p.sum.data, tall ? p.sum.pitch : size, tall ? size : p.sum.pitch, p.sum.batch_stride},
                 .k = int(p.k),
                 .last_k = int(p.last_k),
                 .batches = unsigned(p.batches),
                 .resume = p.resume,
                 .long_aligned = matrix_is_aligned(long_factor),
                 .short_aligned = lines_are_vectors(tall ? p.b : p.a, !tall, least(p.m, p.n), size),
                 .by_segments =
                     p.batches > 1 && long_factor.batch_stride > 0 && long_factor.batch_stride < long_factor.pitch};
    with_float_type(p.type, [&](auto element) {
        using T = decltype(element);
        (long_factor.transposed != tall ? run_best<T, true> : run_best<T, false>)(device, thin);
    });
}
