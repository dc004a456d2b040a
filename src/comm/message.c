#include "comm/message.h"

#include <mpi.h>

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it cannot follow a request that is kept as a handle. */
Message message_send(const Team *team, int to, Tag tag, const void *data, int bytes)
{
    MPI_Request request;
    MPI_Isend(data, bytes, MPI_BYTE, to, (int)tag, MPI_Comm_f2c(team->handle), &request);
    return (Message){.handle = MPI_Request_c2f(request), .under_way = true};
}

Message message_receive(const Team *team, int from, Tag tag, void *data, int bytes)
{
    MPI_Request request;
    MPI_Irecv(data, bytes, MPI_BYTE, from, (int)tag, MPI_Comm_f2c(team->handle), &request);
    return (Message){.handle = MPI_Request_c2f(request), .under_way = true};
}

bool message_is_done(Message *message)
{
    if (message->under_way) {
        MPI_Request request = MPI_Request_f2c(message->handle);
        int done = 0;
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        message->under_way = !done;
    }
    return !message->under_way;
}

void alarm_raise(const Team *team)
{
    for (int rank = 0; rank < team->size; rank++)
        if (rank != team->rank) {
            MPI_Request request;
            MPI_Isend(NULL, 0, MPI_BYTE, rank, TAG_ALARM, MPI_Comm_f2c(team->handle), &request);
            MPI_Request_free(&request);
        }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

bool alarm_is_heard(const Team *team)
{
    int heard = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_ALARM, MPI_Comm_f2c(team->handle), &heard, MPI_STATUS_IGNORE);
    return heard;
}

bool alarm_clear(const Team *team, bool raised_here)
{
    int64_t raised = team_reduce_one(team, REDUCE_SUM, raised_here);
    for (int64_t i = raised_here; i < raised; i++)
        MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, TAG_ALARM, MPI_Comm_f2c(team->handle), MPI_STATUS_IGNORE);
    return raised > 0;
}
