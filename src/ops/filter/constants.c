#include "ops/filter/constants.h"

#include "engine/gather.h"

#include <stdlib.h>

/* Where each kind starts, after the taps. */
typedef struct Places {
    int64_t weights, runs, end;
} Places;

static Places places_of(const FilterStep *step)
{
    const Filter *filter = &step->filter;
    int64_t taps = filter->kind == FILTER_STENCIL ? filter_cells(filter) : 0;
    int64_t weights = filter->kind == FILTER_GAUSSIAN ? filter->z.side + filter->y.side + filter->x.side + 1
                                                      : step->by_fourier * taps;
    int64_t runs =
        filter->has_footprint || step->by_fourier ? divide_up(filter->y.side, 2) * filter->z.side * filter->x.side : 0;
    Places places = {taps * (int64_t)sizeof(Tap)};
    places.runs = places.weights + weights * (int64_t)sizeof(double);
    places.end = places.runs + runs * (int64_t)sizeof(CellRun);
    return places;
}

static Type weight_type(const FilterStep *step, Type type)
{
    return step->alpha == ALPHA_WEIGHS_COLOUR ? TYPE_FLOAT64 : type_as_float(type);
}

int64_t filter_constant_bytes(const Stage *stage)
{
    return places_of(stage->state).end;
}

void filter_find_constants(const FilterStep *step, Type type, const char *constants, Filter *filter,
                           const void *bells[DIRECTIONS + 1])
{
    Places places = places_of(step);
    filter->taps = (const Tap *)constants;
    filter->all_weights = bells[0] = constants + places.weights;
    filter->runs = (const CellRun *)(constants + places.runs);
    for (int d = 0; d < DIRECTIONS && filter->kind == FILTER_GAUSSIAN; d++)
        bells[d + 1] = (const char *)bells[d] + filter->along[d].side * type_size(weight_type(step, type));
    filter->bells[0] = bells[ALONG_ROWS];
    filter->bells[1] = bells[ALONG_COLUMNS];
}

/* A number for each cell of the window, in row-major order. With no values, they are those of a disk. */
typedef struct Cells {
    const void *values;
    Type type;
} Cells;

/* An ellipse, or an ellipsoid, through the middles of the outermost cells; an even side's goes through their edges. */
static bool is_in_disk(const Filter *filter, const int place[DIRECTIONS])
{
    int64_t sum = 0, whole = 1;
    for (int d = 0; d < DIRECTIONS; d++) {
        int64_t side = filter->along[d].side, offset = 2 * place[d] - (side - 1),
                diameter = greatest(side - side % 2, 1);
        sum = sum * diameter * diameter + offset * offset * whole;
        whole *= diameter * diameter;
    }
    return sum <= whole;
}

static double cell_at(const Filter *filter, Cells cells, int z, int y, int x)
{
    if (!cells.values)
        return is_in_disk(filter, (const int[]){z, y, x});
    return element_load(cells.values, cells.type, (z * filter->y.side + y) * filter->x.side + x);
}

static void make_runs(Filter *filter, Cells cells, CellRun *runs, Error *error)
{
    filter->run_count = filter->footprint_cells = 0;
    for (int column = 0; column < filter->z.side * filter->x.side; column++) {
        int z = column / filter->x.side, x = column % filter->x.side;
        for (int y = 0, above = 0; y < filter->y.side; y++) {
            double cell = cell_at(filter, cells, z, y, x);
            if (isnan(cell))
                error_set(error, STATUS_FAILED, "the footprint holds NaN; it takes 0 for a cell that is left out");
            if (cell != 0 && !above)
                runs[filter->run_count++] = (CellRun){(uint16_t)z, (uint16_t)y, (uint16_t)x, 0};
            above = cell != 0;
            if (above)
                runs[filter->run_count - 1].rows++;
            filter->footprint_cells += above;
        }
    }
    if (filter->has_footprint && filter->run_count == 0)
        error_set(error, STATUS_FAILED, "the footprint is all zeros");
}

static void make_taps(FilterStep *step, Type type, Cells cells, char *constants, Error *error)
{
    Filter *filter = &step->filter;
    Places places = places_of(step);
    filter->tap_count = 0;
    for (int i = 0; i < filter_cells(filter); i++) {
        Tap tap = filter_tap(step, type, i, element_load(cells.values, cells.type, filter_cell_of(step, i)));
        if (!isfinite(tap.weight) && error_ok(error)) {
            Tap given = filter_tap(step, type, filter_cell_of(step, i), 0);
            Label frame = {""};
            if (filter->z.side > 1)
                text_append(frame.text, sizeof frame.text, "%d, ", given.frame);
            error_set(error, STATUS_FAILED, "the weight at [%s%d, %d] is not a finite %s", frame.text, given.row,
                      given.column, type_name(type));
        }
        if (tap.weight != 0)
            ((Tap *)constants)[filter->tap_count++] = tap;
        if (step->by_fourier)
            element_store(constants + places.weights, type, i, tap.weight);
        if (i < COUNT_OF(filter->weights))
            filter->weights[i] = tap.weight;
    }
    if (step->by_fourier)
        make_runs(filter, (Cells){constants + places.weights, type}, (CellRun *)(constants + places.runs), error);
}

static double bell(int distance, double sigma)
{
    return distance == 0 ? 1 : exp(-0.5 * (distance / sigma) * (distance / sigma));
}

/* What a derivative of the bell is, over the bell, at minus this distance: a Hermite polynomial. */
static double slope_factor(int distance, double sigma, int order)
{
    double before = 0, factor = 1;
    for (int n = 0; n < order; n++) {
        double next = (distance * factor - n * before) / (sigma * sigma);
        before = factor;
        factor = next;
    }
    return factor;
}

static void make_bells(const FilterStep *step, Type type, void *weights)
{
    int64_t count = 0;
    for (int d = 0; d < DIRECTIONS; d++) {
        int radius = step->filter.along[d].before;
        double sum = 0, sigma = step->sigmas[d];
        for (int i = -radius; i <= radius; i++)
            sum += bell(i, sigma);
        for (int i = -radius; i <= radius; i++)
            element_store(weights, type, count++, bell(i, sigma) / sum * slope_factor(i, sigma, step->orders[d]));
    }
    element_store(weights, type, count, 1);
}

void filter_make_constants(const Stage *stage, Context *context, void *constants)
{
    FilterStep *step = stage->state;
    Filter *filter = &step->filter;
    Type type = weight_type(step, stage->result->info.type);
    if (filter->kind == FILTER_GAUSSIAN) {
        make_bells(step, type, constants);
        /* Nodes with different C libraries may differ in the last bit of exp. */
        team_broadcast(context->team, 0, constants, filter_constant_bytes(stage));
        return;
    }
    Cells cells = {step->cells, TYPE_FLOAT64};
    void *fetched = NULL;
    if (step->cells_input) {
        const Band *band = stage->inputs[step->cells_input];
        fetched = band_fetch_whole(band, context);
        if (!fetched)
            return;
        cells = (Cells){fetched, band->info.type};
    }
    if (filter->kind == FILTER_STENCIL)
        make_taps(step, type, cells, constants, context->error);
    else if (filter->has_footprint)
        make_runs(filter, cells, constants, context->error);
    free(fetched);
}
