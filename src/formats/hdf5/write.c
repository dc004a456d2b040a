/* HDF5 output, and netCDF-4, which is HDF5 with dimensions. */
#include "formats/hdf5/write.h"

#include "config.h"
#include "formats/box.h"
#include "formats/coherence.h"
#include "formats/hdf5/attributes.h"
#include "formats/hdf5/output.h"
#include "formats/hdf5/record.h"

enum { OUTPUT_FORMAT_VERSION = 1, PAGE_BYTES = 4096 };

/* What netCDF adds; NULL for plain HDF5. */
typedef struct Scales {
    bool (*detach)(hid_t file, const char *name);
    bool (*remove_unused)(hid_t file, Arena *arena);
    bool (*attach)(hid_t file, const StoredArray *array, Arena *arena);
} Scales;

/* Chunks of about a mebibyte, of whole rows where those fit. Their frames differ only along the last frame axis. */
static const char *fit(StoredArray *array, Arena *arena)
{
    (void)arena;
    const ArrayInfo *info = &array->info;
    Axes axes = array_axes(info);
    int frames = axes_frame_count(&axes);
    /* HDF5 has no chunks for a single number or an empty array. */
    array->chunked = array->level > 0 && info->layout != LAYOUT_SCALAR && array_bytes(info) > 0;
    array->chunk = grid_fit(array_rect(info), MIB / array_pixel_bytes(info));
    while (array->chunked && frames > 1 && axes.list[frames - 1].length % array->chunk.frames != 0)
        array->chunk.frames--;
    return NULL;
}

static bool write_int(hid_t object, const char *name, int32_t value)
{
    return hdf5_write_attribute(object, name, (Numbers){number_type_of(TYPE_INT32), 1, &value});
}

static bool write_text(hid_t object, const char *name, const char *value)
{
    return hdf5_write_texts(object, name, &value, 0);
}

static bool write_record(hid_t dataset, const StoredArray *plan, const Record *record)
{
    const Layout layouts[] = {plan->info.layout, LAYOUT_MATRIX, LAYOUT_VECTOR};
    return write_int(dataset, "gpubatch_format", OUTPUT_FORMAT_VERSION) &&
           write_text(dataset, ATTRIBUTE_LAYOUT, layout_name(layouts[plan->dropped_axes])) &&
           write_int(dataset, ATTRIBUTE_ALPHA, plan->info.alpha) &&
           write_text(dataset, "gpubatch_version", PACKAGE_VERSION) &&
           write_text(dataset, "gpubatch_job", record->job) &&
           (!record->stamp || write_text(dataset, ATTRIBUTE_STAMP, record->stamp));
}

static bool write_state(hid_t file, const Record *record)
{
    return write_int(file, ATTRIBUTE_CHECKPOINT, CHECKPOINT_FORMAT_VERSION) &&
           write_text(file, ATTRIBUTE_STATE, record->state);
}

static bool write_labels(hid_t dataset, const Axes *axes)
{
    const char *labels[MAX_AXES];
    for (int i = 0; i < axes->count; i++)
        labels[i] = axes->list[i].name ? axes->list[i].name : "";
    return !*axes_label(axes).text || hdf5_write_texts(dataset, ATTRIBUTE_LABELS, labels, axes->count);
}

static bool write_meaning(hid_t dataset, const Axes *axes, const Numbers *fill)
{
    bool good = !fill || hdf5_write_attribute(dataset, "_FillValue", *fill);
    for (int i = 0; i < axes->attributes.count && good; i++)
        good = hdf5_write_attribute(dataset, axes->attributes.list[i].name, axes->attributes.list[i].value);
    return good;
}

static void as_sizes(const int64_t numbers[MAX_AXES], hsize_t sizes[MAX_AXES])
{
    for (int i = 0; i < MAX_AXES; i++)
        sizes[i] = numbers[i];
}

