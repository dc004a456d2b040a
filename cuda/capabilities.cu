// Which tensor kernels a GPU runs with this build.
#include "common.cuh"

extern "C" {
#include "kernels/cards.h"
}

#include <cstdlib>

namespace
{

// Reading this shows whether the build has code for the GPU, and which instructions that code may use.
__device__ struct Code {
    bool ampere, hopper;
} code_in_use = {AMPERE_CODE, HOPPER_CODE};

} // namespace

void cuda_find_capabilities(Device *device, int capability)
{
    Code code;
    const char *cap = getenv("GPUBATCH_GPU");
    if (cudaMemcpyFromSymbol(&code, code_in_use, sizeof code) != cudaSuccess)
        error_set(device->error, STATUS_FAILED, "this build has no code for the %s: %s", device->info.name,
                  card_advice(capability, CUDART_VERSION / 1000).text);
    else if (code.ampere)
        device->info.capabilities = card_capabilities(capability, code.hopper && !(cap && text_same(cap, "portable")));
}
