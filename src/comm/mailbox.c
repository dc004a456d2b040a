#include "comm/mailbox.h"

#include <mpi.h>

enum { TAG_NOTE = 1, TAG_ANSWER, TAG_ANNOUNCEMENT };

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the request is kept as a handle, and ends in mailbox_hear. */
void mailbox_open(Mailbox *mailbox, const Team *team)
{
    *mailbox = (Mailbox){team, PTHREAD_MUTEX_INITIALIZER};
    if (team->rank == 0)
        return;
    MPI_Request request;
    MPI_Irecv(&mailbox->word, 1, MPI_INT, 0, TAG_ANNOUNCEMENT, MPI_Comm_f2c(team->handle), &request);
    mailbox->listening = MPI_Request_c2f(request);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

int64_t mailbox_ask(Mailbox *mailbox, const void *note, int bytes)
{
    int64_t answer = 0;
    pthread_mutex_lock(&mailbox->mutex);
    MPI_Sendrecv(note, bytes, MPI_BYTE, 0, TAG_NOTE, &answer, 1, MPI_INT64_T, 0, TAG_ANSWER,
                 MPI_Comm_f2c(mailbox->team->handle), MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&mailbox->mutex);
    return answer;
}

bool mailbox_hear(Mailbox *mailbox, int *word)
{
    if (pthread_mutex_trylock(&mailbox->mutex) != 0)
        return false;
    int announced = mailbox->announced;
    if (!announced) {
        MPI_Request request = MPI_Request_f2c(mailbox->listening);
        MPI_Test(&request, &announced, MPI_STATUS_IGNORE);
    }
    mailbox->announced = announced;
    if (announced)
        *word = mailbox->word;
    pthread_mutex_unlock(&mailbox->mutex);
    return announced;
}

int mailbox_take(Mailbox *mailbox, void *note, int bytes)
{
    int waiting = 0;
    MPI_Status status;
    if (mailbox->team->size == 1)
        return NO_RANK;
    pthread_mutex_lock(&mailbox->mutex);
    MPI_Comm comm = MPI_Comm_f2c(mailbox->team->handle);
    /* The first look may only set the library moving. */
    for (int look = 0; look < 2 && !waiting; look++)
        MPI_Iprobe(MPI_ANY_SOURCE, TAG_NOTE, comm, &waiting, &status);
    if (waiting)
        MPI_Recv(note, bytes, MPI_BYTE, status.MPI_SOURCE, TAG_NOTE, comm, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&mailbox->mutex);
    return waiting ? status.MPI_SOURCE : NO_RANK;
}

void mailbox_answer(Mailbox *mailbox, int rank, int64_t answer)
{
    pthread_mutex_lock(&mailbox->mutex);
    MPI_Send(&answer, 1, MPI_INT64_T, rank, TAG_ANSWER, MPI_Comm_f2c(mailbox->team->handle));
    pthread_mutex_unlock(&mailbox->mutex);
}

void mailbox_announce(Mailbox *mailbox, int word)
{
    pthread_mutex_lock(&mailbox->mutex);
    for (int rank = 1; rank < mailbox->team->size && !mailbox->announced; rank++)
        MPI_Send(&word, 1, MPI_INT, rank, TAG_ANNOUNCEMENT, MPI_Comm_f2c(mailbox->team->handle));
    mailbox->announced = true;
    pthread_mutex_unlock(&mailbox->mutex);
}
