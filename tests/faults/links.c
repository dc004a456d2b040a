/*
 * The ways between GPUs, on the CPU, so that their transports are tested where there is no GPU. Device memory is shared
 * memory, which checks that it is not freed while it is mapped. The network is MPI, whose trades wait for the other
 * rank as NCCL's kernels do.
 */
#include "comm/message.h"
#include "comm/window.h"
#include "faults.h"

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* It lies before the memory that is handed out. */
typedef struct Header {
    _Alignas(256) atomic_int mappers;
    int64_t bytes; /* with the header */
    WindowName name;
    struct Header *next;
} Header;

static Backend plain;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Header *allocations;

static void *allocate(Device *device, int64_t bytes, bool staging)
{
    void *checked = plain.allocate(device, bytes, staging);
    if (staging || !checked)
        return checked;
    plain.release(device, checked, bytes, staging);
    WindowName name;
    Header *header = (Header *)window_create(device, bytes + (int64_t)sizeof *header, &name, device->error);
    if (!header)
        return NULL;
    pthread_mutex_lock(&mutex);
    *header = (Header){.bytes = bytes + (int64_t)sizeof *header, .name = name, .next = allocations};
    allocations = header;
    pthread_mutex_unlock(&mutex);
    return header + 1;
}

static void release(Device *device, void *memory, int64_t bytes, bool staging)
{
    if (staging) {
        plain.release(device, memory, bytes, staging);
        return;
    }
    Header *header = (Header *)memory - 1, **link = &allocations;
    if (header->mappers > 0)
        abort();
    pthread_mutex_lock(&mutex);
    while (*link != header)
        link = &(*link)->next;
    *link = header->next;
    pthread_mutex_unlock(&mutex);
    window_withdraw(&header->name);
    window_unmap(device, (char *)header, header->bytes);
}

static void export_memory(Device *device, const char *inside, Allocation *allocation)
{
    (void)device;
    Header *header = allocations;
    while ((uintptr_t)inside - (uintptr_t)header >= (uint64_t)header->bytes)
        header = header->next;
    *allocation = (Allocation){.base = (char *)(header + 1), .bytes = header->bytes - (int64_t)sizeof *header};
    memcpy(allocation->handle, &header->name, sizeof header->name);
}

static char *import_memory(Device *device, const Allocation *allocation)
{
    WindowName name;
    memcpy(&name, allocation->handle, sizeof name);
    if (fault_strikes("import")) {
        error_set(device->error, STATUS_FAILED, "the device failed to map memory");
        return NULL;
    }
    Header *header = (Header *)window_map(device, allocation->bytes + (int64_t)sizeof *header, &name, device->error);
    if (!header)
        return NULL;
    header->mappers++;
    if (fault_strikes("garble"))
        ((char *)(header + 1))[1] ^= 1;
    return (char *)(header + 1);
}

static void close_import(Device *device, char *memory)
{
    Header *header = (Header *)memory - 1;
    header->mappers--;
    window_unmap(device, (char *)header, header->bytes);
}

/* One team of a process has a network at a time. Each opening has a tag of its own, so old messages match nothing. */
static struct {
    int tag, first_rank;
    MPI_Request requests[2];
    char *sent, *received;
    NetworkBuffer target;
} link;

static void load(Device *device, Error *why)
{
    (void)device;
    if (fault_strikes("load network"))
        error_set(why, STATUS_FAILED, "the network's library is missing");
}

static void make_id(Device *device, NetworkId *id, Error *why)
{
    (void)device, (void)why;
    static char openings;
    id->bytes[0] = ++openings;
}

static void open_network(Device *device, const NetworkId *id, int rank, int ranks, Error *why)
{
    (void)device, (void)ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &link.first_rank);
    link.first_rank -= rank;
    link.tag = TAG_ALARM + id->bytes[0];
    if (fault_strikes("open network"))
        error_set(why, STATUS_FAILED, "the network does not open");
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker,clang-analyzer-unix.Malloc): a trade that is dropped stays open. */
static void trade(Device *device, NetworkBuffer sent, NetworkBuffer received, Error *why)
{
    (void)device;
    if (fault_strikes("trade")) {
        error_set(why, STATUS_FAILED, "the network failed");
        return;
    }
    link.sent = malloc(sent.bytes + 1);
    link.received = malloc(received.bytes + 1);
    link.target = received;
    if (!link.sent || !link.received)
        abort();
    if (sent.bytes > 0)
        memcpy(link.sent, sent.data, sent.bytes);
    MPI_Issend(link.sent, (int)sent.bytes, MPI_BYTE, sent.bytes ? link.first_rank + sent.rank : MPI_PROC_NULL, link.tag,
               MPI_COMM_WORLD, &link.requests[0]);
    MPI_Irecv(link.received, (int)received.bytes, MPI_BYTE,
              received.bytes ? link.first_rank + received.rank : MPI_PROC_NULL, link.tag, MPI_COMM_WORLD,
              &link.requests[1]);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker,clang-analyzer-unix.Malloc) */

static bool is_ready(Device *device, Error *why)
{
    (void)device;
    int done = !link.sent;
    if (link.sent)
        MPI_Testall(2, link.requests, &done, MPI_STATUSES_IGNORE);
    if (done && link.sent) {
        if (link.target.bytes > 0)
            memcpy(link.target.data, link.received, link.target.bytes);
        free(link.sent);
        free(link.received);
        link.sent = NULL;
    }
    return done && error_ok(why);
}

static void close_network(Device *device)
{
    (void)device;
    link.sent = NULL;
}

void imitate_links(Backend *backend, const char *links)
{
    static const Network NETWORK = {.load = load,
                                    .make_id = make_id,
                                    .open = open_network,
                                    .trade = trade,
                                    .is_ready = is_ready,
                                    .close = close_network};
    plain = *backend;
    backend->immediate = false;
    if (strstr(links, "nccl"))
        backend->network = &NETWORK;
    if (strstr(links, "peer")) {
        backend->allocate = allocate;
        backend->release = release;
        backend->export_memory = export_memory;
        backend->import_memory = import_memory;
        backend->close_import = close_import;
    }
}
