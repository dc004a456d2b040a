#include "formats/hdf5/netcdf.h"

#include "formats/hdf5/attributes.h"
#include "formats/netcdf/conventions.h"

#define RENAMED_PREFIX "_nc4_non_coord_"
#define DIMENSION_NUMBERS "_Netcdf4Coordinates"

bool netcdf_is_bare_dimension(hid_t dataset)
{
    return strncmp(hdf5_text_attribute(dataset, "NAME").text, BARE_DIMENSION, strlen(BARE_DIMENSION)) == 0;
}

const char *netcdf_stored_path(hid_t file, const char *path, Arena *arena)
{
    const char *leaf = path_leaf(path);
    const char *renamed = arena_format(arena, "%.*s" RENAMED_PREFIX "%s", (int)(leaf - path), path, leaf);
    return H5Lexists(file, renamed, H5P_DEFAULT) > 0 ? renamed : path;
}

const char *netcdf_shown_path(const char *path, Arena *arena)
{
    const char *leaf = path_leaf(path);
    if (strncmp(leaf, RENAMED_PREFIX, strlen(RENAMED_PREFIX)) != 0)
        return path;
    return arena_format(arena, "%.*s%s", (int)(leaf - path), path, leaf + strlen(RENAMED_PREFIX));
}

typedef struct Visit {
    bool (*visit)(hid_t dataset, void *data);
    void *data;
} Visit;

static herr_t visit_link(hid_t group, const char *name, const H5L_info_t *link, void *data)
{
    const Visit *visit = data;
    hid_t dataset = link->type == H5L_TYPE_HARD ? H5Dopen2(group, name, H5P_DEFAULT) : -1;
    bool done = dataset >= 0 && visit->visit(dataset, visit->data);
    hdf5_drop(dataset);
    return done;
}

void hdf5_visit_datasets(hid_t object, bool (*visit)(hid_t dataset, void *data), void *data)
{
    H5Lvisit_by_name(object, "/", H5_INDEX_NAME, H5_ITER_NATIVE, visit_link, &(Visit){visit, data}, H5P_DEFAULT);
}

typedef struct Numbered {
    double number;
    hid_t found;
} Numbered;

bool hdf5_is_scale(hid_t dataset)
{
    return strcmp(hdf5_text_attribute(dataset, "CLASS").text, "DIMENSION_SCALE") == 0;
}

static bool has_number(hid_t dataset, void *data)
{
    Numbered *wanted = data;
    double number = 0;
    if (hdf5_number_attribute(dataset, DIMENSION_NUMBER, &number, 1) != 1 || number != wanted->number ||
        !hdf5_is_scale(dataset))
        return false;
    wanted->found = H5Oopen(dataset, ".", H5P_DEFAULT);
    return true;
}

static hid_t open_attached_scale(hid_t dataset, int axis)
{
    hid_t attribute = H5Aopen(dataset, "DIMENSION_LIST", H5P_DEFAULT), space = H5Aget_space(attribute),
          type = H5Tvlen_create(H5T_STD_REF_OBJ), scale = -1;
    hvl_t lists[H5S_MAX_RANK];
    hssize_t count = H5Sget_simple_extent_npoints(space);
    if (axis < count && count <= H5S_MAX_RANK && H5Aread(attribute, type, lists) >= 0) {
        if (lists[axis].len > 0)
            scale = H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, lists[axis].p);
        for (int i = 0; i < count; i++)
            H5free_memory(lists[i].p);
    }
    hdf5_drop(type);
    hdf5_drop(space);
    hdf5_drop(attribute);
    return scale;
}

/* A dimension's own coordinates have no scales attached. */
hid_t netcdf_open_dimension(hid_t variable, int axis)
{
    if (hdf5_has_attribute(variable, "DIMENSION_LIST"))
        return open_attached_scale(variable, axis);
    if (axis == 0)
        return hdf5_is_scale(variable) ? H5Oopen(variable, ".", H5P_DEFAULT) : -1;
    double numbers[H5S_MAX_RANK];
    if (hdf5_number_attribute(variable, DIMENSION_NUMBERS, numbers, H5S_MAX_RANK) <= axis)
        return -1;
    Numbered wanted = {numbers[axis], -1};
    hdf5_visit_datasets(variable, has_number, &wanted);
    return wanted.found;
}

static bool has_marks(hid_t dataset)
{
    return hdf5_has_attribute(dataset, DIMENSION_NUMBER) || hdf5_has_attribute(dataset, DIMENSION_NUMBERS) ||
           netcdf_is_bare_dimension(dataset);
}

bool netcdf_is_variable(hid_t dataset)
{
    if (hdf5_has_attribute(dataset, ATTRIBUTE_LAYOUT))
        return false;
    if (has_marks(dataset) || H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT) > 0 ||
        H5Aexists_by_name(dataset, "/", "_nc3_strict", H5P_DEFAULT) > 0)
        return true;
    hid_t dimension = netcdf_open_dimension(dataset, 0);
    bool marked = dimension >= 0 && has_marks(dimension);
    hdf5_drop(dimension);
    return marked;
}

