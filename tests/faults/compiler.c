/*
 * An imitation of NVRTC, so that generated kernels are tested without a GPU: the host's C++ compiler makes a library of
 * the same source, behind the header that FAULT_COMPILER names, which runs a warp's threads in turns.
 */
#include "faults.h"

#include "formats/file.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static Label target(const Device *device)
{
    (void)device;
    return (Label){"imitation"};
}

static char *save_temporary(const char *data, size_t bytes, Arena *arena)
{
    char *path = arena_format(arena, "%s/gpubatch-kernel-XXXXXX", P_tmpdir);
    int fd = mkstemp(path);
    if (fd < 0 || file_write_at(fd, data, (int64_t)bytes, 0) != 0 || close(fd) != 0)
        abort();
    return path;
}

static char *compile(const Device *device, const char *source, size_t *bytes, Arena *arena)
{
    (void)device;
    if (getenv("FAULT_TRACE"))
        fputs("compiling\n", stderr);
    if (fault_strikes("compile")) {
        error_set(arena->error, STATUS_FAILED, "the compiler cannot be loaded");
        return NULL;
    }
    char *input = save_temporary(source, strlen(source), arena), *output = save_temporary("", 0, arena);
    char *command[] = {"c++",       "-std=c++17", "-ffp-contract=off",      "-w", "-shared", "-fPIC",
                       "-nostdlib", "-include",   getenv("FAULT_COMPILER"), "-o", output,    "-xc++",
                       input,       NULL};
    pid_t child = 0;
    int status = 1;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0 || waitpid(child, &status, 0) != child ||
        status != 0)
        error_set(arena->error, STATUS_FAILED, "c++ failed on %s", input);
    else
        unlink(input);
    char *image = error_ok(arena->error) ? file_load(output, 64 * MIB, bytes, arena) : NULL;
    unlink(output);
    return image;
}

static bool load(const Device *device, const char *image, size_t bytes, LoadedKernel *kernel, Error *why)
{
    (void)device;
    Arena arena = {.error = why};
    const char *path = save_temporary(image, bytes, &arena);
    void *library = dlopen(path, RTLD_NOW);
    unlink(path);
    arena_release(&arena);
    /* So few that a small array has several strips, one above another. */
    *kernel = (LoadedKernel){library ? dlsym(library, "run_blocks") : NULL, 8};
    return kernel->handle || error_set(why, STATUS_FAILED, "%s", dlerror());
}

void imitate_strips(Device *device, const StripLaunch *launch)
{
    (void)device;
    void (*run_blocks)(const StripLaunch *launch, unsigned blocks, unsigned warps) = NULL;
    memcpy((void *)&run_blocks, (const void *)&launch->kernel, sizeof launch->kernel);
    run_blocks(launch, (unsigned)strip_blocks(launch), STRIPS_IN_BLOCK);
}

const Compiler IMITATED_COMPILER = {.target = target, .compile = compile, .load = load};
