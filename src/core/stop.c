#include "core/stop.h"

#include <stdatomic.h>

static atomic_int wanted;

Stop stop_wanted(void)
{
    return (Stop)wanted;
}

void stop_ask(Stop stop)
{
    for (int before = wanted; before < (int)stop && !atomic_compare_exchange_weak(&wanted, &before, (int)stop);)
        continue;
}

void stop_decline(void)
{
    atomic_compare_exchange_strong(&wanted, &(int){STOP_SAVE}, STOP_NONE);
}

void stop_fail(Stop stop, Error *error)
{
    if (stop_is_at_once(stop))
        error_set(error, STATUS_FAILED, "stopped by %s", stop == STOP_TERMINATE ? "SIGTERM" : "SIGINT");
}
