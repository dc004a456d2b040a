/*
 * Rank 0 as a desk that the other ranks ask at any time, and a bell that it rings once for all of them. Only plain
 * messages are used, since one-sided ones are missing from many installations. Threads may call these at once.
 */
#ifndef COMM_DESK_H
#define COMM_DESK_H

#include "comm/team.h"

#include <pthread.h>

typedef struct Desk {
    const Team *team;
    pthread_mutex_t mutex;
    int listening; /* the receive for the bell, as a Fortran handle */
    int word;
    bool rung;
} Desk;

/* The desk must not move afterwards. Every rank must hear the bell before MPI ends. */
void desk_open(Desk *desk, const Team *team);

/* On the other ranks. Asking waits for the answer. Hearing does not wait, and gives the bell's word. */
int64_t desk_ask(Desk *desk, const void *note, int bytes);
bool desk_hear(Desk *desk, int *word);

/* On rank 0. Taking does not wait, and returns the rank that is to be answered, or NO_RANK. */
int desk_take(Desk *desk, void *note, int bytes);
void desk_answer(Desk *desk, int rank, int64_t answer);
/* Only the first time counts. */
void desk_ring(Desk *desk, int word);

#endif
