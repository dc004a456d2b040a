/* Where the habits of one field give stored values a meaning that the file does not spell out. */
#include "formats/hdf5/input.h"

typedef struct Subject {
    hid_t dataset;
    const char *path; /* as the job names it */
    const Unpacking *packing;
    int bits; /* of a stored integer, negative if it is signed; 0 for a float */
} Subject;

static bool file_has(const Subject *subject, const char *path)
{
    return H5Lexists(subject->dataset, path, H5P_DEFAULT) > 0;
}

static bool is_eos_with_offset(const Subject *subject)
{
    if (!subject->packing->scales || subject->packing->offset == 0 || subject->packing->scale == 0)
        return false;
    return file_has(subject, "/HDFEOS") || file_has(subject, "/HDFEOS INFORMATION") ||
           H5Aexists_by_name(subject->dataset, "/", "HDFEOSVersion", H5P_DEFAULT) > 0 ||
           H5Aexists_by_name(subject->dataset, "/", "StructMetadata.0", H5P_DEFAULT) > 0 ||
           hdf5_has_attribute(subject->dataset, "calibrated_nt") ||
           hdf5_has_attribute(subject->dataset, "add_offset_err");
}

static bool is_packed_with_float_range(const Subject *subject)
{
    static const char *const NAMES[] = {"valid_range", "valid_min", "valid_max"};
    const Unpacking *packing = subject->packing;
    bool found = false, applied = isfinite(packing->lowest) || isfinite(packing->highest);
    for (int i = 0; i < COUNT_OF(NAMES) && subject->bits && packing->scales && applied; i++) {
        hid_t attribute = H5Aopen(subject->dataset, NAMES[i], H5P_DEFAULT), type = H5Aget_type(attribute);
        found |= H5Tget_class(type) == H5T_FLOAT;
        hdf5_drop(type);
        hdf5_drop(attribute);
    }
    return found;
}

static bool is_uint32(const Subject *subject)
{
    return subject->bits == 32;
}

static bool is_dectris_uint16(const Subject *subject)
{
    return subject->bits == 16 && (hdf5_has_attribute(subject->dataset, "image_nr_low") ||
                                   file_has(subject, "/entry/instrument/detector/detectorSpecific"));
}

static bool is_big_data_viewer(const Subject *subject)
{
    return subject->bits == -16 && subject->path[1] == 't' && text_ends_with(subject->path, "/cells");
}

/* A row with a range warns once such a value is read. One with NaN there warns from the header alone. */
static const struct {
    bool (*applies)(const Subject *subject);
    Suspect suspect;
} CONVENTIONS[] = {
    {is_eos_with_offset,
     {NAN, NAN,
      "in HDF-EOS files, MODIS means scale_factor * (stored - add_offset), which is not how it is unpacked here; if "
      "this product does, copy it with raw = yes and eval that formula"}},
    {is_packed_with_float_range,
     {NAN, NAN,
      "its valid range is of floats, and is compared with the packed values; if it is meant for unpacked ones, copy "
      "it with raw = yes and unpack it with eval"}},
    {is_uint32,
     {UINT32_MAX, UINT32_MAX,
      "it holds 4294967295, with which detectors mark gaps and dead pixels; to mask them, copy it with raw = yes as x, "
      "and eval where(x == 4294967295, nan, x)"}},
    {is_dectris_uint16,
     {UINT16_MAX, UINT16_MAX,
      "it holds 65535, with which this detector marks gaps and dead pixels; to mask them, copy it with raw = yes as x, "
      "and eval where(x == 65535, nan, x)"}},
    {is_big_data_viewer,
     {INT16_MIN, -1,
      "it holds negative values, and BigDataViewer keeps uint16 in int16 datasets; to read them as unsigned, copy it "
      "with raw = yes as x, and eval where(x < 0, x + 65536, x) with dtype = uint16"}},
};

void hdf5_check_conventions(Source *source, hid_t dataset, const Decoder *decoder)
{
    Subject subject = {.dataset = dataset, .path = source->name.dataset, .packing = &decoder->unpacking};
    hid_t type = hdf5_number_type(dataset);
    if (H5Tget_class(type) == H5T_INTEGER)
        subject.bits = (H5Tget_sign(type) == H5T_SGN_2 ? -8 : 8) * (int)H5Tget_size(type);
    hdf5_drop(type);
    for (int i = 0; i < COUNT_OF(CONVENTIONS); i++) {
        const Suspect *suspect = &CONVENTIONS[i].suspect;
        if (!CONVENTIONS[i].applies(&subject))
            continue;
        if (isnan(suspect->low))
            source_warn(source, "%s", suspect->warning);
        else if (!decoder->unpacking.scales)
            source->suspect = suspect;
    }
}

/* As MATLAB, AnnData and h5sparse mark one. */
bool hdf5_is_sparse_matrix(hid_t object)
{
    Label encoding = hdf5_text_attribute(object, "encoding-type");
    return H5Iget_type(object) == H5I_GROUP &&
           (hdf5_has_attribute(object, "MATLAB_sparse") || hdf5_has_attribute(object, "h5sparse_format") ||
            strcmp(encoding.text, "csr_matrix") == 0 || strcmp(encoding.text, "csc_matrix") == 0);
}