static void choose_storage(hid_t creation, const StoredArray *plan, int count)
{
    H5Pset_obj_track_times(creation, false);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    if (!plan->chunked) {
        H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
        return;
    }
    Axes axes = array_axes(&plan->info);
    Box first = box_around(&axes, grid_piece(plan->chunk, array_rect(&plan->info), 0));
    hsize_t chunk[MAX_AXES];
    as_sizes(first.count, chunk);
    H5Pset_chunk(creation, count, chunk);
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, plan->level);
}

static bool create_dataset(hid_t file, StoredArray *plan, const Record *record, bool is_netcdf, Error *error)
{
    Axes axes = stored_axes(plan);
    hsize_t sizes[MAX_AXES] = {0};
    for (int i = 0; i < axes.count; i++)
        sizes[i] = axes.list[i].length;
    hid_t space = H5Screate_simple(axes.count, sizes, NULL), links = H5Pcreate(H5P_LINK_CREATE),
          creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    H5Pset_char_encoding(links, H5T_CSET_UTF8);
    choose_storage(creation, plan, axes.count);
    double nan = 0;
    Numbers fill = {number_type_of(plan->info.type), 1, &nan};
    bool fills = is_netcdf && type_is_float(plan->info.type);
    element_store(&nan, plan->info.type, 0, NAN);
    if (fills)
        H5Pset_fill_value(creation, hdf5_native_type(fill.type), &nan);
    if (is_netcdf)
        H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    hid_t dataset = H5Dcreate2(file, plan->name, hdf5_native_type(fill.type), space, links, creation, H5P_DEFAULT);
    bool good = dataset >= 0 && write_meaning(dataset, &axes, fills ? &fill : NULL) &&
                write_record(dataset, plan, record) && (is_netcdf || write_labels(dataset, &axes));
    plan->offset = good && !plan->chunked && array_bytes(&plan->info) > 0 ? (int64_t)H5Dget_offset(dataset) : 0;
    if (!good || plan->offset < 0)
        hdf5_fail(error, "cannot write %s:%s", plan->label, plan->name);
    if (dataset >= 0 && H5Dclose(dataset) < 0)
        hdf5_fail(error, "cannot write %s:%s", plan->label, plan->name);
    hdf5_drop(creation);
    hdf5_drop(links);
    hdf5_drop(space);
    return error_ok(error);
}

/* netCDF adds only to a file that keeps the order in which its parts were made. */
static hid_t open_for_writing(const char *path, bool is_netcdf)
{
    struct stat before;
    bool fresh = stat(path, &before) == 0 && before.st_size == 0;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_alignment(access, MIB, PAGE_BYTES);
    if (is_netcdf) {
        H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST);
        H5Pset_obj_track_times(creation, false);
        H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
        H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    }
    hid_t file = fresh ? H5Fcreate(path, H5F_ACC_TRUNC, creation, access) : H5Fopen(path, H5F_ACC_RDWR, access);
    /* Closing them would clear the library's reason. */
    if (file >= 0) {
        hdf5_drop(creation);
        hdf5_drop(access);
    }
    return file;
}

/* All are removed first, so that the new ones can take their space. */
static void remove_old(hid_t file, StoredArray *const *datasets, int count, const Scales *scales, Arena *arena)
{
    for (int i = 0; i < count && error_ok(arena->error); i++) {
        const char *name = datasets[i]->name;
        if (H5Lexists(file, name, H5P_DEFAULT) > 0 &&
            ((scales && !scales->detach(file, name)) || H5Ldelete(file, name, H5P_DEFAULT) < 0))
            hdf5_fail(arena->error, "cannot replace %s:%s", datasets[i]->label, name);
    }
    if (scales && error_ok(arena->error) && !scales->remove_unused(file, arena))
        hdf5_fail(arena->error, "cannot write %s", datasets[0]->label);
}

