/*
 * Rank 0's mailbox, to which the other ranks send questions at any time, and one announcement that it makes to all.
 * Only plain messages are used, since one-sided ones are missing from many installations. Threads may call these at
 * once.
 */
#ifndef COMM_MAILBOX_H
#define COMM_MAILBOX_H

#include "comm/team.h"

#include <pthread.h>

typedef struct Mailbox {
    const Team *team;
    pthread_mutex_t mutex;
    int listening; /* the receive for the announcement, as a Fortran handle */
    int word;
    bool announced;
} Mailbox;

/* The mailbox must not move afterwards. Every rank must hear the announcement before MPI ends. */
void mailbox_open(Mailbox *mailbox, const Team *team);

/* On the other ranks. Asking waits for the answer. Hearing does not wait, and gives the announced word. */
int64_t mailbox_ask(Mailbox *mailbox, const void *note, int bytes);
bool mailbox_hear(Mailbox *mailbox, int *word);

/* On rank 0. Taking does not wait, and returns the rank that is to be answered, or NO_RANK. */
int mailbox_take(Mailbox *mailbox, void *note, int bytes);
void mailbox_answer(Mailbox *mailbox, int rank, int64_t answer);
/* Only the first time counts. */
void mailbox_announce(Mailbox *mailbox, int word);

#endif
