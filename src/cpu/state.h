#ifndef CPU_STATE_H
#define CPU_STATE_H

#include "cpu/cblas.h"
#include "cpu/kernels.h"

typedef struct Cpu {
    const CpuKernels *kernels;
    Cblas cblas;
    double started, seconds;
    char *thread_memory;
    int64_t thread_bytes;
} Cpu;

static inline Cpu *cpu_of(const Device *device)
{
    return device->state;
}

void *cpu_allocate(Device *device, int64_t bytes, bool staging);

#endif
