/* A dataset's type, and what to ask the library for. */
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

/* The bytes of the least IEEE format that holds it. The library's own conversion of float16 is very slow. */
static int float_size(hid_t type)
{
    size_t sign = 0, exponent_at = 0, exponent_bits = 0, fraction_at = 0, fraction_bits = 0;
    H5Tget_fields(type, &sign, &exponent_at, &exponent_bits, &fraction_at, &fraction_bits);
    if (exponent_bits == 5 && fraction_bits == 10)
        return 2;
    if (exponent_bits <= 8 && fraction_bits <= 23)
        return 4;
    return exponent_bits <= 11 && fraction_bits <= 52 ? 8 : 16;
}

/* The library widens all but those of 64 bits without loss. */
static Decoder decode_integers(Source *source, hid_t type)
{
    Decoder decoder = decoder_of(hdf5_stored_type(type), source);
    if (decoder.stored.size > 4)
        decoder.stored.size = 8;
    else
        decoder.stored = number_type_of(decoder.plain_type);
    return decoder;
}

bool hdf5_choose_decoder(Hdf5Header *header, Source *source, hid_t dataset, hid_t type, Error *error)
{
    H5T_class_t kind = H5Tget_class(type);
    bool matlab_text = strcmp(hdf5_text_attribute(dataset, "MATLAB_class").text, "char") == 0;
    header->decoder = decoder_of(number_type_of(TYPE_UINT8), source);
    if (kind == H5T_FLOAT) {
        header->decoder = decoder_of((NumberType){NUMBER_FLOAT, float_size(type)}, source);
    } else if (kind == H5T_INTEGER && H5Tget_size(type) <= 8 && !matlab_text) {
        header->decoder = decode_integers(source, type);
    } else if (kind == H5T_BITFIELD && H5Tget_size(type) == 1) {
        header->is_bits = true;
    } else if (kind == H5T_ENUM && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") >= 0) {
        source_note(source, "bool is widened to uint8");
    } else if (kind == H5T_ENUM) {
        hid_t base = H5Tget_super(type);
        header->decoder = decode_integers(source, base);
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

static hid_t number_in_memory(const Hdf5Header *header)
{
    NumberType stored = header->decoder.stored;
    if (stored.kind == NUMBER_FLOAT && (stored.size == 2 || stored.size == 16))
        return ieee_type(stored.size, stored.size == 2 ? 5 : 15);
    return H5Tcopy(header->is_bits ? H5T_NATIVE_B8 : hdf5_native_type(stored));
}

hid_t hdf5_element_type(const Hdf5Header *header, int axes, const hsize_t *lengths)
{
    hid_t number = number_in_memory(header);
    if (axes <= 0)
        return number;
    hid_t array = H5Tarray_create2(number, axes, lengths);
    hdf5_drop(number);
    return array;
}
