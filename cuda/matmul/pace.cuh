// Keeps resident blocks in step from tile to tile. Blocks that drift apart no longer find each other's factors in the
// cache, and the extra memory traffic takes power from the tensor cores. No result depends on it.
#pragma once
#include "common.cuh"

constexpr int PACE_BYTES = 256;

struct Pace {
    unsigned *started; // a count of tiles, or null to let the blocks run freely

    // One thread of each block calls this before each of its tiles. It waits for the others to reach theirs.
    __device__ void start(unsigned tile, unsigned tiles)
    {
        constexpr int PATIENCE = 256, NAP_NANOSECONDS = 200;
        if (!started)
            return;
        unsigned wave_end = min(tile - blockIdx.x + gridDim.x, tiles);
        atomicAdd(started, 1);
        for (int naps = 0; naps < PATIENCE; naps++) {
            if (*static_cast<volatile unsigned *>(started) >= wave_end)
                return;
            __nanosleep(NAP_NANOSECONDS);
        }
        // On a shared GPU the others may not be resident until this block ends.
        started = nullptr;
    }
};

// `memory` is PACE_BYTES on the device, which must last until the kernel ends.
inline Pace pace_begin(Device *device, char *memory)
{
    if (!device->rehearsal)
        DEVICE_CALL(device, fill, memory, 0, sizeof(unsigned));
    return {reinterpret_cast<unsigned *>(memory)};
}
