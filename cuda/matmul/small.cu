// `tiled` for stacks of tiny matrices and for a very short k: a thread for each sum, which reads through the cache.
#include "matmul/product.cuh"

namespace
{

constexpr int THREADS = 256;

// With IN_VECTORS, both factors have k along aligned rows.
template <class T, class Index, bool IN_VECTORS>
__global__ void __launch_bounds__(THREADS) multiply(const __grid_constant__ Product p)
{
    Index index = Index(blockIdx.x) * THREADS + threadIdx.x, line = index / Index(p.n), batch = line / Index(p.m);
    int64_t row = line - batch * Index(p.m), column = index - line * Index(p.n);
    if (batch >= p.batches)
        return;
    const char *a = p.a.data + batch * p.a.batch_stride + row * (p.a.transposed ? sizeof(T) : p.a.pitch);
    const char *b = p.b.data + batch * p.b.batch_stride + column * (p.b.transposed ? p.b.pitch : sizeof(T));
    int64_t a_step = p.a.transposed ? p.a.pitch : sizeof(T), b_step = p.b.transposed ? sizeof(T) : p.b.pitch;
    T *out = reinterpret_cast<T *>(p.sum.data + batch * p.sum.batch_stride + row * p.sum.pitch) + column;
    T sum = p.resume ? *out : 0;
    int left = product_depth(&p, batch);
#pragma unroll 8
    for (; IN_VECTORS && left >= VECTOR<T>; left -= VECTOR<T>, a += 16, b += 16) {
        Vector<T> of_a = *reinterpret_cast<const Vector<T> *>(a), of_b = *reinterpret_cast<const Vector<T> *>(b);
#pragma unroll
        for (int i = 0; i < VECTOR<T>; i++)
            sum = fma(of_a.at[i], of_b.at[i], sum);
    }
#pragma unroll 8
    for (; left > 0; left--, a += a_step, b += b_step)
        sum = fma(*reinterpret_cast<const T *>(a), *reinterpret_cast<const T *>(b), sum);
    *out = sum + T(0);
}

} // namespace

void product_small(Device *device, const Product &p)
{
    with_float_type(p.type, [&](auto element) {
        using T = decltype(element);
        int64_t count = p.batches * p.m * p.n;
        bool in_vectors = lines_are_vectors(p.a, true, p.m, sizeof(T)) && lines_are_vectors(p.b, false, p.n, sizeof(T));
        auto kernel = in_vectors ? multiply<T, unsigned, true> : multiply<T, unsigned, false>;
        launch(device, count > INT32_MAX ? multiply<T, int64_t, false> : kernel, divide_up(count, THREADS), THREADS, 0,
               p);
    });
}
