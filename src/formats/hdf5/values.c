/* From a dataset's stored values to one of our types, without losing a bit unnoticed. */
#include "formats/hdf5/input.h"

static bool refuse_class(const Source *source, hid_t type, Error *error)
{
    H5T_class_t kind = H5Tget_class(type);
    const char *what = "values that are not plain numbers", *remedy = "save the numbers as an integer or float dataset";
    if (kind == H5T_COMPOUND) {
        what = "compound or complex values";
        remedy = "save each field, or the real and imaginary parts, as a dataset of its own";
    } else if (kind == H5T_STRING || kind == H5T_INTEGER) {
        what = "text";
    }
    return error_set(error, STATUS_FAILED, "%s holds %s; %s", source->label, what, remedy);
}

/* An IEEE binary format in this machine's byte order. */
static hid_t ieee_type(size_t bytes, size_t exponent_bits)
{
    hid_t type = H5Tcopy(H5T_NATIVE_DOUBLE);
    size_t bits = 8 * bytes, fraction_bits = bits - 1 - exponent_bits;
    H5Tset_size(type, 16);
    H5Tset_precision(type, 128);
    H5Tset_offset(type, 0);
    H5Tset_fields(type, bits - 1, fraction_bits, exponent_bits, 0, fraction_bits);
    H5Tset_precision(type, bits);
    H5Tset_size(type, bytes);
    H5Tset_ebias(type, ((size_t)1 << (exponent_bits - 1)) - 1);
    return type;
}

static void choose_for_float(Decoder *decoder, Source *source, hid_t type)
{
    size_t sign = 0, exponent_at = 0, exponent_bits = 0, fraction_at = 0, fraction_bits = 0;
    H5Tget_fields(type, &sign, &exponent_at, &exponent_bits, &fraction_at, &fraction_bits);
    decoder->plain_type = exponent_bits <= 8 && fraction_bits <= 23 ? TYPE_FLOAT32 : TYPE_FLOAT64;
    if (exponent_bits == 5 && fraction_bits == 10) {
        /* The library's own conversion of these is hundreds of times slower. */
        decoder->encoding = ENCODING_HALF;
    } else if (exponent_bits > 11 || fraction_bits > 52) {
        decoder->encoding = ENCODING_QUAD;
    }
    if ((int64_t)H5Tget_size(type) != type_size(decoder->plain_type))
        source_note(source, "float%zu is read as %s", 8 * H5Tget_size(type), type_name(decoder->plain_type));
}

static void choose_for_integer(Decoder *decoder, Source *source, hid_t type)
{
    size_t size = H5Tget_size(type);
    bool has_sign = H5Tget_sign(type) == H5T_SGN_2;
    if (size <= 2 && has_sign)
        decoder->plain_type = TYPE_INT16;
    else if (size <= 2)
        decoder->plain_type = size == 1 ? TYPE_UINT8 : TYPE_UINT16;
    else
        decoder->plain_type = size <= 4 && has_sign ? TYPE_INT32 : TYPE_FLOAT64;
    if (size > 4)
        decoder->encoding = has_sign ? ENCODING_INT64 : ENCODING_UINT64;
    if (size > 4 || (int64_t)size != type_size(decoder->plain_type))
        source_note(source, "%sint%zu is widened to %s", has_sign ? "" : "u", 8 * size, type_name(decoder->plain_type));
}

static bool choose_encoding(Decoder *decoder, Source *source, hid_t dataset, hid_t type, Error *error)
{
    H5T_class_t kind = H5Tget_class(type);
    bool matlab_text = strcmp(hdf5_text_attribute(dataset, "MATLAB_class").text, "char") == 0;
    if (kind == H5T_FLOAT) {
        choose_for_float(decoder, source, type);
    } else if (kind == H5T_INTEGER && H5Tget_size(type) <= 8 && !matlab_text) {
        choose_for_integer(decoder, source, type);
    } else if (kind == H5T_BITFIELD && H5Tget_size(type) == 1) {
        decoder->encoding = ENCODING_BITS;
    } else if (kind == H5T_ENUM && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") >= 0) {
        source_note(source, "bool is widened to uint8");
    } else if (kind == H5T_ENUM) {
        hid_t base = H5Tget_super(type);
        choose_for_integer(decoder, source, base);
        hdf5_drop(base);
    } else {
        return refuse_class(source, type, error);
    }
    return true;
}

hid_t hdf5_number_type(hid_t dataset)
{
    hid_t type = H5Dget_type(dataset);
    if (H5Tget_class(type) != H5T_ARRAY)
        return type;
    hid_t number = H5Tget_super(type);
    hdf5_drop(type);
    return number;
}

bool decoder_create(Decoder *decoder, Source *source, hid_t dataset, Error *error)
{
    hid_t type = hdf5_number_type(dataset);
    bool good = choose_encoding(decoder, source, dataset, type, error);
    source->info.type = decoder->plain_type;
    good = good && (source->options.raw || packing_read(decoder, source, dataset, type, error));
    hdf5_drop(type);
    return good;
}

static hid_t number_in_memory(const Decoder *decoder)
{
    switch (decoder->encoding) {
    case ENCODING_BITS:
        return H5Tcopy(H5T_NATIVE_B8);
    case ENCODING_HALF:
        return ieee_type(2, 5);
    case ENCODING_INT64:
        return H5Tcopy(H5T_NATIVE_INT64);
    case ENCODING_UINT64:
        return H5Tcopy(H5T_NATIVE_UINT64);
    case ENCODING_QUAD:
        return ieee_type(16, 15);
    default:
        return H5Tcopy(hdf5_native_type(decoder->plain_type));
    }
}

