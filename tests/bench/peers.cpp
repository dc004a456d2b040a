// The benchmark's peers in C. Each returns the seconds of one call, or -1 if it failed.
#include <cublas_v2.h>
#include <cuda_runtime.h>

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
