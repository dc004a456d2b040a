#include "cpu/cblas.h"

#include <dlfcn.h>

enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 };

void cblas_load(Cblas *cblas, const Device *device)
{
    static const char *const LIBRARIES[] = {"libopenblas.so.0", "libflexiblas.so.3", "libblis.so.4",
                                            "libmkl_rt.so",     "libcblas.so.3",     "libblas.so.3"};
    for (int i = 0; i < COUNT_OF(LIBRARIES) && !(cblas->sgemm && cblas->dgemm); i++) {
        void *library = dlopen(LIBRARIES[i], RTLD_NOW | RTLD_LOCAL);
        if (!library)
            continue;
        cblas->sgemm = dlsym(library, "cblas_sgemm");
        cblas->dgemm = dlsym(library, "cblas_dgemm");
        void (*set_threads)(int) = dlsym(library, "openblas_set_num_threads");
        if (set_threads)
            set_threads(device->threads);
    }
    if (!cblas->sgemm || !cblas->dgemm)
        error_set(device->error, STATUS_FAILED, "method = blas found no CBLAS library; install one, such as OpenBLAS");
}

void cblas_multiply(const Cblas *cblas, const Product *p, Error *error)
{
    int64_t a_pitch = matrix_stride(&p->a, p->type), b_pitch = matrix_stride(&p->b, p->type);
    int64_t c_pitch = matrix_stride(&p->sum, p->type);
    if ((p->m | p->n | p->k | a_pitch | b_pitch | c_pitch) > INT32_MAX)
        error_set(error, STATUS_FAILED, "CBLAS takes sides up to 2^31 - 1; use another method");
    for (int64_t i = 0; i < p->batches && error_ok(error); i++) {
#define CALL(gemm)                                                                                                     \
    (gemm)(ROW_MAJOR, p->a.transposed ? TRANSPOSED : AS_IT_IS, p->b.transposed ? TRANSPOSED : AS_IT_IS, (int)p->m,     \
           (int)p->n, (int)p->k, 1, p->a.data + i * p->a.batch_stride, (int)a_pitch,                                   \
           p->b.data + i * p->b.batch_stride, (int)b_pitch, p->resume, p->sum.data + i * p->sum.batch_stride,          \
           (int)c_pitch)
        if (p->type == TYPE_FLOAT32)
            CALL(cblas->sgemm);
        else
            CALL(cblas->dgemm);
#undef CALL
    }
}
