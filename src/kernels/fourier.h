/*
 * A stencil by Fourier transform, in overlapping blocks. The back ends bring the transforms; this has the blocks, and
 * what is done to each cell before and after. A value that would spoil its whole block goes in as zero. The windows
 * that hold one find it by its distance from them, and add its term themselves.
 */
#ifndef KERNELS_FOURIER_H
#define KERNELS_FOURIER_H

#include "kernels/filter_point.h"

/* What the bits may depend on follows from the array and the window alone: the lengths, and a GPU's batch. */
typedef struct FourierShape {
    int lengths[DIRECTIONS]; /* of a block with its halo */
    int batch;               /* how many blocks are transformed at once */
} FourierShape;

typedef struct FourierWork {
    Filter filter; /* its input holds all of each block that the output touches, and its runs are the taps */
    FourierShape shape;
    int64_t first_column, width; /* where the input starts in the whole array, and that array's columns */
    double scale;                /* 1 over the cells of a block */
    int64_t left, right;         /* the columns to be made, counted in the input */
} FourierWork;

typedef struct FourierBlock {
    int64_t first[DIRECTIONS]; /* the first cell that it makes, numbered as the filter's input is */
    int made[DIRECTIONS];
    int channel;
} FourierBlock;

/* How many rows lie between a cell and the next NaN, or the next value of any kind that spoils, at or below it. */
typedef struct Distances {
    uint16_t to_nan, to_huge;
} Distances;

/* Parts of the filter's scratch, in bytes from its start. */
typedef struct FourierMemory {
    int64_t spectrum_bytes; /* for one block; its cells or their Distances fit as well */
    int64_t weights, values, spectra, library, flags, bytes;
} FourierMemory;

SHARED int fourier_cells(const FourierShape *shape)
{
    return shape->lengths[0] * shape->lengths[1] * shape->lengths[2];
}

/* The lengths other than 1. Returns how many there are. */
SHARED int fourier_dimensions(const FourierShape *shape, int lengths[DIRECTIONS])
{
    int count = 0;
    for (int d = 0; d < DIRECTIONS; d++)
        if (shape->lengths[d] > 1)
            lengths[count++] = shape->lengths[d];
    return count;
}

/* The complex numbers in the spectrum of a real block. */
SHARED int fourier_frequencies(const FourierShape *shape)
{
    int last = shape->lengths[shape->lengths[2] > 1 ? 2 : shape->lengths[1] > 1];
    return fourier_cells(shape) / last * (last / 2 + 1);
}

SHARED FourierMemory fourier_memory(const FourierShape *shape, Type type)
{
    FourierMemory memory = {round_up(2 * type_size(type) * fourier_frequencies(shape), 256)};
    int64_t batch_bytes = shape->batch * memory.spectrum_bytes;
    memory.values = memory.weights + memory.spectrum_bytes;
    memory.spectra = memory.values + batch_bytes;
    memory.library = memory.spectra + batch_bytes;
    memory.flags = memory.library + batch_bytes;
    memory.bytes = memory.flags + round_up(shape->batch * (int64_t)sizeof(int), 256);
    return memory;
}

/* How many cells a block makes along an axis. */
SHARED int fourier_step(const FourierShape *shape, const Filter *filter, int direction)
{
    return shape->lengths[direction] - filter->along[direction].side + 1;
}

/* The blocks that the output touches along an axis: how many, from `*first` on. */
SHARED int64_t fourier_span(const FourierWork *work, int direction, int64_t *first)
{
    const Rect *rect = &work->filter.output.rect;
    const int64_t starts[] = {rect->frame, rect->row, work->first_column + work->left};
    const int64_t counts[] = {rect->frames, rect->rows, work->right - work->left};
    int step = fourier_step(&work->shape, &work->filter, direction);
    *first = starts[direction] / step;
    return divide_up(starts[direction] + counts[direction], step) - *first;
}

SHARED int64_t fourier_block_count(const FourierWork *work)
{
    int64_t count = work->filter.output.channels, first = 0;
    for (int d = 0; d < DIRECTIONS; d++)
        count *= fourier_span(work, d, &first);
    return count;
}

