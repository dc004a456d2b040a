/* `method = blas` on the CPU. The library is found when a job asks for it, so the build needs none. */
#ifndef CPU_CBLAS_H
#define CPU_CBLAS_H

#include "kernels/backend.h"

#define CBLAS_GEMM(name, Real)                                                                                         \
    void (*(name))(int order, int transpose_a, int transpose_b, int m, int n, int k, Real alpha, const void *a,        \
                   int a_pitch, const void *b, int b_pitch, Real beta, void *c, int c_pitch)

typedef struct Cblas {
    CBLAS_GEMM(sgemm, float);
    CBLAS_GEMM(dgemm, double);
} Cblas;

/* The library stays loaded, since its threads outlive any call. */
void cblas_load(Cblas *cblas, const Device *device);
void cblas_multiply(const Cblas *cblas, const Product *product, Error *error);

#endif
