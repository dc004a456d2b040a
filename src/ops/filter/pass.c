/* One pass of a filter: the halos of a tile, and the kernels that it runs. */
#include "ops/filter/pass.h"

#include "kernels/alpha.h"
#include "ops/filter/compiled.h"

static void reach(const Stage *stage, Rect output, Rect *inputs)
{
    const FilterStep *step = stage->state;
    const Filter *filter = &step->filter;
    int64_t halo_rows = (int64_t)filter->radius_y * filter->steps,
            halo_columns = (int64_t)filter->radius_x * filter->steps;
    int64_t top = output.row - halo_rows, bottom = output.row + output.rows + halo_rows;
    int64_t left = output.column - halo_columns, right = output.column + output.columns + halo_columns;
    /* A mean cuts each row into blocks from the first column that it is given, and the cuts must not move. */
    if (filter->kind == FILTER_MEAN && !filter_is_3x3(filter))
        left -= modulo(left, 2 * filter->radius_x + 1);
    boundary_limit(filter->boundary_y, stage->result->info.rows, &top, &bottom);
    boundary_limit(filter->boundary_x, stage->result->info.columns, &left, &right);
    inputs[0] = rect_with_columns(rect_with_rows(output, top, bottom), left, right);
    if (step->source_input) {
        bool one_frame = stage->inputs[step->source_input]->info.frames == 1;
        inputs[step->source_input] = one_frame ? rect_with_frames(inputs[0], 0, 1) : inputs[0];
    }
}

static int64_t scratch_bytes(const Stage *stage, const TileWork *work)
{
    const FilterStep *step = stage->state;
    FilterViews views = filter_views(step, work);
    if (!work->output.on_device) /* the reference alternates between two copies of the input */
        return views.bytes + (step->filter.steps > 1 ? 2 * work->inputs[0].frame_stride : 0);
    return views.bytes +
           work->device->backend->filter_scratch(step->alpha == ALPHA_WEIGHS_COLOUR ? &views.weighed : &views.filter);
}

static void run_built_in(const FilterStep *step, const TileWork *work)
{
    Device *device = work->device;
    FilterViews views = filter_views(step, work);
    views.filter.scratch = views.weighed.scratch = work->scratch ? work->scratch + views.bytes : NULL;
    if (step->alpha == ALPHA_WEIGHS_COLOUR) {
        DEVICE_CALL(device, alpha, &(AlphaWork){ALPHA_WEIGH, views.filter, views.weighed.input});
        DEVICE_CALL(device, filter, &views.weighed);
        DEVICE_CALL(device, alpha, &(AlphaWork){ALPHA_UNWEIGH, views.filter, views.weighed.output});
    } else {
        DEVICE_CALL(device, filter, &views.filter);
    }
    if (step->alpha == ALPHA_PASSES_THROUGH)
        DEVICE_CALL(device, alpha, &(AlphaWork){ALPHA_RESTORE, views.filter});
    if (views.narrow)
        DEVICE_CALL(device, move, &work->output, &views.kept);
}

static void compute(const Stage *stage, const TileWork *work)
{
    const FilterStep *step = stage->state;
    if (!stencil_run_compiled(step, work))
        run_built_in(step, work);
    if (step->changes) {
        Comparison change = {.a = work->output,
                             .b = view_part(&work->inputs[0], work->output.rect),
                             .finite_only = true,
                             .rows = stage->result->info.rows,
                             .columns = stage->result->info.columns,
                             .slots = step->changes};
        DEVICE_CALL(work->device, compare, &change);
    }
}

const TileOp FILTER_TILES = {.reach = reach,
                             .compute = compute,
                             .reference = filter_reference,
                             .scratch_bytes = scratch_bytes,
                             .constant_bytes = filter_weight_bytes,
                             .make_constants = filter_make_weights,
                             .formula = stencil_formula};
