#include "comm/desk.h"

#include <mpi.h>

enum { TAG_NOTE = 1, TAG_ANSWER, TAG_BELL };

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the request is kept as a handle, and ends in desk_hear. */
void desk_open(Desk *desk, const Team *team)
{
    *desk = (Desk){team, PTHREAD_MUTEX_INITIALIZER};
    if (team->rank == 0)
        return;
    MPI_Request request;
    MPI_Irecv(&desk->word, 1, MPI_INT, 0, TAG_BELL, MPI_Comm_f2c(team->handle), &request);
    desk->listening = MPI_Request_c2f(request);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int64_t desk_ask(Desk *desk, const void *note, int bytes)
{
    int64_t answer = 0;
    pthread_mutex_lock(&desk->mutex);
    MPI_Sendrecv(note, bytes, MPI_BYTE, 0, TAG_NOTE, &answer, 1, MPI_INT64_T, 0, TAG_ANSWER,
                 MPI_Comm_f2c(desk->team->handle), MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&desk->mutex);
    return answer;
}

bool desk_hear(Desk *desk, int *word)
{
    if (pthread_mutex_trylock(&desk->mutex) != 0)
        return false;
    int rung = desk->rung;
    if (!rung) {
        MPI_Request request = MPI_Request_f2c(desk->listening);
        MPI_Test(&request, &rung, MPI_STATUS_IGNORE);
    }
    desk->rung = rung;
    if (rung)
        *word = desk->word;
    pthread_mutex_unlock(&desk->mutex);
    return rung;
}

int desk_take(Desk *desk, void *note, int bytes)
{
    int waiting = 0;
    MPI_Status status;
    if (desk->team->size == 1)
        return NO_RANK;
    pthread_mutex_lock(&desk->mutex);
    MPI_Comm comm = MPI_Comm_f2c(desk->team->handle);
    /* The first look may only set the library moving. */
    for (int look = 0; look < 2 && !waiting; look++)
        MPI_Iprobe(MPI_ANY_SOURCE, TAG_NOTE, comm, &waiting, &status);
    if (waiting)
        MPI_Recv(note, bytes, MPI_BYTE, status.MPI_SOURCE, TAG_NOTE, comm, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&desk->mutex);
    return waiting ? status.MPI_SOURCE : NO_RANK;
}

void desk_answer(Desk *desk, int rank, int64_t answer)
{
    pthread_mutex_lock(&desk->mutex);
    MPI_Send(&answer, 1, MPI_INT64_T, rank, TAG_ANSWER, MPI_Comm_f2c(desk->team->handle));
    pthread_mutex_unlock(&desk->mutex);
}

void desk_ring(Desk *desk, int word)
{
    pthread_mutex_lock(&desk->mutex);
    for (int rank = 1; rank < desk->team->size && !desk->rung; rank++)
        MPI_Send(&word, 1, MPI_INT, rank, TAG_BELL, MPI_Comm_f2c(desk->team->handle));
    desk->rung = true;
    pthread_mutex_unlock(&desk->mutex);
}