SHARED FourierBlock fourier_block(const FourierWork *work, int64_t index)
{
    const int64_t lengths[] = {work->filter.depth, work->filter.height, work->width};
    FourierBlock block = {{0}, {0}, (int)(index % work->filter.output.channels)};
    index /= work->filter.output.channels;
    for (int d = DIRECTIONS - 1; d >= 0; d--) {
        int64_t first = 0, count = fourier_span(work, d, &first), step = fourier_step(&work->shape, &work->filter, d);
        block.first[d] = (first + index % count) * step;
        block.made[d] = (int)least(step, lengths[d] - block.first[d]);
        index /= count;
    }
    block.first[ALONG_COLUMNS] -= work->first_column;
    return block;
}

/* Whether it is not finite, or so large that it would swamp the rest or overflow. */
SHARED bool fourier_spoils(Type type, double value)
{
    return !(fabs(value) <= (type == TYPE_FLOAT32 ? 0x1p64 : 0x1p900));
}

/* The input at a place in the block. */
SHARED double fourier_input(const Filter *filter, const FourierBlock *block, int z, int y, int x)
{
    if (z >= block->made[0] + filter->z.side - 1 || y >= block->made[1] + filter->y.side - 1 ||
        x >= block->made[2] + filter->x.side - 1)
        return 0;
    Plane plane = plane_of(filter, block->first[0] - filter->z.before + z, block->channel);
    return plane_at(plane, block->first[1] - filter->y.before + y, block->first[2] - filter->x.before + x);
}

SHARED double fourier_weight(const FourierWork *work, int z, int y, int x)
{
    const Filter *filter = &work->filter;
    if (z >= filter->z.side || y >= filter->y.side || x >= filter->x.side)
        return 0;
    return element_load(filter->all_weights, filter->input.type, (z * filter->y.side + y) * filter->x.side + x);
}

/* Fills in one column of a block's distances. */
SHARED void fourier_measure_column(const FourierWork *work, const FourierBlock *block, int z, int x, Distances *all)
{
    const int *lengths = work->shape.lengths;
    Distances below = {UINT16_MAX, UINT16_MAX};
    for (int y = lengths[1] - 1; y >= 0; y--) {
        double value = fourier_input(&work->filter, block, z, y, x);
        below.to_nan = isnan(value) ? 0 : (uint16_t)least(below.to_nan + 1, UINT16_MAX);
        below.to_huge =
            fourier_spoils(work->filter.input.type, value) ? 0 : (uint16_t)least(below.to_huge + 1, UINT16_MAX);
        all[(z * lengths[1] + y) * lengths[2] + x] = below;
    }
}

/* The terms that were left out of the sum at a place in the block. */
SHARED double fourier_missing(const FourierWork *work, const FourierBlock *block, int z, int y, int x,
                              const Distances *distances)
{
    const int *lengths = work->shape.lengths;
    double sum = 0;
    for (int n = 0; n < work->filter.run_count && !isnan(sum); n++) {
        CellRun run = work->filter.runs[n];
        int column = (z + run.frame) * lengths[1] * lengths[2] + x + run.column, end = run.row + run.rows;
        for (int row = run.row; row < end; row++) {
            Distances found = distances[column + (y + row) * lengths[2]];
            if (row + found.to_nan < end)
                return NAN;
            row += found.to_huge;
            if (row < end)
                sum += fourier_weight(work, run.frame, row, run.column) *
                       fourier_input(&work->filter, block, z + run.frame, y + row, x + run.column);
        }
    }
    return sum;
}

/* Stores the sum at a place in the block, if that is wanted. `distances` is NULL if nothing was left out of it. */
SHARED void fourier_output(const FourierWork *work, const FourierBlock *block, int z, int y, int x, double sum,
                           const Distances *distances)
{
    const Filter *filter = &work->filter;
    const View *output = &filter->output;
    int64_t frame = block->first[0] + z - output->rect.frame, row = block->first[1] + y - output->rect.row,
            column = block->first[2] + x, i = column * output->channels + block->channel;
    if (z >= block->made[0] || y >= block->made[1] || x >= block->made[2] || frame < 0 ||
        frame >= output->rect.frames || row < 0 || row >= output->rect.rows || column < work->left ||
        column >= work->right)
        return;
    sum *= work->scale;
    if (distances)
        sum += fourier_missing(work, block, z, y, x, distances);
    if (filter->source.data)
        sum += element_load(filter_source_row(filter, frame, block->first[1] + y), output->type, i);
    element_store(view_row(output, frame, row), output->type, i, sum);
}

#endif
