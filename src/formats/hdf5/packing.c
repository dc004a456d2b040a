/* The attributes by which netCDF and CF mark packed and missing values, read as netCDF4-python reads them. */
#include "formats/hdf5/input.h"
#include "formats/hdf5/netcdf.h"

static bool attribute_is_float32(hid_t dataset, const char *name)
{
    if (!hdf5_has_attribute(dataset, name))
        return true;
    hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT), type = H5Aget_type(attribute);
    bool narrow = H5Tget_size(type) <= 4;
    hdf5_drop(type);
    hdf5_drop(attribute);
    return narrow;
}

static bool type_holds(hid_t type, Type plain_type, double value)
{
    if (H5Tget_class(type) == H5T_FLOAT)
        return isnan(value) || real_round(plain_type, value) == value;
    double count = ldexp(1, 8 * (int)H5Tget_size(type)), lowest = H5Tget_sign(type) == H5T_SGN_2 ? -count / 2 : 0;
    return value == floor(value) && value >= lowest && value <= lowest + (count - 1);
}

/* A bound that the stored type cannot hold is probably meant for unpacked values, and does not count. */
static bool read_bounds(const Decoder *decoder, Source *source, hid_t dataset, hid_t type, const char *name, int count,
                        double *bounds)
{
    double values[2];
    int found = hdf5_number_attribute(dataset, name, values, count);
    bool usable = found == count;
    for (int i = 0; i < count && usable; i++)
        usable = type_holds(type, decoder->plain_type, values[i]);
    if (found != 0 && !usable)
        source_warn(source, "its %s does not suit its stored type and is not applied; mask with eval if it should be",
                    name);
    for (int i = 0; i < count && usable; i++)
        bounds[i] = values[i] < 0 ? values[i] + decoder->packing.wrap : values[i];
    return usable;
}

/* Returns whether there is one. */
static bool read_valid_range(Decoder *decoder, Source *source, hid_t dataset, hid_t type)
{
    double bounds[] = {-INFINITY, INFINITY};
    if (!read_bounds(decoder, source, dataset, type, "valid_range", 2, bounds)) {
        read_bounds(decoder, source, dataset, type, "valid_min", 1, &bounds[0]);
        read_bounds(decoder, source, dataset, type, "valid_max", 1, &bounds[1]);
    }
    decoder->packing.lowest = bounds[0];
    decoder->packing.highest = bounds[1];
    return bounds[0] > -INFINITY || bounds[1] < INFINITY;
}

/* Bytes have so few values that theirs counts only where the writer had filling turned on. */
static bool add_default_fill(Decoder *decoder, hid_t dataset, hid_t type)
{
    Packing *packing = &decoder->packing;
    hid_t creation = H5Tget_size(type) == 1 ? H5Dget_create_plist(dataset) : -1;
    bool counts = creation < 0 || hdf5_has_own_fill(creation);
    hdf5_drop(creation);
    uint64_t word = 0;
    double fill = netcdf_default_fill(type, &word);
    if (!counts || (fill < 0 && packing->wrap != 0))
        return false;
    if (decoder->encoding == ENCODING_INT64 || decoder->encoding == ENCODING_UINT64)
        packing->missing_word = word;
    else
        packing->missing[packing->missing_count++] = fill;
    return true;
}

static bool read_declared(Decoder *decoder, const Source *source, hid_t dataset, hid_t type, Error *error)
{
    Packing *packing = &decoder->packing;
    *packing = (Packing){.scale = 1, .offset = -0.0};
    int scales = hdf5_number_attribute(dataset, "scale_factor", &packing->scale, 1);
    int offsets = hdf5_number_attribute(dataset, "add_offset", &packing->offset, 1);
    int fills = hdf5_number_attribute(dataset, "_FillValue", packing->missing, MAX_MISSING);
    int others = hdf5_number_attribute(dataset, "missing_value", packing->missing + greatest(fills, 0), MAX_MISSING);
    if (scales < 0 || offsets < 0 || fills < 0 || others < 0)
        return error_set(error, STATUS_FAILED,
                         "%s has a scale_factor, add_offset, _FillValue or missing_value that is not a number, or is "
                         "a list of more than %d; copy it with raw = yes to read the values as stored",
                         source->label, MAX_MISSING);
    for (int i = 0; i < fills + others; i++)
        if (!isnan(packing->missing[i]))
            packing->missing[packing->missing_count++] = real_round(decoder->plain_type, packing->missing[i]);
    if (H5Tget_class(type) == H5T_INTEGER && text_same(hdf5_text_attribute(dataset, "_Unsigned").text, "true"))
        packing->wrap = ldexp(1, 8 * (int)H5Tget_size(type));
    packing->scales = scales || offsets;
    return true;
}

bool packing_read(Decoder *decoder, Source *source, hid_t dataset, hid_t type, Error *error)
{
    Packing *packing = &decoder->packing;
    if (!read_declared(decoder, source, dataset, type, error))
        return false;
    bool marks_missing = packing->missing_count > 0, declared = packing->scales || marks_missing || packing->wrap != 0;
    bool ranged = read_valid_range(decoder, source, dataset, type);
    bool defaulted = !hdf5_has_attribute(dataset, "_FillValue") && netcdf_is_variable(dataset) &&
                     add_default_fill(decoder, dataset, type);
    packing->applies = declared || ranged || defaulted;
    if (!packing->applies)
        return true;

    bool narrow = attribute_is_float32(dataset, "scale_factor") && attribute_is_float32(dataset, "add_offset");
    source->info.type = narrow ? type_as_float(decoder->plain_type) : TYPE_FLOAT64;
    source->type_is_open = !declared && !type_is_float(decoder->plain_type);
    source->integers = (Integers){.type = decoder->plain_type,
                                  .lowest = packing->lowest,
                                  .highest = packing->highest,
                                  .fill = defaulted ? packing->missing[0] : NAN};
    if (packing->scales)
        source_note(source, "unpacked to %s as value * %g + %g", type_name(source->info.type), packing->scale,
                    packing->offset + 0.0);
    if (packing->wrap != 0)
        source_note(source, "read as unsigned, in %s", type_name(source->info.type));
    if (marks_missing)
        source_note(source, "the missing value %g becomes NaN", packing->missing[0]);
    if (ranged && !source->type_is_open)
        source_note(source, "stored values outside %g to %g become NaN", packing->lowest, packing->highest);
    return true;
}
