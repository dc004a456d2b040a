#include "ops/filter/blocks.h"

enum { MOST_BLOCK_CELLS = 1 << 28, BATCH_CELLS = 1 << 22, LEAST_BATCHES = 4 };

/* For blocks of one, two and three dimensions: how long one may be in any case, and how many windows long. */
static const int FREE_LENGTHS[] = {0, 4096, 256, 64}, WINDOWS_IN_BLOCK[] = {0, 8, 6, 4};

/* Lengths of 4, 5, 6 or 7 times a power of two are quick. This is the one with the fewest cells over the whole axis. */
static int choose_length(int side, int64_t length, int dimensions)
{
    if (side == 1 && length <= 1)
        return 1;
    int64_t longest = greatest(FREE_LENGTHS[dimensions], (int64_t)WINDOWS_IN_BLOCK[dimensions] * side),
            fewest = INT64_MAX;
    int best = 0;
    for (int unit = 2; 4 * unit <= longest; unit *= 2)
        for (int candidate = 4 * unit; candidate < 8 * unit && candidate <= longest; candidate += unit) {
            int64_t step = candidate - side + 1;
            /* Many short blocks save a few cells, and cost more in all else. */
            if (step < least(length, longest / 4) || step < 1 || divide_up(length, step) * candidate >= fewest)
                continue;
            fewest = divide_up(length, step) * candidate;
            best = candidate;
        }
    return best;
}

bool blocks_choose(const StepBuilder *builder, FilterStep *step)
{
    const Filter *filter = &step->filter;
    const ArrayInfo *info = builder->operands[0].info;
    FourierShape *shape = &step->fourier;
    const int64_t lengths[] = {filter->z.side > 1 ? filter->depth : 1, greatest(info->rows, 1),
                               greatest(info->columns, 1)};
    int dimensions = 0;
    for (int d = 0; d < DIRECTIONS; d++)
        dimensions += lengths[d] > 1 || filter->along[d].side > 1;
    int64_t cells = 1, count = info->channels * (filter->z.side > 1 ? 1 : info->frames);
    for (int d = 0; d < DIRECTIONS; d++) {
        shape->lengths[d] =
            dimensions == 0 && d == ALONG_COLUMNS ? 8 : choose_length(filter->along[d].side, lengths[d], dimensions);
        cells *= shape->lengths[d];
        count *= divide_up(lengths[d], fourier_step(shape, filter, d));
    }
    if (cells > MOST_BLOCK_CELLS)
        return section_refuse(builder->section, "method",
                              "method = fft in [%s] would transform %d x %d x %d cells at once, and the limit is 2^28",
                              builder->section->name, shape->lengths[0], shape->lengths[1], shape->lengths[2]);
    /* A last batch that is not full takes as long as the others. */
    int64_t batches = divide_up(count, clamp(BATCH_CELLS / greatest(cells, 1), 1, greatest(count / LEAST_BATCHES, 1)));
    shape->batch = (int)greatest(divide_up(count, greatest(batches, 1)), 1);
    return true;
}
