/* Which of a stored array's dimensions are frames, rows, columns and channels. */
#include "formats/source.h"

static bool ends_in_channels(Source *source, const Axes *axes, LastAxis said)
{
    Layout asked = source->options.layout;
    int64_t last = axes->list[axes->count - 1].length;
    bool few = last >= 1 && last <= MAX_CHANNELS;
    if (axes->count != 4 && (asked == LAYOUT_IMAGE || asked == LAYOUT_STACK))
        return asked == LAYOUT_IMAGE;
    if (said != LAST_UNKNOWN)
        return said == LAST_CHANNELS;
    if (axes->count == 3)
        source_note(source,
                    few ? "read as an image (rows x columns x channels); copy it with layout = stack if it is not"
                        : "read as a stack (frames x rows x columns)");
    else if (axes->count > 4 && few)
        source_note(source, "its last two dimensions are read as rows and columns; copy it with layout = image if the "
                            "last is channels");
    return few && axes->count <= 4;
}

bool source_check_rank(const Source *source, int64_t count, Error *error)
{
    return count <= MAX_AXES ||
           error_set(
               error, STATUS_FAILED,
               "%s has %lld dimensions, and at most %d can be read, or %d with channels; reshape it or save a slice",
               source->label, (long long)count, MAX_AXES - 1, MAX_AXES);
}

bool source_set_shape(Source *source, Axes *axes, LastAxis said, Error *error)
{
    double elements = 1;
    for (int i = 0; i < axes->count; i++)
        elements *= fmax((double)axes->list[i].length, 1);
    if (elements > (double)MAX_ELEMENTS)
        return error_set(error, STATUS_FAILED, "%s claims %.3g elements; the limit is 2^48", source->label, elements);
    axes->has_channels = axes->count >= 3 && ends_in_channels(source, axes, said);
    int64_t channels = axes->has_channels ? axes->list[axes->count - 1].length : 1;
    if (channels < 1 || channels > MAX_CHANNELS)
        return error_set(error, STATUS_FAILED,
                         "%s would have %lld channels, and an image has 1 to %d; copy it with layout = stack",
                         source->label, (long long)channels, MAX_CHANNELS);
    if (axes_frame_count(axes) > MAX_FRAME_AXES)
        return error_set(error, STATUS_FAILED,
                         "%s has %d dimensions, and at most %d can be read unless the last is channels; reshape it or "
                         "save a slice",
                         source->label, axes->count, MAX_AXES - 1);
    array_set_axes(&source->info, axes, source->arena);
    return source->info.axes || error_set(error, STATUS_FAILED, "out of host memory");
}
