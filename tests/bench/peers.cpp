// The benchmark's peers in C. Each returns the seconds of one call, or -1 if it failed.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <npp.h>

#include <algorithm>

template <class Work> static double timed(Work work)
{
    cudaEvent_t start, stop;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaDeviceSynchronize();
    cudaEventRecord(start);
    bool good = work();
    cudaEventRecord(stop);
    float milliseconds = 0;
    good = cudaEventSynchronize(stop) == cudaSuccess && good;
    cudaEventElapsedTime(&milliseconds, start, stop);
    cudaEventDestroy(stop);
    cudaEventDestroy(start);
    return good ? 1e-3 * milliseconds : -1;
}

extern "C" double time_copy(void *to, const void *from, long bytes)
{
    return timed([&] { return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice) == cudaSuccess; });
}

// Row-major products of `frames` pairs of matrices.
struct Products {
    void *c;
    const void *a, *b;
    long frames, m, n, k;
    bool transpose_a, transpose_b;

    // The fastest of the routines that can do it.
    template <class T, class Gemm, class Batched, class Gemv> double time(Gemm gemm, Batched batched, Gemv gemv) const
    {
        static cublasHandle_t handle;
        if (!handle && cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
            return -1;
        const T one = 1, zero = 0, *left = static_cast<const T *>(a), *right = static_cast<const T *>(b);
        T *out = static_cast<T *>(c);
        auto op = [](bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
        int a_pitch = transpose_a ? m : k, b_pitch = transpose_b ? k : n;
        double seconds = timed([&] {
            return (frames > 1 ? batched(handle, op(transpose_b), op(transpose_a), n, m, k, &one, right, b_pitch, k * n,
                                         left, a_pitch, m * k, &zero, out, n, m * n, frames)
                               : gemm(handle, op(transpose_b), op(transpose_a), n, m, k, &one, right, b_pitch, left,
                                      a_pitch, &zero, out, n)) == CUBLAS_STATUS_SUCCESS;
        });
        if (frames > 1 || std::min(m, n) > 1)
            return seconds;
        bool k_across = n == 1 ? !transpose_a : transpose_b;
        int lines = m * n, pitch = k_across ? k : lines;
        return std::min(seconds, timed([&] {
                            return gemv(handle, op(k_across), pitch, k_across ? lines : k, &one, n == 1 ? left : right,
                                        pitch, n == 1 ? right : left, 1, &zero, out, 1) == CUBLAS_STATUS_SUCCESS;
                        }));
    }
};

extern "C" double time_cublas(void *c, const void *a, const void *b, long frames, long m, long n, long k, long size,
                              long transpose_a, long transpose_b)
{
    Products products = {c, a, b, frames, m, n, k, transpose_a != 0, transpose_b != 0};
    return size == 4 ? products.time<float>(cublasSgemm, cublasSgemmStridedBatched, cublasSgemv)
                     : products.time<double>(cublasDgemm, cublasDgemmStridedBatched, cublasDgemv);
}

// A grey image for NPP, whole and without the border that a window leaves.
template <class T> struct NppImages {
    T *to;
    const T *from;
    int pitch, inset;
    NppiSize whole, inner, window;
    NppiPoint centre, origin = {0, 0};
    NppStreamContext context = {};

    NppImages(void *to, const void *from, int rows, int columns, int side)
        : to(static_cast<T *>(to)), from(static_cast<const T *>(from)), pitch(columns * sizeof(T)),
          inset(side / 2 * (columns + 1)), whole{columns, rows}, inner{columns - side + 1, rows - side + 1},
          window{side, side}, centre{side / 2, side / 2}
    {
        cudaDeviceProp gpu;
        cudaGetDeviceProperties(&gpu, 0);
        context.nMultiProcessorCount = gpu.multiProcessorCount;
        context.nMaxThreadsPerMultiProcessor = gpu.maxThreadsPerMultiProcessor;
        context.nMaxThreadsPerBlock = gpu.maxThreadsPerBlock;
        context.nSharedMemPerBlock = gpu.sharedMemPerBlock;
        context.nCudaDevAttrComputeCapabilityMajor = gpu.major;
        context.nCudaDevAttrComputeCapabilityMinor = gpu.minor;
    }

    // The faster of NPP's two ways, with a border and without.
    template <class Bordered, class Plain> double mean(Bordered bordered, Plain plain) const
    {
        return std::min(timed([&] {
                            return bordered(from, pitch, whole, origin, to, pitch, whole, window, centre,
                                            NPP_BORDER_REPLICATE, context) >= NPP_SUCCESS;
                        }),
                        timed([&] {
                            return plain(from + inset, pitch, to, pitch, inner, window, centre, context) >= NPP_SUCCESS;
                        }));
    }

    template <class Filter> double gaussian(Filter filter, const float *weights) const
    {
        return timed([&] {
            return filter(from, pitch, whole, origin, to, pitch, whole, window.width, weights, NPP_BORDER_REPLICATE,
                          context) >= NPP_SUCCESS;
        });
    }

    template <class Size, class Filter> double median(Size size, Filter filter) const
    {
        Npp32u bytes = 0;
        Npp8u *buffer = nullptr;
        if (size(inner, window, &bytes, context) < NPP_SUCCESS || cudaMalloc(&buffer, bytes + 1) != cudaSuccess)
            return -1;
        double seconds = timed([&] {
            return filter(from + inset, pitch, to, pitch, inner, window, centre, buffer, context) >= NPP_SUCCESS;
        });
        cudaFree(buffer);
        return seconds;
    }
};

#define IMAGE_PARAMETERS void *to, const void *from, long rows, long columns, long size, long side
#define IMAGES(T) NppImages<T>(to, from, rows, columns, side)

extern "C" double time_npp_mean(IMAGE_PARAMETERS)
{
    return size == 1 ? IMAGES(Npp8u).mean(nppiFilterBoxBorder_8u_C1R_Ctx, nppiFilterBox_8u_C1R_Ctx)
                     : IMAGES(Npp32f).mean(nppiFilterBoxBorder_32f_C1R_Ctx, nppiFilterBox_32f_C1R_Ctx);
}

extern "C" double time_npp_gaussian(IMAGE_PARAMETERS, const float *weights)
{
    return size == 1 ? IMAGES(Npp8u).gaussian(nppiFilterGaussAdvancedBorder_8u_C1R_Ctx, weights)
                     : IMAGES(Npp32f).gaussian(nppiFilterGaussAdvancedBorder_32f_C1R_Ctx, weights);
}

extern "C" double time_npp_median(IMAGE_PARAMETERS)
{
    if (size == 2)
        return IMAGES(Npp16u).median(nppiFilterMedianGetBufferSize_16u_C1R_Ctx, nppiFilterMedian_16u_C1R_Ctx);
    return size == 1 ? IMAGES(Npp8u).median(nppiFilterMedianGetBufferSize_8u_C1R_Ctx, nppiFilterMedian_8u_C1R_Ctx)
                     : IMAGES(Npp32f).median(nppiFilterMedianGetBufferSize_32f_C1R_Ctx, nppiFilterMedian_32f_C1R_Ctx);
}
