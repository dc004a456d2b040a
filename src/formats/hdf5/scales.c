/* netCDF-4's dimensions and coordinates, which are HDF5's dimension scales. */
#include "formats/hdf5/attributes.h"
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/output.h"
#include "formats/netcdf/conventions.h"

#include <hdf5_hl.h>
#include <inttypes.h>
#include <limits.h>

static const char *const NAMING[] = {"coordinates", "grid_mapping", NULL};

static bool is_in_use(hid_t scale)
{
    hid_t attribute = H5Aopen(scale, "REFERENCE_LIST", H5P_DEFAULT), space = H5Aget_space(attribute);
    bool used = H5Sget_simple_extent_npoints(space) > 0;
    hdf5_drop(space);
    hdf5_drop(attribute);
    return used;
}

bool scales_check_place(const char *path, const char *dataset, StoredId *replaced, Arena *arena)
{
    if (!hdf5_check_place(path, dataset, replaced, arena))
        return false;
    HDF5_TURN;
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), old = H5Dopen2(file, dataset, H5P_DEFAULT);
    if (old >= 0 && hdf5_is_scale(old) && is_in_use(old))
        error_set(arena->error, STATUS_REFUSED,
                  "%s:%s is a dimension of other variables, so it cannot be replaced; give the output another name",
                  path, dataset);
    hdf5_drop(old);
    hdf5_drop(file);
    return error_ok(arena->error);
}

bool scales_detach(hid_t file, const char *name)
{
    H5L_info_t link;
    bool is_here = H5Lget_info(file, name, &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_HARD;
    hid_t dataset = is_here ? H5Dopen2(file, name, H5P_DEFAULT) : -1, space = H5Dget_space(dataset);
    bool good = true;
    for (int axis = 0; axis < H5Sget_simple_extent_ndims(space) && hdf5_has_attribute(dataset, "DIMENSION_LIST");
         axis++) {
        hid_t scale = netcdf_open_dimension(dataset, axis);
        good &= scale < 0 || H5DSdetach_scale(dataset, scale, axis) >= 0;
        hdf5_drop(scale);
    }
    hdf5_drop(space);
    hdf5_drop(dataset);
    return good;
}

/* What a file holds. */
typedef struct Survey {
    Arena *arena;
    const char *named; /* by the attributes of its variables */
    const char **ours;
    int our_count;
} Survey;

static bool survey_dataset(hid_t dataset, void *data)
{
    Survey *survey = data;
    Attributes attributes = hdf5_read_attributes(dataset, NAMING, survey->arena);
    for (int i = 0; i < attributes.count; i++)
        if (!strstr(survey->named, attributes_text(attributes, attributes.list[i].name)))
            survey->named = arena_format(survey->arena, "%s %s", survey->named,
                                         attributes_text(attributes, attributes.list[i].name));
    char path[PATH_MAX] = "";
    if (hdf5_is_our_coordinate(dataset, ".") && H5Iget_name(dataset, path, sizeof path) > 0) {
        survey->ours = arena_grow(survey->arena, (void *)survey->ours, survey->our_count, sizeof *survey->ours);
        if (survey->ours)
            survey->ours[survey->our_count++] = arena_format(survey->arena, "%s", path);
    }
    return !error_ok(survey->arena->error);
}

/* The other coordinates go first, since they use the dimensions. */
bool scales_remove_unused(hid_t file, Arena *arena)
{
    Survey survey = {.arena = arena, .named = ""};
    hdf5_visit_datasets(file, survey_dataset, &survey);
    bool good = error_ok(arena->error);
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < survey.our_count && good; i++) {
            hid_t dataset = H5Dopen2(file, survey.ours[i], H5P_DEFAULT);
            bool unused = dataset >= 0 && hdf5_is_scale(dataset) == pass &&
                          !(pass ? is_in_use(dataset) : netcdf_is_among(survey.named, path_leaf(survey.ours[i])));
            hdf5_drop(dataset);
            good =
                !unused || (scales_detach(file, survey.ours[i]) && H5Ldelete(file, survey.ours[i], H5P_DEFAULT) >= 0);
        }
    return good;
}

/* A variable that is being given its dimensions. */
typedef struct Target {
    hid_t group, variable;
    Axes axes;
    hid_t scales[MAX_AXES];
    const char *names[MAX_AXES];
    Arena *arena;
} Target;

/* Old files number their dimensions by their order. */
static bool count_dimension(hid_t dataset, void *data)
{
    int32_t *next = data;
    double number = -1;
    hdf5_number_attribute(dataset, DIMENSION_NUMBER, &number, 1);
    if (hdf5_is_scale(dataset))
        *next = (int32_t)fmin(number < 0 ? *next + 1 : fmax(*next, number + 1), INT32_MAX - 1);
    return false;
}

