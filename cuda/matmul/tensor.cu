// The product on the float64 tensor cores. Float32 factors are widened as they leave shared memory.
#include "matmul/team.cuh"

namespace
{

// The workers are 2 x 4 warps, and take 16 x 8 sums through 16 values of k at a time. A PORTABLE tiling keeps to
// Ampere's instructions, and to the registers and shared memory of its smaller GPUs.
template <class T_, bool A_TURNED_, bool B_TURNED_, int HEIGHT_, int WIDTH_, bool PORTABLE_ = false> struct Tiling {
    using T = T_;
    static constexpr bool A_TURNED = A_TURNED_, B_TURNED = B_TURNED_, PORTABLE = PORTABLE_;
    static constexpr int HEIGHT = HEIGHT_, WIDTH = WIDTH_;
    // Narrow tiles wait for memory, which is quicker for longer pieces of a row.
    static constexpr int DEPTH = HEIGHT + WIDTH < 256 && !PORTABLE ? 32 : 128 / sizeof(T);
    static constexpr int DOWN = HEIGHT / 32, ACROSS = WIDTH / 32; // of those a warp

    // The padding spreads a warp's reads over all banks.
    static constexpr int A_PITCH = A_TURNED ? HEIGHT + 32 / sizeof(T) : DEPTH + 4;
    static constexpr int B_PITCH = B_TURNED ? DEPTH + 4 : WIDTH + 32 / sizeof(T);
    static constexpr int A_ROW = A_TURNED ? 1 : A_PITCH, A_K = A_TURNED ? A_PITCH : 1;
    static constexpr int B_COLUMN = B_TURNED ? B_PITCH : 1, B_K = B_TURNED ? 1 : B_PITCH;
    static constexpr int B_AT = (A_TURNED ? DEPTH : HEIGHT) * A_PITCH;
    static constexpr int STAGE = B_AT + (B_TURNED ? WIDTH : DEPTH) * B_PITCH;
    static constexpr int STAGES = (PORTABLE ? 96 : 220) * 1024 / (STAGE * sizeof(T));
};

#if AMPERE_CODE

template <class P> using Ring = StageRing<P::STAGES, P::PORTABLE>;

// Either way, each sum is one chain of fused multiply-adds in the order of k.
template <bool PORTABLE> __device__ inline void multiply_add(double (&d)[4], const double (&a)[8], const double (&b)[4])
{
    if constexpr (PORTABLE) {
#pragma unroll
        for (int i = 0; i < 8; i++)
            asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                         : "+d"(d[i % 2 * 2]), "+d"(d[i % 2 * 2 + 1])
                         : "d"(a[i]), "d"(b[i / 2]));
    } else {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
                     : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
                     : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]),
                       "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
    }
}

// Starts copying DEPTH values of k of LINES lines, of which only `depth` and `lines` exist.
template <class P, int LINES, int PITCH, bool K_ACROSS>
__device__ inline void fetch_lines(typename P::T *to, const char *from, int64_t pitch, int lines, int64_t depth,
                                   bool aligned)
{
    if constexpr (K_ACROSS)
        fetch_tile<typename P::T, LINES, P::DEPTH, PITCH, WARPGROUP>(to, from, pitch, lines, depth, aligned,
                                                                     threadIdx.x);
    else
        fetch_tile<typename P::T, P::DEPTH, LINES, PITCH, WARPGROUP>(to, from, pitch, depth, lines, aligned,
                                                                     threadIdx.x);
}

template <class P> __device__ void load_tiles(const Product &p, TileOrder order, Ring<P> ring)
{
    using T = typename P::T;
    bool a_aligned = matrix_is_aligned(p.a), b_aligned = matrix_is_aligned(p.b);
    for (unsigned index = blockIdx.x; index < order.count; index += gridDim.x) {
        TilePlace tile = order.place(index, P::HEIGHT, P::WIDTH);
        const char *a = p.a.data + tile.batch * p.a.batch_stride + tile.top * (P::A_TURNED ? sizeof(T) : p.a.pitch);
        const char *b = p.b.data + tile.batch * p.b.batch_stride + tile.left * (P::B_TURNED ? p.b.pitch : sizeof(T));
        int rows = least(p.m - tile.top, P::HEIGHT), columns = least(p.n - tile.left, P::WIDTH);
        for (int64_t left = product_depth(&p, tile.batch); left > 0; left -= P::DEPTH, ring.advance()) {
            T *stage = shared_memory<T>() + ring.stage * P::STAGE;
            ring.await_empty();
            fetch_lines<P, P::HEIGHT, P::A_PITCH, !P::A_TURNED>(stage, a, p.a.pitch, rows, left, a_aligned);
            fetch_lines<P, P::WIDTH, P::B_PITCH, P::B_TURNED>(stage + P::B_AT, b, p.b.pitch, columns, left, b_aligned);
            asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(ring.full_barrier()) : "memory");
            a += P::DEPTH * (P::A_TURNED ? p.a.pitch : sizeof(T));
            b += P::DEPTH * (P::B_TURNED ? sizeof(T) : p.b.pitch);
        }
    }
    async_wait();
}

