#include "formats/box.h"

#include "core/spaced.h"

static Box box_of_one_frame(const Axes *axes, Rect rect)
{
    Box box = {0};
    int frames = axes_frame_count(axes);
    for (int i = 0; i < MAX_AXES; i++)
        box.count[i] = 1;
    for (int64_t i = frames - 1, rest = rect.frame; i >= 0; rest /= axes->list[i--].length)
        box.first[i] = rest % axes->list[i].length;
    box.first[frames] = rect.row;
    box.count[frames] = rect.rows;
    box.first[frames + 1] = rect.column;
    box.count[frames + 1] = rect.columns;
    box.count[frames + 2] = axes->has_channels ? axes->list[frames + 2].length : 1;
    return box;
}

int64_t box_of_frames(const Axes *axes, Rect rect, Box *box)
{
    *box = box_of_one_frame(axes, rect);
    int64_t frames = 1;
    for (int i = axes_frame_count(axes) - 1; i >= 0; i--) {
        box->count[i] = least(axes->list[i].length - box->first[i], rect.frames / frames);
        frames *= box->count[i];
        if (box->count[i] < axes->list[i].length)
            break;
    }
    return frames;
}

Box box_around(const Axes *axes, Rect rect)
{
    Box box = box_of_one_frame(axes, rect);
    Box last = box_of_one_frame(axes, rect_with_frames(rect, rect.frame + rect.frames - 1, rect.frame + rect.frames));
    bool apart = false;
    for (int i = 0; i < axes_frame_count(axes); i++) {
        box.count[i] = apart ? axes->list[i].length : last.first[i] - box.first[i] + 1;
        box.first[i] = apart ? 0 : box.first[i];
        apart |= box.count[i] > 1;
    }
    return box;
}

Box box_reordered(const Box *box, const int *order, int count)
{
    Box reordered = *box;
    for (int i = 0; i < count; i++) {
        reordered.first[i] = box->first[order[i]];
        reordered.count[i] = box->count[order[i]];
    }
    return reordered;
}

int64_t box_elements(const Box *box)
{
    int64_t elements = 1;
    for (int i = 0; i < MAX_AXES; i++)
        elements *= box->count[i];
    return elements;
}

void box_strides(const int64_t counts[MAX_AXES], int64_t size, int64_t strides[MAX_AXES])
{
    for (int i = MAX_AXES - 1; i >= 0; size *= counts[i--])
        strides[i] = size;
}

void box_copy(char *to, const int64_t to_strides[MAX_AXES], const char *from, const int64_t from_strides[MAX_AXES],
              const int64_t counts[MAX_AXES], int64_t size, int threads)
{
    int64_t run = size, lines = 1;
    int last = MAX_AXES - 1;
    for (; last > 0 && (counts[last] == 1 || (to_strides[last] == run && from_strides[last] == run)); last--)
        run *= counts[last];
    /* A few channels would make too short a line. */
    int along = last > 0 && counts[last] <= MAX_CHANNELS ? last - 1 : last;
    for (int i = 0; i <= last; i++)
        lines *= i == along ? 1 : counts[i];
#pragma omp parallel for num_threads(threads) if (threads > 1 && lines * counts[along] * run > MIB)
    for (int64_t line = 0; line < lines; line++) {
        int64_t rest = line, to_at = 0, from_at = 0;
        for (int i = last; i >= 0; i--)
            if (i != along) {
                to_at += rest % counts[i] * to_strides[i];
                from_at += rest % counts[i] * from_strides[i];
                rest /= counts[i];
            }
        copy_spaced(to + to_at, to_strides[along], from + from_at, from_strides[along], counts[along], run);
    }
}

void box_restore_order(char *to, const char *from, const Box *box, const int *order, int count, int64_t size,
                       int threads)
{
    Box stored = box_reordered(box, order, count);
    int64_t to_strides[MAX_AXES], stored_strides[MAX_AXES], from_strides[MAX_AXES] = {0};
    box_strides(box->count, size, to_strides);
    box_strides(stored.count, size, stored_strides);
    for (int i = 0; i < count; i++)
        from_strides[order[i]] = stored_strides[i];
    box_copy(to, to_strides, from, from_strides, box->count, size, threads);
}
