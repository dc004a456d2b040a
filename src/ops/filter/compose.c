/*
 * From the outside in: a narrow tile passes for whole rows; alpha and NaN become weights; a separable window goes along
 * the frames first. Every back end and `verify` take the same course, so the bits are the same.
 */
#include "ops/filter/compose.h"

#include "ops/filter/constants.h"
#include "ops/filter/verify.h"

typedef struct Composer {
    const FilterStep *step;
    const TileWork *work;
    const ArrayInfo *whole;
    ComposeMode mode;
    const void *bells[DIRECTIONS + 1]; /* of a gaussian; the last is a single 1 */
    int64_t stride;                    /* the reference makes every so many pixels of its last pass */
    int64_t taken, most;               /* bytes of scratch */
} Composer;

/* Scratch for one kernel, which the next may use again. */
static char *borrow(Composer *composer, int64_t bytes)
{
    composer->most = greatest(composer->most, composer->taken + bytes);
    return composer->work->scratch && !composer->mode.only_counts ? composer->work->scratch + composer->taken : NULL;
}

static View take_view(Composer *composer, Type type, Rect rect)
{
    int64_t bytes = view_padded_bytes(type, composer->whole->channels, rect);
    View view = view_padded(borrow(composer, bytes), type, composer->whole->channels, rect);
    composer->taken += bytes;
    return view;
}

static void run_filter(Composer *composer, Filter filter, int64_t stride)
{
    Device *device = composer->work->device;
    ComposeMode mode = composer->mode;
    filter.scratch =
        borrow(composer, mode.is_reference ? reference_scratch(&filter) : device->backend->filter_scratch(&filter));
    if (mode.only_counts)
        return;
    if (mode.is_reference)
        reference_filter(&filter, stride, device->threads);
    else
        DEVICE_CALL(device, filter, &filter);
}

static void run_weighing(const Composer *composer, Weighing weighing)
{
    if (composer->mode.only_counts)
        return;
    if (composer->mode.is_reference)
        reference_weighing(&weighing, weighing.stage == WEIGHING_AFTER ? composer->stride : 1);
    else
        DEVICE_CALL(composer->work->device, weigh, &weighing);
}

static void run_fourier(Composer *composer, const Filter *filter)
{
    Rect held = composer->work->inputs[0].rect, made = composer->work->output.rect;
    FourierWork work = {*filter,
                        composer->step->fourier,
                        .scale = 1.0 / fourier_cells(&composer->step->fourier),
                        .first_column = held.column,
                        .width = composer->whole->columns,
                        .left = made.column - held.column,
                        .right = made.column - held.column + made.columns};
    /* FFTW takes a block at a time, so its bits do not depend on the batch. */
    if (!device_is_gpu(composer->work->device))
        work.shape.batch = (int)least(work.shape.batch, fourier_block_count(&work));
    if (!composer->mode.is_reference)
        work.filter.scratch = borrow(composer, fourier_memory(&work.shape, filter->input.type).bytes);
    if (composer->mode.only_counts)
        return;
    if (composer->mode.is_reference)
        reference_fourier(&work, composer->stride, composer->work->device->threads);
    else
        DEVICE_CALL(composer->work->device, fourier, &work);
}

static const WindowAxis ONE_CELL = {.side = 1, .boundary = BOUNDARY_NEAREST};

/* The same memory, with its frames as rows and its rows as frames. */
static View on_its_side(View view)
{
    View turned = view;
    turned.rect =
        (Rect){view.rect.row, view.rect.frame, view.rect.column, view.rect.rows, view.rect.frames, view.rect.columns};
    turned.pitch = view.frame_stride;
    turned.frame_stride = view.pitch;
    return turned;
}

/* The filter's window along the frames, as one that goes down the rows. */
static Filter along_frames(const Composer *composer, Filter filter)
{
    filter.y = filter.z;
    filter.z = filter.x = ONE_CELL;
    filter.input = on_its_side(filter.input);
    filter.output = on_its_side(filter.output);
    filter.height = filter.depth;
    filter.depth = filter.input.rect.frame + filter.input.rect.frames;
    filter.bells[0] = composer->bells[ALONG_FRAMES];
    filter.bells[1] = composer->bells[DIRECTIONS];
    return filter;
}

/* Runs a pass that only goes down. Returns the filter that is to follow it, and takes the sums in `between`. */
static Filter run_down(Composer *composer, Filter down, Filter rest, View between)
{
    down.divisor = 1;
    run_filter(composer, down, 1);
    rest.input = between;
    rest.fill = filter_column_fill(&down);
    rest.summand = SUM_VALUES;
    return rest;
}

/* A single column is quick as a row, but only one axis at a time. */
static bool splits_column(const Composer *composer, const Filter *filter)
{
    return composer->whole->columns == 1 && filter_sums_down_first(filter);
}

static bool takes_passes(const Composer *composer, const Filter *filter)
{
    return filter_is_separable(filter) && (filter->z.side > 1 || splits_column(composer, filter));
}

static Filter without_keeping(Filter filter)
{
    for (int d = 0; d < DIRECTIONS; d++)
        if (filter.along[d].boundary == BOUNDARY_KEEP)
            filter.along[d].boundary = BOUNDARY_NEAREST;
    return filter;
}