// `a` and `b` point at the thread's first elements of the stage.
template <class P>
__device__ inline void multiply_stage(double (&sums)[P::DOWN][P::ACROSS][4], const typename P::T *a,
                                      const typename P::T *b)
{
    constexpr int N = 4; // values of k that a thread holds
#pragma unroll
    for (int k = 0; k < P::DEPTH; k += 16) {
        double from_b[P::ACROSS][N];
#pragma unroll
        for (int i = 0; i < P::ACROSS * N; i++)
            from_b[i / N][i % N] = b[(k + i % N * 4) * P::B_K + i / N * 8 * P::B_COLUMN];
#pragma unroll
        for (int y = 0; y < P::DOWN; y++) {
            double from_a[2 * N];
#pragma unroll
            for (int i = 0; i < 2 * N; i++)
                from_a[i] = a[(y * 16 + i % 2 * 8) * P::A_ROW + (k + i / 2 * 4) * P::A_K];
#pragma unroll
            for (int x = 0; x < P::ACROSS; x++)
                multiply_add<P::PORTABLE>(sums[y][x], from_a, from_b[x]);
        }
    }
}

// Calls visit(y, x, pair) for each two neighbouring sums of the thread.
template <class P, class Visit> __device__ inline void each_pair(double (&sums)[P::DOWN][P::ACROSS][4], Visit visit)
{
#pragma unroll
    for (int y = 0; y < 2 * P::DOWN; y++)
#pragma unroll
        for (int x = 0; x < P::ACROSS; x++)
            visit(8 * y, 8 * x, sums[y / 2][x] + y % 2 * 2);
}

template <class P> __device__ void multiply_tiles(const Product &p, TileOrder order, Ring<P> ring)
{
    using T = typename P::T;
    int warp = (threadIdx.x - WARPGROUP) / 32, group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
    int row = warp / 4 * (P::HEIGHT / 2) + group, column = warp % 4 * (P::WIDTH / 4);
    const T *a = shared_memory<T>() + row * P::A_ROW + member * P::A_K;
    const T *b = shared_memory<T>() + P::B_AT + member * P::B_K + (column + group) * P::B_COLUMN;
    for (unsigned index = blockIdx.x; index < order.count; index += gridDim.x) {
        TilePlace tile = order.place(index, P::HEIGHT, P::WIDTH);
        double sums[P::DOWN][P::ACROSS][4] = {};
        if (p.resume) {
            SumRuns<double, 2> stored(p, tile.batch, tile.top + row, tile.left + column + 2 * member);
            each_pair<P>(sums, [&](int y, int x, double *pair) {
                auto run = stored.load(y, x);
                pair[0] = run.at[0];
                pair[1] = run.at[1];
            });
        }
        for (int64_t left = product_depth(&p, tile.batch); left > 0; left -= P::DEPTH, ring.advance()) {
            ring.await_full();
            multiply_stage<P>(sums, a + ring.stage * P::STAGE, b + ring.stage * P::STAGE);
            ring.release(ring.stage);
        }
        auto store_as = [&](auto element) {
            using Sum = decltype(element);
            SumRuns<Sum, 2> stored(p, tile.batch, tile.top + row, tile.left + column + 2 * member);
            each_pair<P>(sums, [&](int y, int x, double *pair) { stored.store(y, x, {{Sum(pair[0]), Sum(pair[1])}}); });
        };
        if (sizeof(T) == 4 && p.sum_type == TYPE_FLOAT32)
            store_as(float());
        else
            store_as(double());
    }
}

#endif

template <class P>
__global__ void __launch_bounds__(TEAM_THREADS, 1) multiply(const __grid_constant__ Product p, TileOrder order)
{
#if AMPERE_CODE
    if constexpr (P::PORTABLE || HOPPER_CODE) {
        constexpr int LOADER_REGISTERS = P::PORTABLE ? 0 : 56;
        __shared__ uint64_t barriers[2 * P::STAGES];
        Ring<P> ring(barriers, WARPGROUP, 32 * WORKER_WARPS);
        if (__shfl_sync(~0u, threadIdx.x / WARPGROUP, 0) == 0) {
            become_loader<LOADER_REGISTERS>();
            load_tiles<P>(p, order, ring);
        } else {
            become_worker<LOADER_REGISTERS>();
            multiply_tiles<P>(p, order, ring);
        }
    }
#endif
}

template <class P> void run(Device *device, const Product &product)
{
    TileOrder order(product, P::HEIGHT, P::WIDTH, 12);
    launch(device, multiply<P>, resident_blocks(device, order), TEAM_THREADS,
           P::STAGES * P::STAGE * sizeof(typename P::T), product, order);
}

// All tilings give the same bits, so the choice may depend on the band. Smaller ones take longer for a cell.
template <class T, bool A_TURNED, bool B_TURNED> void run_best(Device *device, const Product &product)
{
    if (!device->info.capabilities.warpgroups)
        return run<Tiling<T, A_TURNED, B_TURNED, 64, 128, true>>(device, product);
    const struct {
        int64_t cost;
        void (*run)(Device *, const Product &);
    } tilings[] = {
        {8 * tiling_cost(device, product, 128, 128), run<Tiling<T, A_TURNED, B_TURNED, 128, 128>>},
        {9 * tiling_cost(device, product, 64, 128), run<Tiling<T, A_TURNED, B_TURNED, 64, 128>>},
        {9 * tiling_cost(device, product, 128, 64), run<Tiling<T, A_TURNED, B_TURNED, 128, 64>>},
        {11 * tiling_cost(device, product, 64, 64), run<Tiling<T, A_TURNED, B_TURNED, 64, 64>>},
    };
    const auto *best = tilings;
    for (const auto &tiling : tilings)
        best = tiling.cost < best->cost ? &tiling : best;
    best->run(device, product);
}

} // namespace

void product_tensor(Device *device, const Product &product)
{
    with_float_type(product.type, [&](auto element) {
        using T = decltype(element);
        if (product.a.transposed)
            (product.b.transposed ? run_best<T, true, true> : run_best<T, true, false>)(device, product);
        else
            (product.b.transposed ? run_best<T, false, true> : run_best<T, false, false>)(device, product);
    });
}