/* netCDF allows no slash, control character or last space. Other variables name it among others, so no space at all. */
static const char *name_for_netcdf(const char *wanted, int attempt, Arena *arena)
{
    char *name = arena_format(arena, attempt ? "%.200s_%d" : "%.200s", wanted, attempt);
    text_make_one_line(name);
    for (char *at = name; *at; at++)
        if (strchr("/ :?", *at) || (at == name && *at == '.'))
            *at = '_';
    return name;
}

static bool holds_values(hid_t dataset, const Coordinate *coordinate, Arena *arena)
{
    hid_t space = H5Dget_space(dataset), type = H5Dget_type(dataset);
    Numbers found = {hdf5_plain_type(type), H5Sget_simple_extent_npoints(space)};
    hdf5_drop(type);
    hdf5_drop(space);
    Arena brief = {.error = arena->error};
    bool same =
        found.count == coordinate->values.count && found.type.kind != NUMBER_TEXT && !netcdf_is_bare_dimension(dataset);
    void *values = same ? arena_allocate(&brief, numbers_bytes(&found) + 1) : NULL;
    found.data = values;
    same = values && H5Dread(dataset, hdf5_native_type(found.type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0 &&
           numbers_same(&found, &coordinate->values);
    Attributes attributes = hdf5_read_attributes(dataset, NULL, &brief);
    for (int i = 0; i < coordinate->attributes.count && same; i++) {
        const Numbers *other = attributes_find(attributes, coordinate->attributes.list[i].name);
        same = other && numbers_same(other, &coordinate->attributes.list[i].value);
    }
    arena_release(&brief);
    return same;
}

static bool can_be_dimension(const Target *target, hid_t dataset, int axis)
{
    const Coordinate *coordinate = axes_coordinate_of(&target->axes, axis);
    hid_t space = H5Dget_space(dataset);
    bool fits = hdf5_is_scale(dataset) && H5Sget_simple_extent_ndims(space) == 1 &&
                H5Sget_simple_extent_npoints(space) == target->axes.list[axis].length;
    hdf5_drop(space);
    return fits && (coordinate ? holds_values(dataset, coordinate, target->arena) : netcdf_is_bare_dimension(dataset));
}

static bool can_be_coordinate(const Target *target, hid_t dataset, const Coordinate *coordinate)
{
    bool same = !hdf5_is_scale(dataset) && holds_values(dataset, coordinate, target->arena);
    for (int i = 0; i < coordinate->count && same; i++)
        same = H5DSis_attached(dataset, target->scales[axes_place_of(&target->axes, coordinate->ids[i])], i) > 0;
    return same;
}

/* Without a coordinate, it is a dimension alone, and has no values. */
static hid_t create(const Target *target, const char *name, int count, const hsize_t *lengths,
                    const Coordinate *coordinate)
{
    hid_t space = H5Screate_simple(count, lengths, NULL), creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t type = coordinate ? hdf5_native_type(coordinate->values.type) : H5T_IEEE_F32BE;
    H5Pset_obj_track_times(creation, false);
    H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    hid_t dataset = H5Dcreate2(target->group, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool good = dataset >= 0 && H5Oset_comment(dataset, OUR_COORDINATE) >= 0 &&
                (!coordinate || H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, coordinate->values.data) >= 0);
    for (int i = 0; coordinate && i < coordinate->attributes.count && good; i++) {
        const Attribute *attribute = &coordinate->attributes.list[i];
        if (strcmp(attribute->name, "_FillValue") != 0 ||
            number_type_same(attribute->value.type, coordinate->values.type))
            good = hdf5_write_attribute(dataset, attribute->name, attribute->value);
    }
    hdf5_drop(creation);
    hdf5_drop(space);
    if (!good)
        hdf5_drop(dataset);
    return good ? dataset : -1;
}

static bool create_dimension(Target *target, int axis)
{
    const Coordinate *coordinate = axes_coordinate_of(&target->axes, axis);
    const char *name = target->names[axis];
    int64_t length = target->axes.list[axis].length;
    int32_t number = 0;
    hdf5_visit_datasets(target->group, count_dimension, &number);
    hid_t scale = target->scales[axis] = create(target, name, 1, &(hsize_t){length}, coordinate);
    return scale >= 0 &&
           H5DSset_scale(scale,
                         coordinate ? name : arena_format(target->arena, BARE_DIMENSION ".%10" PRId64, length)) >= 0 &&
           hdf5_write_attribute(scale, DIMENSION_NUMBER, (Numbers){number_type_of(TYPE_INT32), 1, &number});
}

/* If the file has another dimension of that name, this one gets a number after it. */
static bool attach_dimension(Target *target, int axis)
{
    const Axes *axes = &target->axes;
    bool is_channel = axes->has_channels && axis == axes->count - 1 && !axes->list[axis].name;
    const char *wanted = arena_format(target->arena, "%s", is_channel ? "channel" : axes_name(axes, axis).text);
    for (int attempt = 0; target->scales[axis] <= 0 && error_ok(target->arena->error); attempt++) {
        const char *name = target->names[axis] = name_for_netcdf(wanted, attempt, target->arena);
        if (H5Lexists(target->group, name, H5P_DEFAULT) <= 0 && !create_dimension(target, axis))
            return false;
        hid_t found = target->scales[axis] > 0 ? -1 : H5Dopen2(target->group, name, H5P_DEFAULT);
        bool fits = found >= 0 && can_be_dimension(target, found, axis);
        for (int i = 0; i < axis; i++)
            fits &= !text_same(target->names[i], name);
        if (fits)
            target->scales[axis] = found;
        else
            hdf5_drop(found);
    }
    return error_ok(target->arena->error) && H5DSattach_scale(target->variable, target->scales[axis], axis) >= 0;
}

/* Returns its name in the file, or NULL. */
static const char *add_coordinate(const Target *target, const Coordinate *coordinate)
{
    const char *name = NULL;
    for (int attempt = 0; error_ok(target->arena->error); attempt++) {
        name = name_for_netcdf(coordinate->name, attempt, target->arena);
        if (H5Lexists(target->group, name, H5P_DEFAULT) <= 0)
            break;
        hid_t found = H5Dopen2(target->group, name, H5P_DEFAULT);
        bool fits = found >= 0 && can_be_coordinate(target, found, coordinate);
        hdf5_drop(found);
        if (fits)
            return name;
    }
    hsize_t lengths[MAX_COORDINATE_AXES] = {0};
    for (int i = 0; i < coordinate->count; i++)
        lengths[i] = target->axes.list[axes_place_of(&target->axes, coordinate->ids[i])].length;
    hid_t dataset = name ? create(target, name, coordinate->count, lengths, coordinate) : -1;
    bool good = dataset >= 0;
    for (int i = 0; i < coordinate->count && good; i++)
        good = H5DSattach_scale(dataset, target->scales[axes_place_of(&target->axes, coordinate->ids[i])], i) >= 0;
    return dataset >= 0 && H5Dclose(dataset) >= 0 && good ? name : NULL;
}

static bool add_other_coordinates(const Target *target)
{
    const Axes *axes = &target->axes;
    const char *lists[] = {"", ""};
    for (const Coordinate *own = axes->coordinates; own < axes->coordinates + axes->coordinate_count; own++) {
        if (!axes_hold(axes, own) ||
            (own->count == 1 && own == axes_coordinate_of(axes, axes_place_of(axes, own->ids[0]))))
            continue;
        const char *name = add_coordinate(target, own);
        const char **list = &lists[attributes_find(own->attributes, "grid_mapping_name") != NULL];
        if (!name)
            return false;
        *list = arena_format(target->arena, "%s%s%s", *list, **list ? " " : "", name);
    }
    for (int i = 0; i < COUNT_OF(lists); i++)
        if (*lists[i] && !hdf5_write_attribute(target->variable, NAMING[i], numbers_of_text(lists[i])))
            return false;
    return true;
}

/* The classic model has no strings, groups or unsigned types, and readers fail on a file that claims it and has them.
 */
static bool leave_classic_model(hid_t file)
{
    return !hdf5_has_attribute(file, "_nc3_strict") || H5Adelete(file, "_nc3_strict") >= 0;
}

bool scales_attach(hid_t file, const StoredArray *array, Arena *arena)
{
    Target target = {.group = H5Gopen2(file, path_folder(array->name, arena), H5P_DEFAULT),
                     .variable = H5Dopen2(file, array->name, H5P_DEFAULT),
                     .axes = stored_axes(array),
                     .arena = arena};
    bool good = target.group >= 0 && target.variable >= 0 && leave_classic_model(file);
    for (int axis = 0; axis < target.axes.count && good; axis++)
        good = attach_dimension(&target, axis);
    good = good && add_other_coordinates(&target);
    for (int axis = 0; axis < target.axes.count; axis++)
        good &= target.scales[axis] <= 0 || H5Dclose(target.scales[axis]) >= 0;
    hdf5_drop(target.variable);
    hdf5_drop(target.group);
    return good;
}
