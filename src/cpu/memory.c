/* The memory of the CPU back end. */
#include "cpu/state.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 * MIB)

void *cpu_allocate(Device *device, int64_t bytes, bool staging)
{
    (void)staging;
    void *memory = NULL;
    if (posix_memalign(&memory, bytes >= 4 * HUGE_PAGE ? HUGE_PAGE : 256, bytes) != 0) {
        error_set(device->error, STATUS_FAILED, "out of host memory: could not allocate %s; set host_memory lower",
                  text_bytes(bytes).text);
        return NULL;
    }
    if (bytes >= 4 * HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

char *cpu_thread_memory(Device *device, int64_t bytes, int64_t *stride)
{
    Cpu *cpu = cpu_of(device);
    *stride = round_up(bytes, 256);
    if (!cpu->thread_memory || cpu->thread_bytes < *stride * device->threads) {
        free(cpu->thread_memory);
        cpu->thread_bytes = *stride * device->threads;
        cpu->thread_memory = cpu_allocate(device, cpu->thread_bytes, false);
    }
    return cpu->thread_memory;
}
