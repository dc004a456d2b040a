// NCCL as the network. It is large and often absent, so it is loaded only when a job needs it.
#include "common.cuh"
#include "library.cuh"

#include <climits>

namespace
{

constexpr int OLDEST_VERSION = 21700, IN_PROGRESS = 7, BYTE = 1;
// NCCL's kernels run in this many blocks, for which resident kernels leave room.
constexpr int BLOCKS = 8;

// The start of ncclConfig_t. Later versions of the library take it by its size.
struct Config {
    size_t size = sizeof(Config);
    unsigned magic = 0xcafebeef, version = OLDEST_VERSION;
    int blocking = 0, cluster_size = 0, least_blocks = INT_MIN, most_blocks = BLOCKS;
    const char *network = nullptr;
};

struct Nccl {
    int (*get_version)(int *version);
    int (*get_id)(NetworkId *id);
    int (*open)(void **communicator, int ranks, NetworkId id, int rank, Config *config);
    int (*get_state)(void *communicator, int *state);
    int (*abort)(void *communicator);
    int (*group_start)(), (*group_end)();
    int (*send)(const void *data, size_t count, int type, int rank, void *communicator, cudaStream_t stream);
    int (*receive)(void *data, size_t count, int type, int rank, void *communicator, cudaStream_t stream);
    const char *(*describe)(int result), *(*last_message)(void *communicator);
    int version; // 0 if it is not there

    Nccl()
    {
        Library library("libnccl.so.2");
        version = 0;
        if (library.find("ncclGetVersion", get_version) && library.find("ncclGetUniqueId", get_id) &&
            library.find("ncclCommInitRankConfig", open) && library.find("ncclCommGetAsyncError", get_state) &&
            library.find("ncclCommAbort", abort) && library.find("ncclGroupStart", group_start) &&
            library.find("ncclGroupEnd", group_end) && library.find("ncclSend", send) &&
            library.find("ncclRecv", receive) && library.find("ncclGetErrorString", describe) &&
            library.find("ncclGetLastError", last_message))
            get_version(&version);
    }
};

const Nccl &nccl()
{
    static const Nccl library;
    return library;
}

bool check(int result, Error *why)
{
    if (result == 0 || result == IN_PROGRESS)
        return true;
    const char *detail = nccl().last_message(nullptr);
    return error_set(why, STATUS_FAILED, "NCCL failed: %.*s", *detail ? int(strcspn(detail, "\n")) : INT_MAX,
                     *detail ? detail : nccl().describe(result));
}

void load(Device *, Error *why)
{
    if (nccl().version < OLDEST_VERSION)
        error_set(why, STATUS_FAILED,
                  "libnccl.so.2 of version 2.17 or later cannot be loaded; add its folder to LD_LIBRARY_PATH");
}

void make_id(Device *, NetworkId *id, Error *why)
{
    check(nccl().get_id(id), why);
}

void open(Device *device, const NetworkId *id, int rank, int ranks, Error *why)
{
    Cuda &cuda = cuda_of(device);
    Config config;
    check(nccl().open(&cuda.communicator, ranks, *id, rank, &config), why);
    cuda.kept_free = int(least(BLOCKS, cuda.multiprocessors / 2));
}

void trade(Device *device, NetworkBuffer sent, NetworkBuffer received, Error *why)
{
    void *communicator = cuda_of(device).communicator;
    cudaStream_t stream = cuda_queue(device, QUEUE_TRANSFER);
    check(nccl().group_start(), why);
    if (sent.bytes > 0)
        check(nccl().send(sent.data, sent.bytes, BYTE, sent.rank, communicator, stream), why);
    if (received.bytes > 0)
        check(nccl().receive(received.data, received.bytes, BYTE, received.rank, communicator, stream), why);
    check(nccl().group_end(), why);
}

bool is_ready(Device *device, Error *why)
{
    int state = 0;
    return error_ok(why) && check(nccl().get_state(cuda_of(device).communicator, &state), why) && check(state, why) &&
           state != IN_PROGRESS;
}

void close(Device *device)
{
    Cuda &cuda = cuda_of(device);
    if (cuda.communicator)
        nccl().abort(cuda.communicator);
    cuda.communicator = nullptr;
    cuda.kept_free = 0;
    cudaGetLastError();
}

} // namespace

const Network NCCL_NETWORK = {
    .load = load, .make_id = make_id, .open = open, .trade = trade, .is_ready = is_ready, .close = close};
