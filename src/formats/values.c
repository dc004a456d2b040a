#include "formats/values.h"

static Type type_holding(NumberType stored)
{
    if (stored.kind == NUMBER_FLOAT)
        return stored.size <= 4 ? TYPE_FLOAT32 : TYPE_FLOAT64;
    if (stored.size <= 2 && stored.kind == NUMBER_SIGNED)
        return TYPE_INT16;
    if (stored.size <= 2)
        return stored.size == 1 ? TYPE_UINT8 : TYPE_UINT16;
    return stored.size <= 4 && stored.kind == NUMBER_SIGNED ? TYPE_INT32 : TYPE_FLOAT64;
}

Decoder decoder_of(NumberType stored, Source *source)
{
    Decoder decoder = {stored, type_holding(stored), NO_UNPACKING};
    source->info.type = decoder.plain_type;
    if (number_type_same(stored, number_type_of(decoder.plain_type)))
        return decoder;
    if (stored.kind == NUMBER_FLOAT)
        source_note(source, "float%d is read as %s", 8 * stored.size, type_name(decoder.plain_type));
    else
        source_note(source, "%sint%d is widened to %s", stored.kind == NUMBER_SIGNED ? "" : "u", 8 * stored.size,
                    type_name(decoder.plain_type));
    return decoder;
}

void decoder_mark_missing(Decoder *decoder, Source *source, double missing, const char *name)
{
    Unpacking *unpacking = &decoder->unpacking;
    unpacking->applies = true;
    unpacking->missing[unpacking->missing_count++] = real_round(decoder->plain_type, missing);
    source->info.type = type_as_float(source->info.type);
    source_note(source, "its %s value %g becomes NaN", name, missing);
}

bool decoder_works_in_place(const Decoder *decoder, const Source *source)
{
    return number_type_same(decoder->stored, number_type_of(source->info.type));
}

int64_t decoder_copies(const Decoder *decoder, const Source *source)
{
    return decoder_works_in_place(decoder, source) ? 0 : divide_up(decoder->stored.size, type_size(source->info.type));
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
    NumberType type = decoder->stored;
    if (type.size == type_size(decoder->plain_type) && type.size < 8) {
        *value = element_load(stored, decoder->plain_type, i);
    } else if (type.kind == NUMBER_FLOAT && type.size == 2) {
        *value = half_value(((const uint16_t *)stored)[i]);
    } else if (type.size == 16) {
        return quad_value((uint64_t[]){words[2 * i + high], words[2 * i + !high]}, value);
    } else if (type.size == 8 && type.kind == NUMBER_SIGNED) {
        *value = (double)(int64_t)words[i];
        return *value < 0x1p63 && (int64_t)*value == (int64_t)words[i];
    } else if (type.size == 8 && type.kind == NUMBER_UNSIGNED) {
        *value = (double)words[i];
        return *value < 0x1p64 && (uint64_t)*value == words[i];
    } else {
        *value = numbers_at(&(Numbers){type, i + 1, stored}, i);
    }
    return true;
}

static double unpack(const Unpacking *packing, double stored)
{
    double value = stored < 0 ? stored + packing->wrap : stored;
    for (int i = 0; i < packing->missing_count; i++)
        if (stored == packing->missing[i] || value == packing->missing[i])
            return NAN;
    return value < packing->lowest || value > packing->highest ? NAN : value * packing->scale + packing->offset;
}

/* Most netCDF floats need no more than this, which the compiler turns into vectors for a constant type. */
static inline __attribute__((always_inline)) void mask_block(const Unpacking *packing, void *values, Type type,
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

static void mask_in_place(const Unpacking *packing, void *values, Type type, int64_t count, int threads)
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
    const Unpacking *packing = &decoder->unpacking;
    /* Integers keep their type only if none of them is missing. */
    bool unpacks = packing->applies && (packing->scales || type_is_float(source->info.type));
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
