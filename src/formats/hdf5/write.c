#include "formats/hdf5/write.h"

#include "config.h"
#include "formats/coherence.h"
#include "formats/hdf5/base.h"
#include "formats/hdf5/netcdf.h"

enum { OUTPUT_FORMAT_VERSION = 1, PAGE_BYTES = 4096 };

/* One step of the walk down a dataset's path. Returns whether there is more of the file below. */
static bool check_part(hid_t file, const char *label, const char *part, bool last, StoredId *replaced, Arena *arena)
{
    H5L_info_t link;
    if (H5Lexists(file, part, H5P_DEFAULT) <= 0 || H5Lget_info(file, part, &link, H5P_DEFAULT) < 0)
        return false;
    hid_t object = H5Oopen(file, part, H5P_DEFAULT);
    H5I_type_t kind = object < 0 ? H5I_BADID : H5Iget_type(object);
    if (last && kind != H5I_BADID && hdf5_identify(object, ".", &replaced->object))
        stat(hdf5_file_of(object, arena), &replaced->file);
    if (last && kind != H5I_DATASET && link.type == H5L_TYPE_HARD)
        error_set(arena->error, STATUS_REFUSED, "%s:%s is %s, which a dataset may not replace", label, part,
                  kind == H5I_GROUP ? "a group" : "not a dataset that can be read");
    else if (!last && kind != H5I_GROUP)
        error_set(arena->error, STATUS_REFUSED, "%s:%s is not a group, so nothing can be written under it", label,
                  part);
    else if (!last && strcmp(hdf5_file_of(object, arena), hdf5_file_of(file, arena)) != 0)
        error_set(arena->error, STATUS_REFUSED, "%s:%s is a link into %s; name that file as the output", label, part,
                  hdf5_file_of(object, arena));
    hdf5_drop(object);
    return !last && error_ok(arena->error);
}

bool hdf5_check_place(const char *path, const char *dataset, StoredId *replaced, Arena *arena)
{
    HDF5_TURN;
    *replaced = (StoredId){0};
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        return hdf5_fail(arena->error, "%s exists but cannot be opened as HDF5, so it is left alone", path);
    if (netcdf_stored_path(file, dataset, arena) != dataset)
        error_set(arena->error, STATUS_REFUSED,
                  "%s:%s names both a netCDF variable and a dimension, so it cannot be replaced; give the output "
                  "another name",
                  path, dataset);
    size_t length = 0;
    do
        length += 1 + strcspn(dataset + length + 1, "/");
    while (check_part(file, path, arena_text(arena, dataset, length), !dataset[length], replaced, arena));
    hdf5_drop(file);
    return error_ok(arena->error);
}

typedef struct Replaced {
    DatasetPlan *const *datasets;
    int count;
} Replaced;

static herr_t stop_at_once(hid_t object, const char *name, const H5A_info_t *info, void *data)
{
    (void)object, (void)name, (void)info, (void)data;
    return 1;
}

static bool is_bare_group(hid_t file, const char *name)
{
    return H5Aiterate_by_name(file, name, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, stop_at_once, NULL, H5P_DEFAULT) == 0 &&
           H5Oget_comment_by_name(file, name, NULL, 0, H5P_DEFAULT) <= 0;
}

/* Stops the visit at a link that is neither replaced nor a bare group on the way to one that is. */
static herr_t stop_at_other(hid_t file, const char *name, const H5L_info_t *link, void *data)
{
    const Replaced *replaced = data;
    for (int i = 0; i < replaced->count && link->type == H5L_TYPE_HARD; i++) {
        const char *path = replaced->datasets[i]->name + 1;
        if (strncmp(path, name, strlen(name)) == 0 &&
            (!path[strlen(name)] || (path[strlen(name)] == '/' && is_bare_group(file, name))))
            return 0;
    }
    return 1;
}

bool hdf5_holds_only(const char *path, DatasetPlan *const *datasets, int count)
{
    HDF5_TURN;
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), creation = H5Fget_create_plist(file);
    hsize_t user_block = 1;
    H5Pget_userblock(creation, &user_block);
    bool only = user_block == 0 && is_bare_group(file, "/") &&
                H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, stop_at_other, &(Replaced){datasets, count}) == 0;
    hdf5_drop(creation);
    hdf5_drop(file);
    return only;
}

static bool write_attribute(hid_t dataset, const char *name, hid_t type, const void *value)
{
    hid_t space = H5Screate(H5S_SCALAR), attribute = H5Acreate2(dataset, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool good = attribute >= 0 && H5Awrite(attribute, type, value) >= 0;
    good = attribute >= 0 && H5Aclose(attribute) >= 0 && good;
    hdf5_drop(space);
    return good;
}

static bool write_text(hid_t object, const char *name, const char *value)
{
    hid_t text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, H5T_VARIABLE);
    H5Tset_cset(text, H5T_CSET_UTF8);
    bool good = write_attribute(object, name, text, (const void *)&value);
    hdf5_drop(text);
    return good;
}

static bool write_record(hid_t dataset, const DatasetPlan *plan, const Record *record)
{
    const Layout layouts[] = {plan->info.layout, LAYOUT_MATRIX, LAYOUT_VECTOR};
    return write_attribute(dataset, "gpubatch_format", H5T_NATIVE_INT, &(int){OUTPUT_FORMAT_VERSION}) &&
           write_text(dataset, ATTRIBUTE_LAYOUT, layout_name(layouts[plan->dropped_axes])) &&
           write_attribute(dataset, ATTRIBUTE_ALPHA, H5T_NATIVE_INT, &(int){plan->info.alpha}) &&
           write_text(dataset, "gpubatch_version", PACKAGE_VERSION) &&
           write_text(dataset, "gpubatch_job", record->job) &&
           (!record->stamp || write_text(dataset, ATTRIBUTE_STAMP, record->stamp));
}

