/* The attributes by which netCDF and CF mark packed and missing values, read as netCDF4-python reads them. */
#include "formats/netcdf/conventions.h"

/* A variable, while its attributes are read. */
typedef struct Packed {
    Decoder *decoder;
    Source *source;
    NumberType stored;
    Attributes attributes;
} Packed;

double netcdf_default_fill(NumberType type, uint64_t *word)
{
    int bits = (int)clamp(8 * (int64_t)type.size, 8, 64);
    if (type.kind == NUMBER_FLOAT) {
        *word = 0;
        return 15 * 0x1p119;
    }
    /* One step in from the far end of a signed type, and one more for 64 bits. */
    if (type.kind == NUMBER_SIGNED) {
        int64_t fill = -(INT64_MAX >> (64 - bits)) + (bits == 64);
        *word = (uint64_t)fill;
        return (double)fill;
    }
    *word = (UINT64_MAX >> (64 - bits)) - (bits == 64);
    return (double)*word;
}

static bool is_narrow(const Packed *packed, const char *name)
{
    const Numbers *value = attributes_find(packed->attributes, name);
    return !value || value->type.size <= 4;
}

static bool type_holds(const Packed *packed, double value)
{
    if (packed->stored.kind == NUMBER_FLOAT)
        return isnan(value) || real_round(packed->decoder->plain_type, value) == value;
    double count = ldexp(1, 8 * packed->stored.size), lowest = packed->stored.kind == NUMBER_SIGNED ? -count / 2 : 0;
    return value == floor(value) && value >= lowest && value <= lowest + (count - 1);
}

/* A bound that the stored type cannot hold is probably meant for unpacked values, and does not count. */
static bool read_bounds(const Packed *packed, const char *name, int count, double *bounds)
{
    double values[2];
    int found = attributes_numbers(packed->attributes, name, values, count);
    bool usable = found == count;
    for (int i = 0; i < count && usable; i++)
        usable = type_holds(packed, values[i]);
    if (found != 0 && !usable)
        source_warn(packed->source,
                    "its %s does not suit its stored type and is not applied; mask with eval if it should be", name);
    for (int i = 0; i < count && usable; i++)
        bounds[i] = values[i] < 0 ? values[i] + packed->decoder->unpacking.wrap : values[i];
    return usable;
}

/* Returns whether there is one. */
static bool read_valid_range(const Packed *packed)
{
    double bounds[] = {-INFINITY, INFINITY};
    if (!read_bounds(packed, "valid_range", 2, bounds)) {
        read_bounds(packed, "valid_min", 1, &bounds[0]);
        read_bounds(packed, "valid_max", 1, &bounds[1]);
    }
    packed->decoder->unpacking.lowest = bounds[0];
    packed->decoder->unpacking.highest = bounds[1];
    return bounds[0] > -INFINITY || bounds[1] < INFINITY;
}

static bool add_default_fill(const Packed *packed)
{
    Unpacking *packing = &packed->decoder->unpacking;
    uint64_t word = 0;
    double fill = netcdf_default_fill(packed->stored, &word);
    if (fill < 0 && packing->wrap != 0)
        return false;
    if (packed->stored.kind != NUMBER_FLOAT && packed->stored.size > 4)
        packing->missing_word = word;
    else
        packing->missing[packing->missing_count++] = fill;
    return true;
}

static bool read_declared(const Packed *packed, Error *error)
{
    Unpacking *packing = &packed->decoder->unpacking;
    int scales = attributes_numbers(packed->attributes, "scale_factor", &packing->scale, 1);
    int offsets = attributes_numbers(packed->attributes, "add_offset", &packing->offset, 1);
    int fills = attributes_numbers(packed->attributes, "_FillValue", packing->missing, MAX_MISSING);
    int others =
        attributes_numbers(packed->attributes, "missing_value", packing->missing + greatest(fills, 0), MAX_MISSING);
    if (scales < 0 || offsets < 0 || fills < 0 || others < 0)
        return error_set(error, STATUS_FAILED,
                         "%s has a scale_factor, add_offset, _FillValue or missing_value that is not a number, or is "
                         "a list of more than %d; copy it with raw = yes to read the values as stored",
                         packed->source->label, MAX_MISSING);
    for (int i = 0; i < fills + others; i++)
        if (!isnan(packing->missing[i]))
            packing->missing[packing->missing_count++] = real_round(packed->decoder->plain_type, packing->missing[i]);
    if (packed->stored.kind != NUMBER_FLOAT && text_same(attributes_text(packed->attributes, "_Unsigned"), "true"))
        packing->wrap = ldexp(1, 8 * packed->stored.size);
    packing->scales = scales || offsets;
    return true;
}

bool netcdf_read_packing(Decoder *decoder, Source *source, NumberType stored, Attributes attributes, bool fills,
                         Error *error)
{
    const Packed packed = {decoder, source, stored, attributes};
    Unpacking *packing = &decoder->unpacking;
    if (!read_declared(&packed, error))
        return false;
    bool marks_missing = packing->missing_count > 0, declared = packing->scales || marks_missing || packing->wrap != 0;
    bool ranged = read_valid_range(&packed);
    bool defaulted = fills && !attributes_find(attributes, "_FillValue") && add_default_fill(&packed);
    packing->applies = declared || ranged || defaulted;
    if (!packing->applies)
        return true;

    bool narrow = is_narrow(&packed, "scale_factor") && is_narrow(&packed, "add_offset");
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
