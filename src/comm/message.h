/* Messages between two ranks, for which neither waits. Those of one tag arrive in the order in which they were sent. */
#ifndef COMM_MESSAGE_H
#define COMM_MESSAGE_H

#include "comm/team.h"

/* Tag 0 is the team's own. */
typedef enum Tag { TAG_PIECE = 16, TAG_PIECE_TAKEN, TAG_OFFER, TAG_OFFER_TAKEN, TAG_ALARM } Tag;

/* A zeroed one is done. Until one is, its buffer must be left alone. */
typedef struct Message {
    int handle; /* the request, as a Fortran handle */
    bool under_way;
} Message;

Message message_send(const Team *team, int to, Tag tag, const void *data, int bytes);
Message message_receive(const Team *team, int from, Tag tag, void *data, int bytes);
bool message_is_done(Message *message);

/* A rank that cannot keep its part of an exchange tells all others, once, so that none waits for it. */
void alarm_raise(const Team *team);
bool alarm_is_heard(const Team *team);
/* Collective. Returns whether any rank had raised it. */
bool alarm_clear(const Team *team, bool raised_here);

#endif
