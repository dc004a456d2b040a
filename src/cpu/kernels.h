/*
 * The CPU's kernels. The files in kernels/ are compiled once for each instruction set, and KERNEL keeps their
 * names apart. Every set gives the same bits.
 */
#ifndef CPU_KERNELS_H
#define CPU_KERNELS_H

#include "kernels/backend.h"

typedef struct CpuKernels {
    const char *name;
    void (*generate)(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped);
    void (*convert)(Device *device, const View *to, const View *from, uint64_t *clipped);
    void (*transpose)(Device *device, const View *to, const View *from);
    void (*rearrange)(Device *device, const Rearranging *work);
    void (*resize)(Device *device, const Resizing *work);
    void (*compare)(Device *device, const Comparison *comparison);
    void (*product)(Device *device, const Product *product);
    void (*fold)(Device *device, const Fold *fold);
    void (*scale)(Device *device, const Scaling *scaling);
    void (*filter)(Device *device, const Filter *filter);
    void (*weigh)(Device *device, const Weighing *work);
    void (*evaluate)(Device *device, const Evaluation *evaluation);
    void (*histogram)(Device *device, const Histogram *histogram);
    void (*paint)(Device *device, const Painting *painting);
    void (*reduce)(Device *device, const Reducing *work);
    void (*quantile)(Device *device, const Quantiling *work);
} CpuKernels;

extern const CpuKernels cpu_kernels_portable, cpu_kernels_avx2, cpu_kernels_avx512;

/* Working memory of the calling kernel: `bytes` for each thread, `*stride` apart. NULL with the device's error set. */
char *cpu_thread_memory(Device *device, int64_t bytes, int64_t *stride);

#endif
