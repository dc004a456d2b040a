#include "engine/differ.h"

void differ_clear(const Task *task, void *slots)
{
    DEVICE_CALL(task->context->device, fill, slots, 0, DIFFER_BYTES);
}

Difference differ_collect(const Task *task, const void *slots)
{
    const Team *team = task->context->team;
    Difference parts[DIFFERENCE_SLOTS] = {0}, worst = {0};
    task_download(task, parts, slots, DIFFER_BYTES);
    for (int i = 0; i < DIFFERENCE_SLOTS; i++)
        difference_merge(&worst, &parts[i]);

    /* Positive doubles order as their bits do. */
    int64_t count = team_reduce_one(team, REDUCE_SUM, worst.count), excess = (int64_t)double_bits(worst.excess);
    bool rival = team_reduce_one(team, REDUCE_MAX, excess) == excess;
    rival = team_reduce_one(team, REDUCE_MIN, rival ? worst.index : INT64_MAX) == worst.index && rival;
    team_broadcast(team, (int)team_reduce_one(team, REDUCE_MAX, rival ? team->rank : 0), &worst, sizeof worst);
    worst.count = count;
    return worst;
}
