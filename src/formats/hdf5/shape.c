/* What a dataset's dimensions mean, by the conventions of the programs that write them. */
#include "formats/hdf5/input.h"
#include "formats/hdf5/netcdf.h"

/* MATLAB stores an empty array as the list of its lengths. Returns how many those are, or -1. */
static int read_matlab_empty(hid_t dataset, hsize_t *lengths)
{
    hid_t space = H5Dget_space(dataset);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    hdf5_drop(space);
    uint64_t listed[H5S_MAX_RANK];
    bool empty = false;
    if (count > H5S_MAX_RANK || H5Dread(dataset, H5T_NATIVE_UINT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, listed) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        lengths[count - 1 - i] = listed[i];
        empty |= listed[i] == 0;
    }
    return empty ? (int)count : -1;
}

bool hdf5_check_size(const char *name, int axes, const hsize_t *lengths, Error *error)
{
    double elements = 1;
    for (int i = 0; i < axes; i++)
        elements *= fmax((double)lengths[i], 1);
    return elements <= (double)MAX_ELEMENTS ||
           error_set(error, STATUS_FAILED, "%s claims %.3g elements; the limit is 2^48", name, elements);
}

static bool read_lengths(StoredShape *shape, Source *source, hid_t dataset, const Storage *storage, Error *error)
{
    hid_t type = H5Dget_type(dataset);
    hsize_t lengths[2 * H5S_MAX_RANK] = {0};
    shape->count = storage->space_class == H5S_SIMPLE ? storage->axes : 0;
    memcpy(lengths, storage->lengths, shape->count * sizeof *lengths);
    bool empty = storage->space_class == H5S_NULL;
    if (hdf5_has_attribute(dataset, "MATLAB_empty") && !source->options.raw) {
        shape->count = read_matlab_empty(dataset, lengths);
        source->note[0] = '\0'; /* it is about the lengths' type */
    } else if (shape->count >= 0 && H5Tget_class(type) == H5T_ARRAY) {
        shape->inner = H5Tget_array_dims2(type, lengths + shape->count);
        shape->count += shape->inner;
    }
    hdf5_drop(type);
    if (shape->count < 0)
        return error_set(error, STATUS_FAILED, "cannot read the shape of %s", source->label);
    if (empty)
        return error_set(error, STATUS_FAILED, "%s holds no values, not even a shape; name another dataset",
                         source->label);
    if (shape->count > MAX_DIMENSIONS)
        return error_set(error, STATUS_FAILED,
                         "%s has %d dimensions and at most %d can be read; reshape it or save a slice", source->label,
                         shape->count, MAX_DIMENSIONS);
    for (int i = 0; i < shape->count; i++)
        shape->lengths[i] = (int64_t)lengths[i];
    return hdf5_check_size(source->label, shape->count, lengths, error);
}

static Layout choose_three_dimensions(Source *source, hid_t dataset, int64_t last, bool image_convention)
{
    Layout asked = source->options.layout;
    if (asked == LAYOUT_IMAGE || asked == LAYOUT_STACK)
        return asked;
    Label recorded = hdf5_text_attribute(dataset, ATTRIBUTE_LAYOUT);
    if (image_convention || strcmp(recorded.text, layout_name(LAYOUT_IMAGE)) == 0)
        return LAYOUT_IMAGE;
    if (strcmp(recorded.text, layout_name(LAYOUT_STACK)) == 0)
        return LAYOUT_STACK;
    if (hdf5_has_attribute(dataset, "DIMENSION_LIST") || hdf5_has_attribute(dataset, "_Netcdf4Coordinates")) {
        source_note(source, "its netCDF dimensions are read as a stack (frames x rows x columns)");
        return LAYOUT_STACK;
    }
    bool image = last >= 1 && last <= MAX_CHANNELS;
    source_note(source, image ? "read as an image (rows x columns x channels); copy it with layout = stack if it is not"
                              : "read as a stack (frames x rows x columns)");
    return image ? LAYOUT_IMAGE : LAYOUT_STACK;
}

