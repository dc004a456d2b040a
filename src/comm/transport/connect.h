/* Choosing the transport of each pair of ranks, and keeping their memory. All is collective unless it says otherwise.
 */
#ifndef COMM_TRANSPORT_CONNECT_H
#define COMM_TRANSPORT_CONNECT_H

#include "comm/transport/exchange.h"

/* Refuses a transport that is asked for and plainly cannot be had. `host` names this rank's node. */
bool exchange_set_up(Exchange *exchange, const Team *team, Device *device, const Log *log, TransportKind asked,
                     const char *host);

/* For the plan, and not collective. `traffic` is what a rank receives in the whole job. */
bool exchange_wants_nccl(const Exchange *exchange, int64_t traffic);
/* What the transports take of the host and of the device. The last is what NCCL takes for itself. */
int64_t exchange_host_bytes(PieceSizes sizes);
int64_t exchange_device_bytes(PieceSizes sizes);
int64_t exchange_library_bytes(PieceSizes sizes);

/*
 * Before a job. The first time that a transport is wanted, each pair that might use it trades a known pattern. A pair
 * that fails goes through the host, with a note, or refuses the job if that asks for the transport.
 */
bool exchange_open(Exchange *exchange, PieceSizes sizes);
/* After a job, however it ended, with no work queued. No memory is lent afterwards. */
void exchange_rest(Exchange *exchange);
/* After that. Not collective, and safe in any state. */
void exchange_close(Exchange *exchange);

/* Between tasks: ends all loans, if any rank has that `wanted`. */
void exchange_recall(Exchange *exchange, bool wanted);

/* Such as "peer", or "peer+nccl" where pairs differ. Collective in `all`, which may hold several teams. */
Label exchange_label(Exchange *exchange, const Team *all);

#endif
