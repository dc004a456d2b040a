// Memory that other processes of a node reach: the device's through CUDA IPC, and the host's once it is pinned.
#include "common.cuh"
#include "library.cuh"

bool cuda_pin(void *memory, int64_t bytes, Error *why)
{
    return cuda_check(why, cudaHostRegister(memory, bytes, cudaHostRegisterDefault), "pinning shared memory");
}

void cuda_unpin(void *memory)
{
    cudaHostUnregister(memory);
}

void cuda_export_memory(Device *device, const char *inside, Allocation *allocation)
{
    int (*find_range)(char **base, size_t *bytes, const char *inside);
    size_t bytes = 0;
    if (!Library("libcuda.so.1").find("cuMemGetAddressRange_v2", find_range) ||
        find_range(&allocation->base, &bytes, inside) != 0) {
        error_set(device->error, STATUS_FAILED, "the NVIDIA driver does not know the memory that is to be shared");
        return;
    }
    allocation->bytes = int64_t(bytes);
    cudaIpcMemHandle_t handle;
    static_assert(sizeof handle == sizeof allocation->handle);
    if (cuda_check(device, cudaIpcGetMemHandle(&handle, allocation->base), "sharing GPU memory"))
        memcpy(allocation->handle, &handle, sizeof handle);
}

char *cuda_import_memory(Device *device, const Allocation *allocation)
{
    cudaIpcMemHandle_t handle;
    memcpy(&handle, allocation->handle, sizeof handle);
    void *memory = nullptr;
    return cuda_check(device, cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess),
                      "mapping the memory of another rank's GPU")
               ? static_cast<char *>(memory)
               : nullptr;
}

void cuda_close_import(Device *device, char *memory)
{
    cuda_check(device, cudaIpcCloseMemHandle(memory), "unmapping the memory of another rank's GPU");
}
