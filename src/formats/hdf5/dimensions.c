/* The names and coordinates of a dataset's dimensions, from its scales or its labels. */
#include "formats/hdf5/attributes.h"
#include "formats/hdf5/input.h"
#include "formats/hdf5/netcdf.h"

#include <limits.h>

/* NULL if it has none. */
static const char *leaf_of(hid_t object, Arena *arena)
{
    char path[PATH_MAX] = "";
    if (object < 0 || H5Iget_name(object, path, sizeof path) <= 0)
        return NULL;
    return arena_format(arena, "%s", path_leaf(netcdf_shown_path(path, arena)));
}

static void read_labels(Axes *axes, int count, hid_t dataset, Arena *arena)
{
    hid_t attribute = H5Aopen(dataset, ATTRIBUTE_LABELS, H5P_DEFAULT), type = H5Aget_type(attribute),
          space = H5Aget_space(attribute);
    char *labels[MAX_AXES] = {0};
    if (H5Tis_variable_str(type) > 0 && H5Sget_simple_extent_npoints(space) == count &&
        H5Aread(attribute, type, (void *)labels) >= 0)
        for (int i = 0; i < count; i++) {
            axes->list[i].name = labels[i] && *labels[i] ? arena_format(arena, "%.255s", labels[i]) : NULL;
            H5free_memory(labels[i]);
        }
    hdf5_drop(space);
    hdf5_drop(type);
    hdf5_drop(attribute);
}

static void add_coordinate(Axes *axes, Source *source, hid_t dataset)
{
    Arena brief = {.error = source->arena->error};
    hid_t space = H5Dget_space(dataset), type = H5Dget_type(dataset);
    hsize_t lengths[H5S_MAX_RANK];
    Variable variable = {.name = leaf_of(dataset, &brief),
                         .count = H5Sget_simple_extent_dims(space, lengths, NULL),
                         .type = hdf5_plain_type(type),
                         .attributes = hdf5_read_attributes(dataset, NULL, &brief)};
    bool usable = variable.name && variable.count >= 0 && variable.count <= MAX_COORDINATE_AXES &&
                  !netcdf_is_bare_dimension(dataset);
    for (int i = 0; i < variable.count && usable; i++) {
        hid_t dimension = netcdf_open_dimension(dataset, i);
        variable.dimensions[i] = (Dimension){.length = (int64_t)lengths[i], .name = leaf_of(dimension, &brief)};
        hdf5_drop(dimension);
    }
    Axes with = *axes;
    void *values = usable ? netcdf_add_coordinate(source, &with, &variable) : NULL;
    if (!values || H5Dread(dataset, hdf5_native_type(variable.type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0)
        *axes = with;
    else
        source_warn(source, "its coordinate %.40s cannot be read, and is left out", variable.name);
    hdf5_drop(type);
    hdf5_drop(space);
    arena_release(&brief);
}

static void add_related(Axes *axes, Source *source, hid_t dataset, Attributes attributes)
{
    char path[PATH_MAX] = "";
    const char **names = netcdf_related_names(attributes, source->arena);
    for (H5Iget_name(dataset, path, sizeof path); names && *names; names++) {
        const char *beside = arena_format(source->arena, "%.*s%s", (int)(path_leaf(path) - path), path, *names);
        H5L_info_t link;
        bool is_here = !strchr(*names, '/') && H5Lget_info(dataset, beside, &link, H5P_DEFAULT) >= 0 &&
                       link.type == H5L_TYPE_HARD && strcmp(beside, path) != 0;
        hid_t related = is_here ? H5Dopen2(dataset, beside, H5P_DEFAULT) : -1;
        if (related >= 0)
            add_coordinate(axes, source, related);
        hdf5_drop(related);
    }
}

void hdf5_read_dimensions(Axes *axes, int count, DimensionKind *kinds, Source *source, hid_t dataset,
                          Attributes attributes)
{
    if (hdf5_has_attribute(dataset, ATTRIBUTE_LABELS))
        read_labels(axes, count, dataset, source->arena);
    for (int i = 0; i < count; i++) {
        hid_t dimension = netcdf_open_dimension(dataset, i);
        if (dimension < 0)
            continue;
        Arena brief = {.error = source->arena->error};
        axes->list[i].name = leaf_of(dimension, source->arena);
        kinds[i] =
            netcdf_dimension_kind(axes->list[i].name, hdf5_read_attributes(dimension, NETCDF_ATTRIBUTES, &brief));
        if (source->options.coordinates)
            add_coordinate(axes, source, dimension);
        arena_release(&brief);
        hdf5_drop(dimension);
    }
    if (source->options.coordinates)
        add_related(axes, source, dataset, attributes);
}
