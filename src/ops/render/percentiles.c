#include "ops/render/percentiles.h"

static int64_t search_bytes(const Percentiles *search)
{
    return search->frames * (int64_t)sizeof(Search);
}

int percentiles_passes(const Task *task)
{
    return (int)divide_up(order_bits(task->inputs[0]->info.type), DIGIT_BITS);
}

bool percentiles_want_whole_frames(const Task *task)
{
    const ArrayInfo *info = &task->inputs[0]->info;
    return task->ranks > 1 &&
           info->rows * info->columns * array_pixel_bytes(info) < task->ranks * (int64_t)sizeof(Search);
}

static void add_up_counts(const Percentiles *search, const Team *team)
{
    /* One sum serves the whole array, if only one rank gives the prefixes. */
    for (int64_t i = 0; i < search->frames && team->rank > 0; i++)
        memset(search->host[i].prefixes, 0, sizeof search->host[i].prefixes);
    team_reduce(team, REDUCE_SUM, (int64_t *)search->host, search_bytes(search) / (int64_t)sizeof(int64_t));
}

void percentiles_begin(Percentiles *search, const Task *task)
{
    search->shift = 64 - DIGIT_BITS;
    DEVICE_CALL(task->context->device, fill, search->device, 0, search_bytes(search));
}

void percentiles_count(const Percentiles *search, const Task *task, const View *values, int64_t first_frame)
{
    Histogram histogram = {.values = *values,
                           .alpha = task->inputs[0]->info.alpha,
                           .shift = search->shift,
                           .searches = search->device + (values->rect.frame - first_frame)};
    DEVICE_CALL(task->context->device, histogram, &histogram);
}

/* Each percentile lies between two neighbours in the sorted values. */
static void choose_places(const Percentiles *search, const Search *frame, int64_t *places)
{
    int64_t count = 0;
    for (int digit = 0; digit < DIGITS; digit++)
        count += frame->counts[0][digit];
    for (int i = 0; i < SOUGHT; i++)
        places[i] = least((int64_t)(search->shares[i / 2] * (double)(count - 1)) + i % 2, count - 1);
    places[SOUGHT] = count;
}

static void find_digits(Search *frame, int64_t *places)
{
    /* From the last, since each looks at the prefixes before it. */
    for (int i = SOUGHT - 1; i >= 0; i--) {
        int counted = 0, digit = 0;
        while (frame->prefixes[counted] != frame->prefixes[i])
            counted++;
        for (; digit < DIGITS - 1 && places[i] >= frame->counts[counted][digit]; digit++)
            places[i] -= frame->counts[counted][digit];
        frame->prefixes[i] = frame->prefixes[i] << DIGIT_BITS | (uint64_t)digit;
    }
    memset(frame->counts, 0, sizeof frame->counts);
}

bool percentiles_advance(Percentiles *search, const Task *task)
{
    Context *context = task->context;
    task_download(task, search->host, search->device, search_bytes(search));
    if (!team_agree(context->team, context->error))
        return false;
    if (!search->whole_frames)
        add_up_counts(search, context->team);
    for (int64_t i = 0; i < search->frames; i++) {
        if (search->shift == 64 - DIGIT_BITS)
            choose_places(search, &search->host[i], search->places[i]);
        find_digits(&search->host[i], search->places[i]);
    }
    if (64 - search->shift >= order_bits(task->inputs[0]->info.type))
        return false;
    search->shift -= DIGIT_BITS;
    task_upload(task, search->device, search->host, search_bytes(search));
    return true;
}

/* The digits that were not searched are zeros of the value, and so ones of a negative value's key. */
static double found_value(const Percentiles *search, int64_t frame, int sought)
{
    uint64_t key = search->host[frame].prefixes[sought] << search->shift;
    return order_value(key >> 63 ? key : key | ((UINT64_C(1) << search->shift) - 1));
}

Range percentiles_range(const Percentiles *search, int64_t frame)
{
    int64_t count = search->places[frame][SOUGHT];
    double ends[2] = {0, 0};
    for (int i = 0; i < 2 && count > 0; i++) {
        double place = search->shares[i] * (double)(count - 1), between = place - floor(place);
        double below = found_value(search, frame, 2 * i), above = found_value(search, frame, 2 * i + 1);
        ends[i] = below == above ? below : (1 - between) * below + between * above;
    }
    return (Range){ends[0], ends[1]};
}
