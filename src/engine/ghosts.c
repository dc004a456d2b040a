#include "engine/ghosts.h"

#include "engine/gather.h"

/* What a pass of a 3 x 3 filter gets through in the time that an exchange takes, however small. */
#define GPU_EXCHANGE_BYTES (256 * MIB)
#define THREAD_EXCHANGE_BYTES (128 * KIB)
/* So a band and its halos are shorter than the array, even where they wrap. */
enum { HALOS_IN_BAND = 3 };

int64_t ghosts_row_bytes(const Band *band)
{
    return greatest(band->info.frames * band->info.columns * array_pixel_bytes(&band->info), 1);
}

int64_t ghosts_most_rows(const Band *band)
{
    return band->info.rows / band->split.ranks / HALOS_IN_BAND;
}

/*
 * With an exchange every p passes, a pass costs 1/p of one and computes about p halos in vain. The sum is least where
 * the two are equal.
 */
int64_t ghosts_best_passes(const Band *band, int64_t halo, double row_bytes, const Context *context)
{
    double exchange =
        (double)(device_is_gpu(context->device) ? GPU_EXCHANGE_BYTES : THREAD_EXCHANGE_BYTES * context->most_threads);
    return least((int64_t)sqrt(exchange / ((double)halo * row_bytes)), ghosts_most_rows(band) / halo);
}

void ghosts_add(const Band *band, Context *context, int64_t rows, bool wraps)
{
    for (int below = 0; below < 2 && rows > 0; below++) {
        for (int rank = 0; rank < context->team->size; rank++) {
            Rect owned = band_owned(band, rank);
            int64_t first = below ? owned.row + owned.rows : owned.row - rows;
            Rect ghosts = rect_with_rows(owned, first, first + rows);
            context->wants[rank] = wraps ? ghosts : rect_intersect(ghosts, array_rect(&band->info));
        }
        View to = view_part(&band->view, context->wants[context->team->rank]);
        gather_add(band, context, context->wants, &to);
    }
}
