#include "engine/snapshots.h"

#include <unistd.h>

ArrayInfo snapshots_pile(const ArrayInfo *each, int64_t count)
{
    ArrayInfo info = *each;
    info.layout = layout_with(true, layout_has_channels(info.layout));
    info.frames *= count;
    return info;
}

ArrayInfo snapshots_info(const Snapshots *snapshots, int64_t rounds)
{
    return snapshots_pile(&snapshots->target->info, rounds / snapshots->every);
}

Band snapshots_band(Snapshots *snapshots, int64_t rounds, Context *context)
{
    Band band = {.info = snapshots_info(snapshots, rounds),
                 .split = snapshots->target->split,
                 .store = STORE_OUTPUT,
                 .open = true,
                 .region = snapshots->spooled ? (Region){0} : *snapshots->output};
    assert(band.split.axis == AXIS_ROWS);
    band.region.rect = array_rect(&band.info);
    if (!snapshots->spooled)
        return band;
    if (!snapshots->spool_is_open) {
        snapshots->spool = file_open_scratch(context->scratch_folder, 0, &(bool){false}, context->error);
        snapshots->spool_is_open = snapshots->spool >= 0;
    }
    band.store = STORE_SCRATCH;
    band.region =
        (Region){.fd = snapshots->spool, .rect = band_owned(&band, context->team->rank), .name = "a scratch file"};
    return band;
}

void snapshots_aim(Snapshots *snapshots, int64_t round, Context *context)
{
    Band *target = snapshots->target, earlier = snapshots_band(snapshots, round - 1, context);
    target->open = true;
    target->region = earlier.region;
    target->region.offset += rect_pixels(earlier.region.rect) * array_pixel_bytes(&target->info);
    target->region.rect.frames = target->info.frames;
}

void snapshots_close(Snapshots *snapshots)
{
    if (snapshots->spool_is_open)
        close(snapshots->spool);
    snapshots->spool_is_open = false;
}