int netcdf_leave_out_coordinates(hid_t file, const char **paths, int count, Arena *arena)
{
    static const char *const NAMING[] = {"coordinates", "grid_mapping", "bounds", NULL};
    enum { MOST_VARIABLES = 64 };
    const char *named = "";
    int kept = 0;
    for (int i = 0; i < count && count <= MOST_VARIABLES; i++) {
        hid_t dataset = H5Dopen2(file, paths[i], H5P_DEFAULT);
        Attributes attributes = hdf5_read_attributes(dataset, NAMING, arena);
        for (const char *const *name = NAMING; *name; name++)
            named = arena_format(arena, "%s %s", named, attributes_text(attributes, *name));
        if (hdf5_is_scale(dataset))
            named = arena_format(arena, "%s %s", named, path_leaf(paths[i]));
        hdf5_drop(dataset);
    }
    for (int i = 0; i < count; i++)
        if (!netcdf_is_among(named, path_leaf(paths[i])))
            paths[kept++] = paths[i];
    return kept;
}

/* A variable's unlimited axes. */
typedef struct Unlimited {
    int axes;
    bool any, is_unlimited[H5S_MAX_RANK];
    hsize_t lengths[H5S_MAX_RANK];
    ObjectId dimensions[H5S_MAX_RANK];
} Unlimited;

static Unlimited find_unlimited(hid_t variable)
{
    Unlimited found = {0};
    hsize_t limits[H5S_MAX_RANK];
    hid_t space = H5Dget_space(variable);
    found.axes = H5Sget_simple_extent_dims(space, found.lengths, limits);
    hdf5_drop(space);
    for (int axis = 0; axis < found.axes; axis++) {
        hid_t dimension = limits[axis] == H5S_UNLIMITED ? netcdf_open_dimension(variable, axis) : -1;
        found.is_unlimited[axis] = dimension >= 0 && hdf5_identify(dimension, ".", &found.dimensions[axis]);
        found.any |= found.is_unlimited[axis];
        hdf5_drop(dimension);
    }
    return found;
}

/* The length of each unlimited dimension of one file. */
typedef struct DimensionTable {
    struct stat file;
    struct Counted {
        ObjectId dimension;
        hsize_t length;
    } * list;
    int count;
    Arena arena;
} DimensionTable;

static struct Counted *find_counted(const DimensionTable *table, ObjectId dimension)
{
    for (int i = 0; i < table->count; i++)
        if (memcmp(&table->list[i].dimension, &dimension, sizeof dimension) == 0)
            return &table->list[i];
    return NULL;
}

static bool count_variable(hid_t dataset, void *data)
{
    DimensionTable *table = data;
    Unlimited found = netcdf_is_bare_dimension(dataset) ? (Unlimited){0} : find_unlimited(dataset);
    for (int axis = 0; axis < found.axes; axis++) {
        if (!found.is_unlimited[axis])
            continue;
        struct Counted *counted = find_counted(table, found.dimensions[axis]);
        if (!counted) {
            table->list = arena_grow(&table->arena, table->list, table->count, sizeof *table->list);
            if (!table->list)
                return true;
            counted = &table->list[table->count++];
            *counted = (struct Counted){found.dimensions[axis]};
        }
        counted->length = found.lengths[axis] > counted->length ? found.lengths[axis] : counted->length;
    }
    return false;
}

/* It opens every variable, so the last one is kept for the other variables of its file. */
static const DimensionTable *list_dimensions(hid_t variable, const SourceFile *file, Error *error)
{
    static DimensionTable last;
    if (!file->grows && file_unchanged(&last.file, &file->seen))
        return &last;
    arena_release(&last.arena);
    last = (DimensionTable){.arena.error = error};
    hdf5_visit_datasets(variable, count_variable, &last);
    if (!error_ok(error))
        return NULL;
    last.file = file->seen;
    return &last;
}

bool netcdf_extend_lengths(hid_t variable, const SourceFile *file, hsize_t *lengths, Error *error)
{
    Unlimited ours = find_unlimited(variable);
    const DimensionTable *table = ours.any ? list_dimensions(variable, file, error) : NULL;
    bool longer = false;
    for (int axis = 0; table && axis < ours.axes; axis++) {
        const struct Counted *counted = ours.is_unlimited[axis] ? find_counted(table, ours.dimensions[axis]) : NULL;
        if (counted && counted->length > lengths[axis]) {
            lengths[axis] = counted->length;
            longer = true;
        }
    }
    return longer;
}

void *netcdf_fill(hid_t variable, hid_t element, Arena *arena)
{
    void *fill = arena_allocate(arena, H5Tget_size(element) + sizeof(double));
    hid_t attribute = H5Aopen(variable, "_FillValue", H5P_DEFAULT), space = H5Aget_space(attribute);
    if (fill && (H5Sget_simple_extent_npoints(space) != 1 || H5Aread(attribute, element, fill) < 0)) {
        hid_t type = H5Dget_type(variable);
        uint64_t word = 0;
        double value = netcdf_default_fill(hdf5_stored_type(type), &word);
        memcpy(fill, word ? (void *)&word : (void *)&value, sizeof word);
        hid_t integer = value < 0 ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
        H5Tconvert(word ? integer : H5T_NATIVE_DOUBLE, element, 1, fill, NULL, H5P_DEFAULT);
        hdf5_drop(type);
    }
    hdf5_drop(space);
    hdf5_drop(attribute);
    return fill;
}
