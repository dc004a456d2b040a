/* A back end's compiler, which makes kernels of generated source while a job runs. Failures go to `why`. */
#ifndef KERNELS_COMPILER_H
#define KERNELS_COMPILER_H

#include "core/arena.h"
#include "core/text.h"
#include "kernels/strips.h"

struct Device;

/* It lasts until the process ends, and serves every Device that is opened on the same GPU. */
typedef struct LoadedKernel {
    void *handle;
    int resident_warps; /* of a multiprocessor */
} LoadedKernel;

typedef struct Compiler {
    /* What an image depends on besides its source. */
    Label (*target)(const struct Device *device);
    /* The image is in the arena, whose error takes a failure. */
    char *(*compile)(const struct Device *device, const char *source, size_t *bytes, Arena *arena);
    bool (*load)(const struct Device *device, const char *image, size_t bytes, LoadedKernel *kernel, Error *why);
} Compiler;

#endif
