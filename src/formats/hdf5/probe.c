/* HDF5 input: from the name of a dataset to all that reading it needs to know. */
#include "formats/hdf5/attributes.h"
#include "formats/hdf5/input.h"
#include "formats/hdf5/netcdf.h"

static void refuse_name(const Source *source, hid_t file, const char *remark, Error *error)
{
    const char **paths = NULL;
    int count = hdf5_list_arrays(file, &paths, source->arena);
    source_refuse_name(source, "dataset", remark, paths, count, error);
}

static bool take_only_array(Source *source, hid_t file, Error *error)
{
    const char **paths = NULL;
    int count = hdf5_list_arrays(file, &paths, source->arena);
    if (count > 1)
        count = netcdf_leave_out_coordinates(file, paths, count, source->arena);
    if (count == 1)
        source->name.dataset = paths[0];
    else
        refuse_name(source, file, "", error);
    return count == 1;
}

static hid_t open_as_dataset(const Source *source, hid_t named_file, hid_t file, const char *path, Error *error)
{
    hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    if (object < 0) {
        Error reason = {0};
        hdf5_fail(&reason, "cannot open %s", source->label);
        error_set(
            error, STATUS_FAILED,
            "%s; it is damaged, or has a type newer than this HDF5 library, such as complex; save it as plain numbers",
            reason.message);
    } else if (hdf5_is_sparse_matrix(object)) {
        error_set(error, STATUS_FAILED, "%s is a sparse matrix; save it as a dense one, in MATLAB with full()",
                  source->label);
    } else if (H5Iget_type(object) != H5I_DATASET) {
        refuse_name(source, named_file, " (that is a group)", error);
    } else if (netcdf_is_bare_dimension(object)) {
        refuse_name(source, named_file, " (that is a netCDF dimension, and has no values)", error);
    } else {
        return object;
    }
    hdf5_drop(object);
    return -1;
}

static hid_t open_named_dataset(Source *source, Location *location, Error *error)
{
    location->file = source->files.list[0];
    hid_t named_file = hdf5_open_input(location->file, error), dataset = -1;
    if (named_file >= 0 && (source->name.dataset || take_only_array(source, named_file, error))) {
        source->label = array_name_text(source->name, source->arena);
        location->path = netcdf_stored_path(named_file, source->name.dataset, source->arena);
        Error own = {0};
        Absence absence = ABSENT_NOTHING;
        hid_t file = hdf5_follow_links(location, source, &absence, &own);
        if (absence == ABSENT_NAME)
            refuse_name(source, named_file, "", error);
        else if (file < 0)
            error_set(error, STATUS_FAILED, "%s", own.message);
        else
            dataset = open_as_dataset(source, named_file, file, location->path, error);
        hdf5_drop(file);
    }
    hdf5_drop(named_file);
    return dataset;
}

/* The records that a variable lacks read as its fill value. */
static const Storage *pad_variable(const Storage *storage, Source *source, hid_t dataset, hid_t element, Error *error)
{
    hsize_t lengths[H5S_MAX_RANK];
    memcpy(lengths, storage->lengths, storage->axes * sizeof *lengths);
    if (storage->is_virtual || !netcdf_is_variable(dataset) ||
        !netcdf_extend_lengths(dataset, storage->location.file, lengths, error))
        return storage;
    source->corrected = true;
    double bytes = (double)H5Tget_size(element);
    for (int i = 0; i < storage->axes; i++)
        bytes *= (double)lengths[i];
    hdf5_note_absent(source, bytes, "its last records were never written", error);
    return hdf5_pad_storage(storage, lengths, netcdf_fill(dataset, element, source->arena), source);
}

/* Bytes have so few values that their default fill counts only where the writer had filling turned on. */
static bool default_fill_counts(hid_t dataset, hid_t type)
{
    hid_t creation = H5Tget_size(type) == 1 ? H5Dget_create_plist(dataset) : -1;
    bool counts = creation < 0 || hdf5_has_own_fill(creation);
    hdf5_drop(creation);
    return counts && netcdf_is_variable(dataset);
}

static Attributes read_meaning(Hdf5Header *header, Source *source, hid_t dataset, Error *error)
{
    Attributes attributes = hdf5_read_attributes(dataset, NETCDF_ATTRIBUTES, source->arena);
    hid_t type = hdf5_number_type(dataset);
    if (hdf5_choose_decoder(header, source, dataset, type, error) && !source->options.raw)
        netcdf_read_packing(&header->decoder, source, hdf5_stored_type(type), attributes,
                            default_fill_counts(dataset, type), error);
    hdf5_drop(type);
    return attributes;
}

static bool read_header(Hdf5Header *header, Source *source, Location location, hid_t dataset, Error *error)
{
    source->files.own.file = location.file;
    if (!hdf5_identify(dataset, ".", &source->files.own.object))
        return hdf5_fail(error, "cannot read %s", source->label);
    Attributes attributes = read_meaning(header, source, dataset, error);
    hid_t stored = H5Dget_type(dataset);
    hsize_t cell[H5S_MAX_RANK];
    int inner = H5Tget_class(stored) == H5T_ARRAY ? H5Tget_array_dims2(stored, cell) : 0;
    hid_t element = hdf5_element_type(header, inner, cell);
    header->storage = hdf5_find_storage(source, location, dataset, element, error);
    if (header->storage && !source->options.raw)
        header->storage = pad_variable(header->storage, source, dataset, element, error);
    hdf5_drop(element);
    hdf5_drop(stored);
    if (!header->storage || !error_ok(error))
        return error_set(error, STATUS_FAILED, "out of host memory");
    if (!source->options.raw)
        hdf5_check_conventions(source, dataset, &header->decoder);
    return hdf5_read_shape(&header->shape, source, dataset, header->storage, attributes, error);
}

bool hdf5_probe(Hdf5Header *header, Source *source, Error *error)
{
    Location location;
    hid_t dataset = open_named_dataset(source, &location, error);
    bool good = dataset >= 0 && read_header(header, source, location, dataset, error);
    hdf5_drop(dataset);
    hdf5_release_mappings(source);
    return good;
}
