// `method = blas`. cuBLAS is large, so it is loaded only when a job asks for it.
#include "library.cuh"
#include "matmul/product.cuh"

extern "C" {
#include "core/arena.h"
}

struct Cublas {
    using Gemm = int (*)(void *handle, int transpose_a, int transpose_b, int64_t m, int64_t n, int64_t k,
                         const void *alpha, const void *a, int64_t a_pitch, long long a_stride, const void *b,
                         int64_t b_pitch, long long b_stride, const void *beta, void *c, int64_t c_pitch,
                         long long c_stride, int64_t batches);
    void *handle;
    Gemm sgemm, dgemm;
    int (*create)(void **handle), (*set_stream)(void *handle, cudaStream_t stream), (*destroy)(void *handle);
};

namespace
{

bool check(Device *device, int status)
{
    return status == 0 || error_set(device->error, STATUS_FAILED, "cuBLAS failed with status %d", status);
}

} // namespace

void cuda_load_blas(Device *device)
{
    Cuda &cuda = cuda_of(device);
    if (cuda.cublas || !(cuda.cublas = static_cast<Cublas *>(host_allocate(sizeof(Cublas), device->error))))
        return;
    Cublas &cublas = *cuda.cublas;
    Label name = {""};
    text_append(name.text, sizeof name.text, "libcublas.so.%d", CUDART_VERSION / 1000);
    Library library(name.text);
    if (!library.find("cublasCreate_v2", cublas.create) || !library.find("cublasSetStream_v2", cublas.set_stream) ||
        !library.find("cublasDestroy_v2", cublas.destroy) ||
        !library.find("cublasSgemmStridedBatched_64", cublas.sgemm) ||
        !library.find("cublasDgemmStridedBatched_64", cublas.dgemm))
        error_set(device->error, STATUS_FAILED, "method = blas cannot load %s; add its folder to LD_LIBRARY_PATH",
                  name.text);
    else if (check(device, cublas.create(&cublas.handle)))
        check(device, cublas.set_stream(cublas.handle, cuda.streams[QUEUE_COMPUTE]));
}

void cuda_close_blas(Device *device)
{
    Cublas *cublas = cuda_of(device).cublas;
    if (cublas && cublas->handle)
        cublas->destroy(cublas->handle);
    free(cublas);
}

// cuBLAS is column-major, so it is asked for the transpose, b' a'.
void product_blas(Device *device, const Product &p)
{
    const Cublas &cublas = *cuda_of(device).cublas;
    cuda_queue(device, QUEUE_COMPUTE);
    with_float_type(p.type, [&](auto element) {
        const decltype(element) alpha = 1, beta = p.resume;
        constexpr int64_t SIZE = sizeof element;
        check(device, (SIZE == 4 ? cublas.sgemm : cublas.dgemm)(
                          cublas.handle, p.b.transposed, p.a.transposed, p.n, p.m, p.k, &alpha, p.b.data,
                          matrix_stride(&p.b, p.type), p.b.batch_stride / SIZE, p.a.data, matrix_stride(&p.a, p.type),
                          p.a.batch_stride / SIZE, &beta, p.sum.data, matrix_stride(&p.sum, p.type),
                          p.sum.batch_stride / SIZE, p.batches));
    });
}
