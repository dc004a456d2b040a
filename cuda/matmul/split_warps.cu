// The split product by mma.sync, for Ampere and later. Ampere's tensor cores truncate twice as much as Hopper's, so
// they sum only one slab at a time.
#include "matmul/split.cuh"
#include "matmul/warps.cuh"

namespace
{

using P = WarpTiling;

#if AMPERE_CODE

__device__ inline void multiply_add(float (&d)[4], const OperandA &a, const OperandB &b)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

using Sums = float[P::DOWN][P::ACROSS][4];

// Calls visit(y, x, pair) for each two neighbouring sums of the thread.
template <class Visit> __device__ inline void each_pair(Sums &sums, Visit visit)
{
#pragma unroll
    for (int y = 0; y < 2 * P::DOWN; y++)
#pragma unroll
        for (int x = 0; x < P::ACROSS; x++)
            visit(8 * y, 8 * x, sums[y / 2][x] + y % 2 * 2);
}

#endif

__global__ void __launch_bounds__(P::THREADS, 1)
    multiply(const __grid_constant__ Product p, SplitFactors factors, TileOrder order)
{
#if AMPERE_CODE
    TilePlace tile = order.place(blockIdx.x, P::SIDE, P::SIDE);
    int64_t top = tile.top + P::top() + threadIdx.x % 32 / 4, left = tile.left + P::left() + threadIdx.x % 4 * 2;
    Sums total = {}, part = {};
    if (p.resume) {
        SumRuns<float, 2> stored(p, tile.batch, top, left);
        each_pair(total, [&](int y, int x, float *pair) {
            auto run = stored.load(y, x);
            pair[0] = run.at[0];
            pair[1] = run.at[1];
        });
    }
    auto add_strip = [&](int y) {
#pragma unroll
        for (int i = 0; i < 4 * P::ACROSS; i++)
            add_part(total[y][i / 4][i % 4], part[y][i / 4][i % 4]);
    };
    // A strip's last sums are added as its next begin, so that the additions fall between the multiplications.
    auto end_run = [&] {
#pragma unroll
        for (int y = 0; y < P::DOWN; y++)
            add_strip(y);
        each_pair(part, [](int, int, float *pair) { pair[0] = pair[1] = 0; });
    };
    auto multiply_strip = [&](int y, auto &a, auto &b) {
        constexpr int LOW = P::STEPS / 2;
        add_strip(y);
        // The small terms go first, while truncating the sum costs nothing.
        constexpr int ORDER[][2] = {{LOW, 0}, {0, LOW}, {LOW + 1, 1}, {1, LOW + 1}, {0, 0}, {1, 1}};
#pragma unroll
        for (int i = 0; i < COUNT_OF(ORDER); i++)
#pragma unroll
            for (int x = 0; x < P::ACROSS; x++)
                multiply_add(part[y][x], a[ORDER[i][0]], b[ORDER[i][1]][x]);
    };
    SlabStream slabs(factors.a, factors.b, tile);
    for (int left_over = factors.a.slabs; left_over > 0; left_over -= SPLIT_RUN / SLAB_DEPTH) {
#pragma unroll 1
        for (int i = 0; i < min(left_over, SPLIT_RUN / SLAB_DEPTH); i++)
            slabs.take(multiply_strip);
        end_run();
    }
    SumRuns<float, 2> stored(p, tile.batch, top, left);
    each_pair(total, [&](int y, int x, float *pair) {
#pragma unroll
        for (int i = 0; i < 2 && p.finish; i++)
            pair[i] *= split_scale(matrix_line(&p.a, tile.batch, least(top + y, p.m - 1)), 1) *
                       split_scale(matrix_line(&p.b, tile.batch, least(left + x + i, p.n - 1)), 1);
    });
    each_pair(total, [&](int y, int x, float *pair) { stored.store(y, x, {{pair[0], pair[1]}}); });
#endif
}

} // namespace

void split_on_warps(Device *device, const Product &p)
{
    SplitFactors factors = split_pack(device, p, P::SIDE, P::SIDE, static_cast<char *>(p.scratch));
    TileOrder order(p, P::SIDE, P::SIDE, 12);
    launch(device, multiply, order.count, P::THREADS, P::SHARED_BYTES, p, factors, order);
}
