#include "ops/filter/pass.h"

static View take_view(FilterViews *views, const TileWork *work, Type type, Rect rect)
{
    View view = view_padded(work->scratch ? work->scratch + views->bytes : NULL, type, work->output.channels, rect);
    views->bytes += view_padded_bytes(type, view.channels, rect);
    return view;
}

FilterViews filter_views(const FilterStep *step, const TileWork *work)
{
    FilterViews views = {.filter = step->filter, .kept = work->output};
    Filter *filter = &views.filter;
    filter->fill = real_round(work->output.type, filter->fill);
    filter->taps = filter->line_weights = work->constants;
    filter->input = work->inputs[0];
    filter->input.rect.column = 0;
    filter->output = work->output;
    if (step->source_input) {
        filter->source = work->inputs[step->source_input];
        filter->source.rect.column = 0;
        filter->source.frame_stride *= filter->source.rect.frames > 1;
    }

    Rect held = work->inputs[0].rect, kept = work->output.rect;
    views.narrow = held.columns > kept.columns;
    if (views.narrow) {
        filter->output = take_view(&views, work, work->output.type, rect_with_columns(kept, 0, held.columns));
        kept.column -= held.column;
        views.kept = view_part(&filter->output, kept);
    }
    filter->output.rect.column = 0;

    if (step->alpha == ALPHA_WEIGHS_COLOUR) {
        views.weighed = *filter;
        views.weighed.input = take_view(&views, work, TYPE_FLOAT64, filter->input.rect);
        views.weighed.output = take_view(&views, work, TYPE_FLOAT64, filter->output.rect);
        views.weighed.fill = filter->fill * filter->fill;
        views.weighed.undivided = true;
    }
    return views;
}