/* They are read as frames, rows, columns and channels, which their names may gainsay. */
static bool check_four_dimensions(Source *source, hid_t dataset, Error *error)
{
    DimensionKind last = netcdf_dimension_kind(dataset, AXIS_CHANNELS);
    if (last == DIMENSION_HORIZONTAL)
        return error_set(
            error, STATUS_FAILED,
            "%s has two dimensions before its rows and columns, such as time and level, and only one can "
            "be read; its last is a longitude, latitude, x or y, and not channels. Save one level or one time",
            source->label);
    bool holds_maps = netcdf_dimension_kind(dataset, AXIS_ROWS) == DIMENSION_HORIZONTAL &&
                      netcdf_dimension_kind(dataset, AXIS_COLUMNS) == DIMENSION_HORIZONTAL;
    if (last == DIMENSION_OTHER && !holds_maps)
        source_warn(source,
                    "its dimensions are read as frames x rows x columns x channels; if the last two are the rows "
                    "and columns, save one level or one time, and if not, name the last one channel");
    return true;
}

bool hdf5_read_shape(StoredShape *shape, Source *source, hid_t dataset, const Storage *storage, Error *error)
{
    if (!read_lengths(shape, source, dataset, storage, error))
        return false;
    if (shape->count == MAX_DIMENSIONS && !source->options.raw && !check_four_dimensions(source, dataset, error))
        return false;
    int count = (int)clamp(shape->count, 0, MAX_DIMENSIONS);
    bool reversed = count > 1 && !source->options.raw && hdf5_has_attribute(dataset, "MATLAB_class");
    bool image_convention = count == 3 && strcmp(hdf5_text_attribute(dataset, "CLASS").text, "IMAGE") == 0;
    bool planar =
        image_convention && strcmp(hdf5_text_attribute(dataset, "INTERLACE_MODE").text, "INTERLACE_PLANE") == 0;
    if (planar && (source->options.raw || source->options.layout == LAYOUT_STACK))
        planar = image_convention = false;

    ArrayInfo *info = &source->info;
    static const Layout BY_COUNT[] = {LAYOUT_SCALAR, LAYOUT_VECTOR, LAYOUT_MATRIX, LAYOUT_IMAGE, LAYOUT_IMAGE_STACK};
    info->layout = BY_COUNT[count];
    if (count == 3)
        info->layout = choose_three_dimensions(source, dataset, shape->lengths[reversed ? 0 : 2], image_convention);
    if (reversed)
        source_note(source, "transposed into MATLAB's order, as MATLAB shows it");
    else if (planar)
        source_note(source, "its colour planes are transposed into channels");

    if (strcmp(hdf5_text_attribute(dataset, "IMAGE_SUBCLASS").text, "IMAGE_INDEXED") == 0)
        source_note(source, "its values are palette indices, and are read as they are");

    Axis shown[MAX_DIMENSIONS];
    layout_axes(info->layout, shown);
    int64_t lengths[] = {1, 1, 1, 1};
    shape->permuted = reversed || planar;
    for (int i = 0; i < count; i++) {
        if (reversed)
            shape->axes[i] = shown[count - 1 - i];
        else
            shape->axes[i] = shown[planar ? (i + 2) % 3 : i]; /* a planar image has its channels first */
        lengths[shape->axes[i]] = shape->lengths[i];
    }
    if (lengths[AXIS_CHANNELS] < 1 || lengths[AXIS_CHANNELS] > MAX_CHANNELS)
        return error_set(error, STATUS_FAILED, "%s would have %lld channels, and an image has 1 to %d; %s",
                         source->label, (long long)lengths[AXIS_CHANNELS], MAX_CHANNELS,
                         count == 3 ? "copy it with layout = stack" : "store it as frames x rows x columns");
    info->frames = lengths[AXIS_FRAMES];
    info->rows = lengths[AXIS_ROWS];
    info->columns = lengths[AXIS_COLUMNS];
    info->channels = (int)lengths[AXIS_CHANNELS];
    double alpha = 0;
    hdf5_number_attribute(dataset, ATTRIBUTE_ALPHA, &alpha, 1);
    info->alpha = alpha == 1 && info->channels % 2 == 0;
    return true;
}
