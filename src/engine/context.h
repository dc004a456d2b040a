/* What one rank has for running a job. */
#ifndef ENGINE_CONTEXT_H
#define ENGINE_CONTEXT_H

#include "comm/transport/exchange.h"
#include "core/log.h"
#include "engine/pool.h"
#include "engine/ring.h"

typedef enum Phase {
    PHASE_READ,
    PHASE_EXCHANGE,
    PHASE_COMPUTE,
    PHASE_WRITE,
    PHASE_COMPILE,
    PHASE_TOTAL,
    PHASE_COUNT
} Phase;

/* What some work has taken on one rank. All fields are doubles, so that ranks can combine it as an array of them. */
typedef struct Spent {
    double seconds[PHASE_COUNT];
    double received_bytes; /* of arrays, from other ranks */
} Spent;

enum { SPENT_NUMBERS = sizeof(Spent) / sizeof(double) };

static inline void spent_add(Spent *total, const Spent *part, double share)
{
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        total->seconds[phase] += share * part->seconds[phase];
    total->received_bytes += share * part->received_bytes;
}

/* Which formulas are compiled. */
typedef enum Compiling { COMPILE_NEVER, COMPILE_LARGE, COMPILE_ALL } Compiling;

typedef struct Context {
    const Team *team;
    const Log *log;
    Error *error;
    Device *device;

    int most_threads;          /* of any rank */
    int multiprocessors;       /* the fewest of any rank */
    Capabilities capabilities; /* that every rank's device has */
    bool verify;
    Compiling compiling;
    bool one_node;        /* holds all the ranks */
    double pause_seconds; /* how long work may go on in a state that cannot be saved; 0 without checkpoints */
    const char *scratch_folder;
    bool scratch_is_named; /* by the job, so no other folder may serve */

    Pool pool;
    Ring ring;
    Exchange exchange;
    Rect *wants;        /* room for MAX_INPUTS a rank */
    struct Tile *tiles; /* of each rank: the last that the sweep in progress has fetched */
    Spent spent;        /* by the task in progress */
    bool in_long_timer; /* of a loop, which takes the place of those of its tasks */
} Context;

static inline void context_charge(Context *context, Phase phase, double since)
{
    if (phase != PHASE_COMPUTE || !context->in_long_timer)
        context->spent.seconds[phase] += clock_now() - since;
}

static inline void context_start_timer(const Context *context)
{
    if (!context->in_long_timer)
        DEVICE_CALL(context->device, timer_start);
}

static inline void context_stop_timer(const Context *context)
{
    if (!context->in_long_timer)
        DEVICE_CALL(context->device, timer_stop);
}

/* Waits for the compute queue, and charges its time. */
static inline void context_take_timers(Context *context)
{
    double seconds = 0;
    DEVICE_CALL(context->device, timer_take, &seconds);
    context->spent.seconds[PHASE_COMPUTE] += seconds;
}

#endif