static bool write_state(hid_t file, const Record *record)
{
    return write_attribute(file, ATTRIBUTE_CHECKPOINT, H5T_NATIVE_INT, &(int){CHECKPOINT_FORMAT_VERSION}) &&
           write_text(file, ATTRIBUTE_STATE, record->state);
}

Grid hdf5_choose_chunk(const ArrayInfo *info)
{
    return grid_fit(array_rect(info), MIB / array_pixel_bytes(info));
}

/* Puts a number for each of our axes into the order of the dataset's dimensions, and returns how many those are. */
static int as_stored(const DatasetPlan *plan, const int64_t ours[MAX_DIMENSIONS], hsize_t stored[MAX_DIMENSIONS])
{
    Axis axes[MAX_DIMENSIONS];
    int count = layout_axes(plan->info.layout, axes) - plan->dropped_axes;
    for (int i = 0; i < count; i++)
        stored[i] = ours[axes[i]];
    return count;
}

static void choose_storage(hid_t creation, const DatasetPlan *plan)
{
    H5Pset_obj_track_times(creation, false);
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    if (plan->level == 0) {
        H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
        return;
    }
    hsize_t chunk[MAX_DIMENSIONS];
    int count = as_stored(
        plan, (int64_t[]){plan->chunk.frames, plan->chunk.rows, plan->chunk.columns, plan->info.channels}, chunk);
    H5Pset_chunk(creation, count, chunk);
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, plan->level);
}

static bool create_dataset(hid_t file, const char *label, DatasetPlan *plan, const Record *record, Error *error)
{
    const ArrayInfo *info = &plan->info;
    hsize_t sizes[MAX_DIMENSIONS];
    int count = as_stored(plan, (int64_t[]){info->frames, info->rows, info->columns, info->channels}, sizes);
    hid_t space = H5Screate_simple(count, sizes, NULL), links = H5Pcreate(H5P_LINK_CREATE),
          creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_create_intermediate_group(links, 1);
    H5Pset_char_encoding(links, H5T_CSET_UTF8);
    choose_storage(creation, plan);
    hid_t dataset =
        H5Dcreate2(file, plan->name, hdf5_native_type(plan->info.type), space, links, creation, H5P_DEFAULT);
    bool good = dataset >= 0 && write_record(dataset, plan, record);
    plan->offset = good && plan->level == 0 && array_bytes(&plan->info) > 0 ? (int64_t)H5Dget_offset(dataset) : 0;
    if (!good || plan->offset < 0)
        hdf5_fail(error, "cannot write %s:%s", label, plan->name);
    if (dataset >= 0 && H5Dclose(dataset) < 0)
        hdf5_fail(error, "cannot write %s:%s", label, plan->name);
    hdf5_drop(creation);
    hdf5_drop(links);
    hdf5_drop(space);
    return error_ok(error);
}

bool hdf5_lay_out(const char *path, const char *label, DatasetPlan *const *datasets, int count, const Record *record,
                  Error *error)
{
    HDF5_TURN;
    struct stat before;
    bool fresh = stat(path, &before) == 0 && before.st_size == 0;
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_alignment(access, MIB, PAGE_BYTES);
    hid_t file = fresh ? H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, access) : H5Fopen(path, H5F_ACC_RDWR, access);
    if (file < 0)
        hdf5_fail(error, "cannot write %s", label);
    hdf5_drop(access);
    /* All are removed first, so that the new ones can take their space. */
    for (int i = 0; i < count && error_ok(error); i++)
        if (H5Lexists(file, datasets[i]->name, H5P_DEFAULT) > 0 && H5Ldelete(file, datasets[i]->name, H5P_DEFAULT) < 0)
            hdf5_fail(error, "cannot replace %s:%s", label, datasets[i]->name);
    /* A long job with many outputs would otherwise make a file that grows with the square of its length. */
    bool once = (int64_t)strlen(record->job) * (count - 1) > MIB;
    char pointer[256] = "";
    text_append(pointer, sizeof pointer, "# recorded with %s", count > 0 ? datasets[0]->name : "");
    text_make_printable(pointer);
    for (int i = 0; i < count && error_ok(error); i++) {
        datasets[i]->path = path;
        datasets[i]->label = label;
        create_dataset(file, label, datasets[i], once && i > 0 ? &(Record){pointer, record->stamp} : record, error);
    }
    if (error_ok(error) && record->state && !write_state(file, record))
        hdf5_fail(error, "cannot write %s", label);
    if (file >= 0 && H5Fclose(file) < 0)
        hdf5_fail(error, "cannot write %s", label);
    return error_ok(error);
}

static void fail_writing(const ChunkWriter *writer, Error *error)
{
    hdf5_fail(error, "cannot write %s:%s", writer->plan->label, writer->plan->name);
}

void chunk_writer_open(ChunkWriter *writer, const DatasetPlan *plan, Error *error)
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
    hsize_t offset[MAX_DIMENSIONS];
    as_stored(writer->plan, (int64_t[]){place.frame, place.row, place.column, 0}, offset);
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