static bool lay_out(StoredArray *const *datasets, int count, const Record *record, const Scales *scales, Arena *arena)
{
    HDF5_TURN;
    Error *error = arena->error;
    const char *label = datasets[0]->label;
    hid_t file = open_for_writing(datasets[0]->path, scales != NULL);
    if (file < 0)
        return hdf5_fail(error, "cannot write %s", label);
    remove_old(file, datasets, count, scales, arena);
    /* A long job with many outputs would otherwise make a file that grows with the square of its length. */
    bool once = (int64_t)strlen(record->job) * (count - 1) > MIB;
    char pointer[256] = "";
    text_append(pointer, sizeof pointer, "# recorded with %s", datasets[0]->name);
    text_make_printable(pointer);
    for (int i = 0; i < count && error_ok(error); i++)
        create_dataset(file, datasets[i], once && i > 0 ? &(Record){pointer, record->stamp} : record, scales != NULL,
                       error);
    for (int i = 0; i < count && scales && error_ok(error); i++)
        if (!scales->attach(file, datasets[i], arena))
            hdf5_fail(error, "cannot write the dimensions of %s:%s", label, datasets[i]->name);
    if (error_ok(error) && record->state && !write_state(file, record))
        hdf5_fail(error, "cannot write %s", label);
    if (H5Fclose(file) < 0)
        hdf5_fail(error, "cannot write %s", label);
    return error_ok(error);
}

static bool lay_out_hdf5(StoredArray *const *datasets, int count, const Record *record, Arena *arena)
{
    return lay_out(datasets, count, record, NULL, arena);
}

const Writer HDF5_WRITER = {.compresses = true,
                            .fit = fit,
                            .lay_out = lay_out_hdf5,
                            .check_place = hdf5_check_place,
                            .holds_only = hdf5_holds_only,
                            .read_stamp = hdf5_read_stamp,
                            .change_stamp = hdf5_change_stamp};

#ifdef HAVE_HDF5_HL
static bool lay_out_netcdf(StoredArray *const *datasets, int count, const Record *record, Arena *arena)
{
    return lay_out(datasets, count, record, &(Scales){scales_detach, scales_remove_unused, scales_attach}, arena);
}

const Writer NETCDF_WRITER = {.compresses = true,
                              .keeps_coordinates = true,
                              .fit = fit,
                              .lay_out = lay_out_netcdf,
                              .check_place = scales_check_place,
                              .holds_only = hdf5_holds_only,
                              .read_stamp = hdf5_read_stamp,
                              .change_stamp = hdf5_change_stamp};
#endif

static void fail_writing(const ChunkWriter *writer, Error *error)
{
    hdf5_fail(error, "cannot write %s:%s", writer->plan->label, writer->plan->name);
}

void chunk_writer_open(ChunkWriter *writer, const StoredArray *plan, Error *error)
{
    HDF5_TURN;
    coherence_drop_pages(plan->path); /* the library's writes are widened where there are no locks */
    *writer = (ChunkWriter){plan, H5Fopen(plan->path, H5F_ACC_RDWR, H5P_DEFAULT)};
    writer->dataset = writer->file < 0 ? -1 : H5Dopen2(writer->file, plan->name, H5P_DEFAULT);
    if (writer->dataset < 0)
        fail_writing(writer, error);
}

void chunk_writer_put(const ChunkWriter *writer, Rect place, const void *data, int64_t bytes, Error *error)
{
    HDF5_TURN;
    Axes axes = array_axes(&writer->plan->info);
    Box box = box_around(&axes, place);
    hsize_t offset[MAX_AXES];
    as_sizes(box.first, offset);
    if (error_ok(error) && H5Dwrite_chunk(writer->dataset, H5P_DEFAULT, 0, offset, bytes, data) < 0)
        fail_writing(writer, error);
}

void chunk_writer_close(ChunkWriter *writer, Error *error)
{
    HDF5_TURN;
    if (writer->dataset > 0 && H5Dclose(writer->dataset) < 0)
        fail_writing(writer, error);
    if (writer->file > 0 && H5Fclose(writer->file) < 0)
        fail_writing(writer, error);
    *writer = (ChunkWriter){0};
}