hid_t decoder_element_type(const Decoder *decoder, int axes, const hsize_t *lengths)
{
    hid_t number = number_in_memory(decoder);
    if (axes <= 0)
        return number;
    hid_t array = H5Tarray_create2(number, axes, lengths);
    hdf5_drop(number);
    return array;
}

bool decoder_works_in_place(const Decoder *decoder, const Source *source)
{
    return (decoder->encoding == ENCODING_PLAIN || decoder->encoding == ENCODING_BITS) &&
           source->info.type == decoder->plain_type;
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = (double)(1024 + fraction) * (double)(1U << exponent) * 0x1p-25;
    if (exponent == 0)
        size = fraction * 0x1p-24;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* `words` is the high half, then the low. Returns whether a double holds the value. */
static bool quad_value(const uint64_t words[2], double *value)
{
    int exponent = (int)(words[0] >> 48 & 0x7FFF);
    uint64_t fraction = (words[0] << 16 | words[1] >> 48) >> 12, rest = words[1] << 4;
    double mantissa = double_from_bits(UINT64_C(1023) << 52 | fraction), size = ldexp(mantissa, exponent - 16383);
    bool exact = rest == 0 && ldexp(size, 16383 - exponent) == mantissa;
    if (exponent == 0x7FFF) {
        size = fraction || rest ? NAN : INFINITY;
        exact = true;
    } else if (exponent == 0) {
        exact = !fraction && !rest;
    }
    *value = words[0] >> 63 ? -size : size;
    return exact;
}

static bool stored_value(const Decoder *decoder, const void *stored, int64_t i, double *value)
{
    const uint64_t *words = stored;
    const int high = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    switch (decoder->encoding) {
    case ENCODING_HALF:
        *value = half_value(((const uint16_t *)stored)[i]);
        return true;
    case ENCODING_INT64:
        *value = (double)(int64_t)words[i];
        return *value < 0x1p63 && (int64_t)*value == (int64_t)words[i];
    case ENCODING_UINT64:
        *value = (double)words[i];
        return *value < 0x1p64 && (uint64_t)*value == words[i];
    case ENCODING_QUAD:
        return quad_value((uint64_t[]){words[2 * i + high], words[2 * i + !high]}, value);
    default:
        *value = element_load(stored, decoder->plain_type, i);
        return true;
    }
}

static double unpack(const Packing *packing, double stored)
{
    double value = stored < 0 ? stored + packing->wrap : stored;
    for (int i = 0; i < packing->missing_count; i++)
        if (stored == packing->missing[i] || value == packing->missing[i])
            return NAN;
    return value < packing->lowest || value > packing->highest ? NAN : value * packing->scale + packing->offset;
}

/* Most netCDF floats need no more than this, which the compiler turns into vectors for a constant type. */
static inline __attribute__((always_inline)) void mask_block(const Packing *packing, void *values, Type type,
                                                             int64_t first, int64_t end)
{
    for (int pass = 0; pass < greatest(packing->missing_count, 1); pass++) {
        double missing = packing->missing_count ? packing->missing[pass] : NAN;
        double lowest = packing->lowest, highest = packing->highest;
        for (int64_t i = first; i < end; i++) {
            double value = element_load(values, type, i);
            bool masked = (value == missing) | (value < lowest) | (value > highest);
            element_store(values, type, i, masked ? NAN : value);
        }
    }
}

static void mask_in_place(const Packing *packing, void *values, Type type, int64_t count, int threads)
{
    enum { BLOCK = 4096 };
#pragma omp parallel for num_threads(threads) if (count > 64 * KIB)
    for (int64_t first = 0; first < count; first += BLOCK)
        if (type == TYPE_FLOAT32)
            mask_block(packing, values, TYPE_FLOAT32, first, least(first + BLOCK, count));
        else
            mask_block(packing, values, TYPE_FLOAT64, first, least(first + BLOCK, count));
}

bool decoder_run(const Decoder *decoder, const Source *source, const void *stored, void *out, int64_t count,
                 int threads, Error *error)
{
    const Packing *packing = &decoder->packing;
    /* Integers keep their type only if none of them is missing. */
    bool unpacks = packing->applies && type_is_float(source->info.type);
    if (stored == out && !(unpacks && (packing->scales || packing->wrap != 0))) {
        if (unpacks)
            mask_in_place(packing, out, source->info.type, count, threads);
        return true;
    }
    int64_t first_lossy = count;
#pragma omp parallel for num_threads(threads) if (count > 64 * KIB) reduction(min : first_lossy)
    for (int64_t i = 0; i < count; i++) {
        double value = 0;
        bool exact = stored_value(decoder, stored, i, &value);
        if (unpacks)
            value = unpack(packing, value);
        if (packing->missing_word && ((const uint64_t *)stored)[i] == packing->missing_word)
            value = NAN;
        if (!exact && !isnan(value))
            first_lossy = least(first_lossy, i);
        element_store(out, source->info.type, i, value);
    }
    if (first_lossy == count)
        return true;
    return error_set(
        error, STATUS_FAILED,
        "%s holds a value near %.17g that would lose bits as float64; if that is acceptable, save it as float64 first",
        source->label, element_load(out, source->info.type, first_lossy));
}
