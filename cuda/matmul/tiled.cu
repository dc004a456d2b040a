// The `tiled` product: shared-memory tiles and plain multiply-adds, one chain in the order of k for each element.
#include "matmul/product.cuh"

namespace
{

// A warp is 4 x 8 threads. A thread holds ROWS x COLUMNS sums: rows 4 apart, and vectors of columns 8 vectors apart.
template <class T_, int WARPS_DOWN, int WARPS_ACROSS_, int ROWS_, int COLUMNS_, int DEPTH_, int BLOCKS_, int UNROLL_>
struct Tiling {
    using T = T_;
    static constexpr int WARPS_ACROSS = WARPS_ACROSS_, ROWS = ROWS_, COLUMNS = COLUMNS_, DEPTH = DEPTH_,
                         BLOCKS = BLOCKS_, UNROLL = UNROLL_;
    static constexpr int THREADS = 32 * WARPS_DOWN * WARPS_ACROSS;
    static constexpr int HEIGHT = 4 * ROWS * WARPS_DOWN, WIDTH = 8 * COLUMNS * WARPS_ACROSS;
    static constexpr int A_PITCH = DEPTH + VECTOR<T>; // puts a warp's four rows in different banks
    static constexpr int STAGE = HEIGHT * A_PITCH + DEPTH * WIDTH;
};

template <class P>
__global__ void __launch_bounds__(P::THREADS, P::BLOCKS) multiply(const __grid_constant__ Product p, TileOrder order)
{
    using T = typename P::T;
    constexpr int V = VECTOR<T>, RUNS = P::COLUMNS / V;
    TilePlace tile = order.place(blockIdx.x, P::HEIGHT, P::WIDTH);
    int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    int row = warp / P::WARPS_ACROSS * 4 * P::ROWS + lane / 8,
        column = warp % P::WARPS_ACROSS * 8 * P::COLUMNS + lane % 8 * V;

    const char *a = p.a.data + tile.batch * p.a.batch_stride + tile.top * p.a.pitch;
    const char *b = p.b.data + tile.batch * p.b.batch_stride + tile.left * sizeof(T);
    int depth = product_depth(&p, tile.batch), rows = least(p.m - tile.top, P::HEIGHT),
        columns = least(p.n - tile.left, P::WIDTH);
    bool a_aligned = matrix_is_aligned(p.a), b_aligned = matrix_is_aligned(p.b);
    auto fetch = [&](int k) {
        T *stage = shared_memory<T>() + k / P::DEPTH % 2 * P::STAGE;
        fetch_tile<T, P::HEIGHT, P::DEPTH, P::A_PITCH, P::THREADS>(stage, a + k * sizeof(T), p.a.pitch, rows, depth - k,
                                                                   a_aligned, threadIdx.x);
        fetch_tile<T, P::DEPTH, P::WIDTH, P::WIDTH, P::THREADS>(stage + P::HEIGHT * P::A_PITCH, b + k * p.b.pitch,
                                                                p.b.pitch, depth - k, columns, b_aligned, threadIdx.x);
    };
    if (depth > 0)
        fetch(0);

    using Runs = SumRuns<T, V>;
    typename Runs::Run sums[P::ROWS][RUNS] = {};
    if (p.resume) {
        Runs stored(p, tile.batch, tile.top + row, tile.left + column);
#pragma unroll
        for (int i = 0; i < P::ROWS * RUNS; i++)
            sums[i / RUNS][i % RUNS] = stored.load(i / RUNS * 4, i % RUNS * 8 * V);
    }

    for (int k = 0; k < depth; k += P::DEPTH) {
        async_wait();
        __syncthreads();
        if (k + P::DEPTH < depth)
            fetch(k + P::DEPTH);
        const T *stage = shared_memory<T>() + k / P::DEPTH % 2 * P::STAGE;
        const T *a_tile = stage + row * P::A_PITCH, *b_tile = stage + P::HEIGHT * P::A_PITCH + column;
#pragma unroll P::UNROLL
        for (int first = 0; first < P::DEPTH; first += V) {
            Vector<T> from_a[P::ROWS];
#pragma unroll
            for (int i = 0; i < P::ROWS; i++)
                from_a[i] = *reinterpret_cast<const Vector<T> *>(a_tile + i * 4 * P::A_PITCH + first);
#pragma unroll
            for (int step = 0; step < V; step++) {
                Vector<T> from_b[RUNS];
#pragma unroll
                for (int j = 0; j < RUNS; j++)
                    from_b[j] = *reinterpret_cast<const Vector<T> *>(b_tile + (first + step) * P::WIDTH + j * 8 * V);
#pragma unroll
                for (int i = 0; i < P::ROWS; i++)
#pragma unroll
                    for (int n = 0; n < P::COLUMNS; n++) {
                        int j = i % 2 ? P::COLUMNS - 1 - n : n; // back and forth, so that one operand is always reused
                        T &sum = sums[i][j / V].at[j % V];
                        sum = fma(from_a[i].at[step], from_b[j / V].at[j % V], sum);
                    }
            }
        }
    }

    Runs stored(p, tile.batch, tile.top + row, tile.left + column);
#pragma unroll
    for (int i = 0; i < P::ROWS * RUNS; i++)
        stored.store(i / RUNS * 4, i % RUNS * 8 * V, sums[i / RUNS][i % RUNS]);
}

template <class P> TileOrder order_of(const Product &product)
{
    return TileOrder(product, P::HEIGHT, P::WIDTH, 2048 / P::HEIGHT);
}

template <class P> void run(Device *device, const Product &product)
{
    TileOrder order = order_of<P>(product);
    launch(device, multiply<P>, order.count, P::THREADS, 2 * P::STAGE * sizeof(typename P::T), product, order);
}

// All tilings give the same bits, so the choice may depend on the band.
template <class Large, class Small> void run_best(Device *device, const Product &product)
{
    bool fills = order_of<Large>(product).count >= 2 * cuda_of(device).multiprocessors &&
                 product.n > Large::WIDTH / 2 && product.k > Large::DEPTH / 2;
    return fills ? run<Large>(device, product) : run<Small>(device, product);
}

} // namespace

void product_tiled(Device *device, const Product &product)
{
    if (product.type == TYPE_FLOAT32)
        run_best<Tiling<float, 2, 2, 8, 8, 32, 3, 8>, Tiling<float, 2, 2, 8, 4, 16, 4, 4>>(device, product);
    else
        run_best<Tiling<double, 4, 2, 8, 8, 8, 1, 4>, Tiling<double, 2, 2, 8, 4, 8, 2, 4>>(device, product);
}
