/* What a dataset's dimensions mean, by the conventions of the programs that write them. */
#include "formats/hdf5/input.h"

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
    if (!source_check_rank(source, shape->count, error))
        return false;
    for (int i = 0; i < shape->count; i++)
        shape->lengths[i] = (int64_t)lengths[i];
    return hdf5_check_size(source->label, shape->count, lengths, error);
}

static LastAxis choose_last_axis(Source *source, hid_t dataset, const Axes *axes, const DimensionKind *kinds)
{
    Label recorded = hdf5_text_attribute(dataset, ATTRIBUTE_LAYOUT);
    if (strcmp(recorded.text, layout_name(layout_with(axes->count > 3, true))) == 0)
        return LAST_CHANNELS;
    if (strcmp(recorded.text, layout_name(LAYOUT_STACK)) == 0)
        return LAST_COLUMNS;
    bool has_scales =
        hdf5_has_attribute(dataset, "DIMENSION_LIST") || hdf5_has_attribute(dataset, "_Netcdf4Coordinates");
    return has_scales && axes->count >= 3 ? netcdf_last_axis(source, axes, kinds) : LAST_UNKNOWN;
}

static void choose_order(StoredShape *shape, Source *source, hid_t dataset, bool planar)
{
    int count = shape->count;
    bool reversed = count > 1 && !source->options.raw && hdf5_has_attribute(dataset, "MATLAB_class");
    if (reversed)
        source_note(source, "transposed into MATLAB's order, as MATLAB shows it");
    else if (planar)
        source_note(source, "its colour planes are transposed into channels");
    shape->permuted = reversed || planar;
    for (int i = 0; i < count; i++) {
        shape->order[i] = planar ? (i + 2) % 3 : i;
        if (reversed)
            shape->order[i] = count - 1 - i;
    }
}

bool hdf5_read_shape(StoredShape *shape, Source *source, hid_t dataset, const Storage *storage, Attributes attributes,
                     Error *error)
{
    if (!read_lengths(shape, source, dataset, storage, error))
        return false;
    bool image_convention = shape->count == 3 && strcmp(hdf5_text_attribute(dataset, "CLASS").text, "IMAGE") == 0;
    bool planar =
        image_convention && strcmp(hdf5_text_attribute(dataset, "INTERLACE_MODE").text, "INTERLACE_PLANE") == 0;
    if (planar && (source->options.raw || source->options.layout == LAYOUT_STACK))
        planar = image_convention = false;
    choose_order(shape, source, dataset, planar);
    if (strcmp(hdf5_text_attribute(dataset, "IMAGE_SUBCLASS").text, "IMAGE_INDEXED") == 0)
        source_note(source, "its values are palette indices, and are read as they are");

    Axes *axes = &shape->axes;
    *axes = (Axes){.count = shape->count, .attributes = netcdf_lasting_attributes(source, attributes)};
    for (int i = 0; i < shape->count; i++)
        axes->list[shape->order[i]] = dimension_new(NULL, shape->lengths[i]);
    DimensionKind kinds[MAX_AXES] = {0};
    if (!shape->permuted)
        hdf5_read_dimensions(axes, shape->count - shape->inner, kinds, source, dataset, attributes);
    LastAxis said = image_convention ? LAST_CHANNELS : choose_last_axis(source, dataset, axes, kinds);
    if (!source_set_shape(source, axes, said, error))
        return false;
    double alpha = 0;
    hdf5_number_attribute(dataset, ATTRIBUTE_ALPHA, &alpha, 1);
    source->info.alpha = alpha == 1 && source->info.channels % 2 == 0;
    return true;
}
