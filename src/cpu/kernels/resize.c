/* The sums down the columns are made in vectors, a stretch of the input at a time, and the result's pixels share them.
 */
#include "cpu/kernels/common.h"

enum { BLOCK_ROWS = 8, BLOCK_COLUMNS = 256 };

/* Pixels of the result that are side by side. */
typedef struct Strip {
    int64_t column, count;
    Footprint footprints[BLOCK_COLUMNS];
} Strip;

INLINE void add_as(Type type, double *restrict parts, const char *restrict line, double weight, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        parts[i] += weight * element_load(line, type, i);
}

static void add_line(Type type, double *parts, const char *line, double weight, int64_t count)
{
#define CASE(constant)                                                                                                 \
    case constant:                                                                                                     \
        add_as(constant, parts, line, weight, count);                                                                  \
        break;
    switch (type) {
        CASE(TYPE_UINT8)
        CASE(TYPE_UINT16)
        CASE(TYPE_INT16)
        CASE(TYPE_INT32)
        CASE(TYPE_FLOAT32)
        CASE(TYPE_FLOAT64)
    }
#undef CASE
}

INLINE void sum_down(const Resizing *work, int channels, int64_t frame, const Footprint *down, int64_t first,
                     int64_t end, double *parts)
{
    const View *input = &work->input;
    int64_t count = (end - first) * channels,
            skipped = (first - input->rect.column) * channels * type_size(input->type);
    for (int64_t i = 0; i < count; i++)
        parts[i] = -0.0;
    for (int64_t y = down->first; y < down->end; y++) {
        const char *line = view_row(input, frame, y - input->rect.row) + skipped;
        if (!work->weighs) {
            add_line(input->type, parts, line, footprint_weight(down, y), count);
            continue;
        }
        double weighed[STRETCH];
        KERNEL(load_lanes)(weighed, LANE_DOUBLE, line, input->type, count);
        for (int64_t i = 0; i < count; i += channels)
            for (int c = 0; c < channels - 1; c++)
                weighed[i + c] *= weighed[i + channels - 1];
        add_as(TYPE_FLOAT64, parts, (const char *)weighed, footprint_weight(down, y), count);
    }
}

/* `parts` has the sums of the columns [first, end). */
INLINE void sum_across(int channels, const Footprint *across, const double *parts, int64_t first, int64_t end,
                       double *sums)
{
    double own[MOST_RESIZED_CHANNELS];
    for (int c = 0; c < channels; c++)
        own[c] = sums[c];
    for (int64_t x = greatest(across->first, first), stop = least(across->end, end); x < stop; x++) {
        double weight = footprint_weight(across, x);
        for (int c = 0; c < channels; c++)
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): sum_down has set them. */
            own[c] += weight * parts[(x - first) * channels + c];
    }
    for (int c = 0; c < channels; c++)
        sums[c] = own[c];
}

INLINE void resize_row(const Resizing *work, int channels, const Strip *strip, int64_t frame, int64_t row)
{
    const View *output = &work->output;
    Footprint down = ratio_footprint(&work->rows, output->rect.row + row);
    double parts[STRETCH], sums[BLOCK_COLUMNS * MOST_RESIZED_CHANNELS];
    int64_t count = strip->count * channels, last_end = strip->footprints[strip->count - 1].end;
    for (int64_t i = 0; i < count; i++)
        sums[i] = -0.0;
    for (int64_t first = strip->footprints[0].first; first < last_end; first += STRETCH / channels) {
        int64_t end = least(first + STRETCH / channels, last_end);
        sum_down(work, channels, frame, &down, first, end, parts);
        for (int64_t x = 0; x < strip->count; x++)
            sum_across(channels, &strip->footprints[x], parts, first, end, sums + x * channels);
    }
    if (work->unweighs) {
        for (int64_t i = 0; i < count; i += channels)
            for (int c = 0; c < channels; c++)
                sums[i + c] = resizing_finish(work, sums + i, c, channels);
    } else {
        for (int64_t i = 0; i < count; i++)
            sums[i] /= work->divisor;
    }
    char *to = view_row(output, frame, row) + strip->column * channels * type_size(output->type);
    KERNEL(store_lanes)(to, output->type, sums, LANE_DOUBLE, count);
}

static void resize_block(const Resizing *work, int64_t top, int64_t bottom, int64_t left, int64_t right)
{
    const Rect *rect = &work->output.rect;
    Strip strip;
    strip.column = left;
    strip.count = right - left;
    for (int64_t x = left; x < right; x++)
        strip.footprints[x - left] = ratio_footprint(&work->columns, rect->column + x);
    for (int64_t line = top; line < bottom; line++) {
        int64_t frame = line / rect->rows, row = line % rect->rows;
        if (work->output.channels == 1)
            resize_row(work, 1, &strip, frame, row);
        else if (work->output.channels == 2)
            resize_row(work, 2, &strip, frame, row);
        else if (work->output.channels == 3)
            resize_row(work, 3, &strip, frame, row);
        else
            resize_row(work, 4, &strip, frame, row);
    }
}

static const View *larger_view(const Resizing *work)
{
    return rect_pixels(work->input.rect) > rect_pixels(work->output.rect) ? &work->input : &work->output;
}

void KERNEL(resize)(Device *device, const Resizing *work)
{
    Rect rect = work->output.rect;
    int64_t lines = rect.frames * rect.rows, spacing = divide_up(work->columns.from, work->columns.to);
    int64_t width = clamp((STRETCH / work->output.channels - 2) / spacing, 1, BLOCK_COLUMNS);
#pragma omp parallel for collapse(2) num_threads(threads_for(device, larger_view(work)))
    for (int64_t top = 0; top < lines; top += BLOCK_ROWS)
        for (int64_t left = 0; left < rect.columns; left += width)
            resize_block(work, top, least(top + BLOCK_ROWS, lines), left, least(left + width, rect.columns));
}
