/* An MPI that grants less than it is asked for, and counts what it is given. These stand before the library's own. */
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_t main_thread;
static atomic_llong sent, messages, reductions;

static void count_call(int count, MPI_Datatype type)
{
    int size = 0;
    if (getenv("FAULT_THREADS") && !pthread_equal(pthread_self(), main_thread))
        abort();
    PMPI_Type_size(type, &size);
    sent += (long long)count * size;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    const char *level = getenv("FAULT_THREADS");
    main_thread = pthread_self();
    if (getenv("FAULT_FABRIC"))
        fprintf(stderr, "MPI starts with%s a pml\n", getenv("OMPI_MCA_pml") ? "" : "out");
    return PMPI_Init_thread(argc, argv, level ? (int)strtol(level, NULL, 10) : required, provided);
}

int MPI_Finalize(void)
{
    if (getenv("FAULT_TRAFFIC"))
        fprintf(stderr, "sent %lld bytes, with %lld messages of transports and %lld reductions\n", sent, messages,
                reductions);
    return PMPI_Finalize();
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    count_call(count, type);
    reductions++;
    return PMPI_Allreduce(from, to, count, type, op, comm);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    count_call(count, type);
    return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    count_call(count, type);
    return PMPI_Send(data, count, type, to, tag, comm);
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request)
{
    count_call(count, type);
    messages++;
    return PMPI_Isend(data, count, type, to, tag, comm, request);
}

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in, int in_count,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    count_call(out_count, out_type);
    return PMPI_Sendrecv(out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, status);
}