static void run_passes(Composer *composer, Filter filter)
{
    const View output = filter.output;
    if (filter_is_separable(&filter) && filter.z.side > 1 && filter.y.side * filter.x.side == 1) {
        filter.input = view_part(
            &filter.input, rect_with_rows(filter.input.rect, output.rect.row, output.rect.row + output.rect.rows));
        filter = along_frames(composer, filter);
    }
    if (!takes_passes(composer, &filter)) {
        run_filter(composer, filter, composer->stride);
        return;
    }
    int64_t taken = composer->taken;
    Type type = filter.kind == FILTER_GAUSSIAN ? type_as_float(output.type) : output.type;
    if (filter.z.side > 1) {
        Filter first = filter;
        first.output =
            take_view(composer, type,
                      rect_with_frames(filter.input.rect, output.rect.frame, output.rect.frame + output.rect.frames));
        filter.z = ONE_CELL;
        filter = run_down(composer, along_frames(composer, first), filter, first.output);
    }
    if (splits_column(composer, &filter)) {
        Filter first = filter;
        first.output = take_view(composer, type, output.rect);
        first.x = filter.y = ONE_CELL;
        first.bells[1] = filter.bells[0] = composer->bells[DIRECTIONS];
        filter = run_down(composer, first, filter, first.output);
    }
    run_filter(composer, filter, composer->stride);
    composer->taken = taken;
}

static bool needs_weighing(const Composer *composer, const Filter *filter)
{
    const Backend *backend = composer->work->device->backend;
    if (filter->kind != FILTER_MEAN && filter->kind != FILTER_GAUSSIAN)
        return false;
    if (composer->step->alpha == ALPHA_WEIGHS_COLOUR ||
        (filter->kind == FILTER_MEAN && filter->z.side > 1 && !type_is_float(filter->input.type)))
        return true;
    return filter->omits_nan && (composer->mode.is_reference || takes_passes(composer, filter) ||
                                 !backend->filter_omits || !backend->filter_omits(filter));
}

static View sum_windows(Composer *composer, Filter filter, Summand summand)
{
    filter.output = take_view(composer, filter.input.type, filter.output.rect);
    filter.summand = summand;
    filter.divisor = 1;
    filter.omits_nan = false;
    run_passes(composer, filter);
    return filter.output;
}

static void run_weighed(Composer *composer, const Filter *filter)
{
    Weighing weighing = {WEIGHING_BEFORE, *filter, composer->step->alpha};
    Filter summing = *filter;
    bool by_alpha = weighing.alpha == ALPHA_WEIGHS_COLOUR;
    if (by_alpha || !type_is_float(filter->input.type)) {
        bool is_wide = by_alpha || (type_highest(filter->input.type) + 1) * filter_cells(filter) > 0x1p24;
        summing.input = weighing.values =
            take_view(composer, is_wide ? TYPE_FLOAT64 : TYPE_FLOAT32, filter->input.rect);
        summing.fill *= by_alpha ? filter->fill : 1;
        run_weighing(composer, weighing);
    }
    weighing.values = sum_windows(composer, summing, filter->omits_nan ? SUM_NUMBERS : SUM_VALUES);
    if (filter->omits_nan)
        weighing.shares = sum_windows(composer, summing, SUM_SHARES);
    weighing.stage = WEIGHING_AFTER;
    run_weighing(composer, weighing);
}

static void run_whole_rows(Composer *composer, const Filter *filter)
{
    Filter inner = without_keeping(*filter);
    bool restores = filter_keeps_any(filter);
    if (composer->step->by_fourier) {
        run_fourier(composer, &inner);
    } else if (needs_weighing(composer, filter)) {
        run_weighed(composer, &inner);
    } else if (takes_passes(composer, filter)) {
        run_passes(composer, inner);
    } else {
        run_filter(composer, *filter, composer->stride);
        restores = false;
    }
    if (restores || composer->step->alpha == ALPHA_PASSES_THROUGH)
        run_weighing(composer, (Weighing){WEIGHING_RESTORE, *filter, composer->step->alpha});
}

/*
 * Kernels work on whole rows, so a narrower tile and its halo pass for a whole array. The boundary at its false edges
 * spoils only the halo's columns of the output, which are left behind in scratch.
 */
static void run_narrow(Composer *composer, Filter filter)
{
    const TileWork *work = composer->work;
    Rect held = work->inputs[0].rect, made = work->output.rect;
    filter.output = take_view(composer, work->output.type, rect_with_columns(made, 0, held.columns));
    made.column -= held.column;
    View kept = view_part(&filter.output, made);
    bool checks = composer->mode.is_reference && !composer->mode.only_counts;
    if (checks)
        view_copy(&kept, &work->output, 1);
    run_whole_rows(composer, &filter);
    if (checks)
        view_copy(&work->output, &kept, 1);
    else if (!composer->mode.only_counts)
        DEVICE_CALL(work->device, move, &work->output, &kept);
}

int64_t filter_compose(const FilterStep *step, const TileWork *work, const ArrayInfo *whole, ComposeMode mode)
{
    Composer composer = {step, work, whole, mode};
    Filter filter = step->filter;
    if (!mode.only_counts && work->constants)
        filter_find_constants(step, work->output.type, work->constants, &filter, composer.bells);
    filter.fill = real_round(work->output.type, filter.fill);
    filter.input = work->inputs[0];
    filter.output = work->output;
    filter.input.rect.column = filter.output.rect.column = 0;
    if (filter.z.side == 1)
        filter.depth = whole->frames;
    if (step->source_input) {
        filter.source = work->inputs[step->source_input];
        filter.source.rect.column = 0;
        filter.source.frame_stride *= filter.source.rect.frames > 1;
    }
    composer.stride = reference_stride(&filter);
    if (filter.input.rect.columns > filter.output.rect.columns)
        run_narrow(&composer, filter);
    else
        run_whole_rows(&composer, &filter);
    return composer.most;
}
