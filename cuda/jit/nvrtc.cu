// Compiling generated kernels with NVRTC, and loading and launching them through the driver. Both are found on request.
#include "common.cuh"
#include "library.cuh"

#include <cstdlib>

namespace
{

constexpr int MAJOR = CUDART_VERSION / 1000, MINOR = CUDART_VERSION % 1000 / 10;
constexpr int THREADS = STRIPS_IN_BLOCK * WARP_THREADS;

struct Nvrtc {
    Label name = {""};
    int (*version)(int *major, int *minor);
    int (*create)(void **program, const char *source, const char *name, int headers, const char *const *texts,
                  const char *const *names);
    int (*compile)(void *program, int count, const char *const *options);
    int (*log_size)(void *program, size_t *bytes);
    int (*log)(void *program, char *text);
    int (*image_size)(void *program, size_t *bytes);
    int (*image)(void *program, char *image);
    int (*destroy)(void **program);
    bool found;

    Nvrtc()
    {
        text_append(name.text, sizeof name.text, "libnvrtc.so.%d", MAJOR);
        Library library(name.text);
        found = library.find("nvrtcVersion", version) && library.find("nvrtcCreateProgram", create) &&
                library.find("nvrtcCompileProgram", compile) && library.find("nvrtcGetProgramLogSize", log_size) &&
                library.find("nvrtcGetProgramLog", log) && library.find("nvrtcGetCUBINSize", image_size) &&
                library.find("nvrtcGetCUBIN", image) && library.find("nvrtcDestroyProgram", destroy);
    }
};

struct Driver {
    int (*load)(void **module, const void *image);
    int (*function)(void **function, void *module, const char *name);
    int (*occupancy)(int *blocks, void *function, int threads, size_t shared_bytes);
    int (*launch)(void *function, unsigned x, unsigned y, unsigned z, unsigned threads_x, unsigned threads_y,
                  unsigned threads_z, unsigned shared_bytes, cudaStream_t stream, void **arguments, void **extra);
    int (*describe)(int result, const char **text);
    bool found;

    Driver()
    {
        Library library("libcuda.so.1");
        found = library.find("cuModuleLoadData", load) && library.find("cuModuleGetFunction", function) &&
                library.find("cuOccupancyMaxActiveBlocksPerMultiprocessor", occupancy) &&
                library.find("cuLaunchKernel", launch) && library.find("cuGetErrorString", describe);
    }

    bool check(Error *error, int result, const char *doing) const
    {
        const char *text = nullptr;
        if (result != 0)
            describe(result, &text);
        return result == 0 ||
               error_set(error, STATUS_FAILED, "CUDA failed while %s: %s", doing, text ? text : "unknown error");
    }
};

const Driver &the_driver()
{
    static const Driver driver;
    return driver;
}

Label target(const Device *device)
{
    Label label = {""};
    text_append(label.text, sizeof label.text, "sm_%d by CUDA %d.%d", cuda_of(device).capability, MAJOR, MINOR);
    return label;
}

char *compile(const Device *device, const char *source, size_t *bytes, Arena *arena)
{
    static const Nvrtc nvrtc;
    int major = 0, minor = 0;
    void *program = nullptr;
    if (!nvrtc.found || nvrtc.version(&major, &minor) != 0 ||
        nvrtc.create(&program, source, "strips.cu", 0, nullptr, nullptr) != 0) {
        error_set(arena->error, STATUS_FAILED, "%s cannot be loaded", nvrtc.name.text);
        return nullptr;
    }
    const char *options[] = {arena_format(arena, "-arch=sm_%d", cuda_of(device).capability),
                             "-std=c++17",
                             "-fmad=false",
                             "-default-device",
                             "-w",
                             arena_format(arena, "-DSAME_LIBRARY=%d", major == MAJOR && minor == MINOR)};
    char *image = nullptr;
    if (nvrtc.compile(program, COUNT_OF(options), options) == 0 && nvrtc.image_size(program, bytes) == 0) {
        image = static_cast<char *>(arena_allocate(arena, *bytes));
        if (image)
            nvrtc.image(program, image);
    } else {
        size_t length = 0;
        nvrtc.log_size(program, &length);
        if (char *log = static_cast<char *>(arena_allocate(arena, length + 1))) {
            nvrtc.log(program, log);
            error_set(arena->error, STATUS_FAILED, "NVRTC %d.%d says: %.*s", major, minor, int(strcspn(log, "\n")),
                      log);
        }
    }
    nvrtc.destroy(&program);
    return image;
}

bool load(const Device *, const char *image, size_t, LoadedKernel *kernel, Error *why)
{
    const Driver &driver = the_driver();
    void *module = nullptr;
    int blocks = 0;
    if (!driver.found)
        return error_set(why, STATUS_FAILED, "the NVIDIA driver cannot load kernels");
    bool good = driver.check(why, driver.load(&module, image), "loading a kernel") &&
                driver.check(why, driver.function(&kernel->handle, module, "strips"), "loading a kernel") &&
                driver.check(why, driver.occupancy(&blocks, kernel->handle, THREADS, 0), "loading a kernel");
    kernel->resident_warps = blocks * STRIPS_IN_BLOCK;
    return good;
}

} // namespace

const Compiler NVRTC_COMPILER = {.target = target, .compile = compile, .load = load};

void cuda_run_strips(Device *device, const StripLaunch *launch)
{
    const Driver &driver = the_driver();
    void *arguments[] = {const_cast<StripLaunch *>(launch)};
    driver.check(device->error,
                 driver.launch(launch->kernel, unsigned(strip_blocks(launch)), 1, 1, THREADS, 1, 1, 0,
                               cuda_queue(device, QUEUE_COMPUTE), arguments, nullptr),
                 "launching a compiled kernel");
}
