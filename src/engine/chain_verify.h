/* `verify` for a chain: each rank works out a few of its rows again on the host, the first and last among them. */
#ifndef ENGINE_CHAIN_VERIFY_H
#define ENGINE_CHAIN_VERIFY_H

#include "engine/chain.h"

/* Makes room in the task of a chain that has its tiles. */
void chain_reserve_verify(const Chain *chain);
/* Checks the part of the result that the tiles cover, once they have run. Collective. */
void chain_verify(const Chain *chain);

#endif
