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

template <class T, class Gemm>
static double time_gemm(Gemm gemm, void *c, const void *a, const void *b, int m, int n, int k, bool transpose_a)
{
    static cublasHandle_t handle;
    if (!handle && cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS)
        return -1;
    T one = 1, zero = 0;
    return timed([&] {
        return gemm(handle, CUBLAS_OP_N, transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, n, m, k, &one,
                    static_cast<const T *>(b), n, static_cast<const T *>(a), transpose_a ? m : k, &zero,
                    static_cast<T *>(c), n) == CUBLAS_STATUS_SUCCESS;
    });
}

extern "C" double time_cublas(void *c, const void *a, const void *b, long m, long n, long k, long size,
                              long transpose_a)
{
    return size == 4 ? time_gemm<float>(cublasSgemm, c, a, b, m, n, k, transpose_a)
                     : time_gemm<double>(cublasDgemm, c, a, b, m, n, k, transpose_a);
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
    return size == 1 ? IMAGES(Npp8u).median(nppiFilterMedianGetBufferSize_8u_C1R_Ctx, nppiFilterMedian_8u_C1R_Ctx)
                     : IMAGES(Npp32f).median(nppiFilterMedianGetBufferSize_32f_C1R_Ctx, nppiFilterMedian_32f_C1R_Ctx);
}
