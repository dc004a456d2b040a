/* Which dimensions make the maps, and which coordinates and attributes go with a variable. */
#include "formats/netcdf/conventions.h"

const char *const NETCDF_ATTRIBUTES[] = {"scale_factor", "add_offset",  "_FillValue",    "missing_value",
                                         "_Unsigned",    "valid_range", "valid_min",     "valid_max",
                                         "units",        "long_name",   "standard_name", "calendar",
                                         "axis",         "coordinates", "grid_mapping",  NULL};

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && !text_same(text, *words))
        words++;
    return *words != NULL;
}

static bool is_horizontal(const char *name, Attributes attributes)
{
    static const char *const NAMES[] = {"x",
                                        "nx",
                                        "xc",
                                        "ni",
                                        "lon",
                                        "lons",
                                        "long",
                                        "longitude",
                                        "longitudes",
                                        "nlon",
                                        "rlon",
                                        "xlon",
                                        "west_east",
                                        "y",
                                        "ny",
                                        "yc",
                                        "nj",
                                        "lat",
                                        "lats",
                                        "latitude",
                                        "latitudes",
                                        "nlat",
                                        "rlat",
                                        "xlat",
                                        "south_north",
                                        "west_east_stag",
                                        "south_north_stag",
                                        NULL};
    static const char *const MEANINGS[] = {"longitude", "grid_longitude", "projection_x_coordinate",
                                           "latitude",  "grid_latitude",  "projection_y_coordinate",
                                           NULL};
    static const char *const UNITS[] = {
        "degrees_east", "degree_east", "degrees_E", "degree_E", "degreesE", "degreeE", "degrees_north",
        "degree_north", "degrees_N",   "degree_N",  "degreesN", "degreeN",  NULL};
    static const char *const AXES[] = {"X", "Y", NULL};
    return is_one_of(name, NAMES) || is_one_of(attributes_text(attributes, "axis"), AXES) ||
           is_one_of(attributes_text(attributes, "standard_name"), MEANINGS) ||
           is_one_of(attributes_text(attributes, "units"), UNITS);
}

DimensionKind netcdf_dimension_kind(const char *name, Attributes of_coordinates)
{
    static const char *const CHANNELS[] = {"rgb",  "rgba",  "c",     "channel", "channels",
                                           "band", "bands", "color", "colour",  NULL};
    if (!name)
        return DIMENSION_UNNAMED;
    if (is_horizontal(name, of_coordinates))
        return DIMENSION_HORIZONTAL;
    return is_one_of(name, CHANNELS) ? DIMENSION_CHANNELS : DIMENSION_OTHER;
}

LastAxis netcdf_last_axis(Source *source, const Axes *axes, const DimensionKind *kinds)
{
    int last = axes->count - 1;
    bool few = axes->list[last].length >= 1 && axes->list[last].length <= MAX_CHANNELS;
    if (axes->count == 3 && source->options.layout != LAYOUT_IMAGE && source->options.layout != LAYOUT_STACK)
        source_note(source, "its netCDF dimensions are read as a stack (frames x rows x columns)");
    if (axes->count != 4 || !few)
        return axes->count > 4 && few && kinds[last] == DIMENSION_CHANNELS ? LAST_CHANNELS : LAST_COLUMNS;
    if (source->options.raw)
        return LAST_CHANNELS;
    source->corrected |= kinds[last] == DIMENSION_HORIZONTAL;
    bool holds_maps = kinds[1] == DIMENSION_HORIZONTAL && kinds[2] == DIMENSION_HORIZONTAL;
    if (kinds[last] == DIMENSION_OTHER && !holds_maps)
        source_warn(source, "its dimensions are read as frames x rows x columns x channels; if the last two are the "
                            "rows and columns, name the last one x, and if not, name it channel");
    return kinds[last] == DIMENSION_HORIZONTAL ? LAST_COLUMNS : LAST_CHANNELS;
}

Attributes netcdf_lasting_attributes(const Source *source, Attributes attributes)
{
    static const char *const LASTING[] = {"units", "long_name", "standard_name", "calendar", NULL};
    Attributes kept = {0};
    if (source->options.raw &&
        (attributes_find(attributes, "scale_factor") || attributes_find(attributes, "add_offset")))
        return kept;
    for (const char *const *name = LASTING; *name; name++)
        if (*attributes_text(attributes, *name))
            attributes_add(&kept, *name, *attributes_find(attributes, *name), source->arena);
    return kept;
}

const char **netcdf_related_names(Attributes attributes, Arena *arena)
{
    enum { MOST_RELATED = 32 };
    char *text = arena_format(arena, "%s %s", attributes_text(attributes, "coordinates"),
                              attributes_text(attributes, "grid_mapping"));
    const char **names = arena_allocate(arena, (MOST_RELATED + 1) * sizeof *names);
    char *rest = NULL;
    for (int i = 0; names && *text && i < MOST_RELATED; i++)
        if (!(names[i] = strtok_r(i ? NULL : text, " :", &rest)))
            break;
    return names;
}

bool netcdf_is_among(const char *names, const char *name)
{
    for (size_t length; *(names += strspn(names, " :")); names += length) {
        length = strcspn(names, " :");
        if (length == strlen(name) && strncmp(names, name, length) == 0)
            return true;
    }
    return false;
}

/* Not those that name other variables, that speak of the range of the values, or that the file's format owns. */
static Attributes lasting_of_coordinate(const Variable *variable, Arena *arena)
{
    static const char *const PASSING[] = {
        "bounds",       "climatology",  "edges",          "formula_terms",  "ancillary_variables", "coordinates",
        "grid_mapping", "actual_range", "valid_range",    "valid_min",      "valid_max",           "GeoTransform",
        "CLASS",        "NAME",         "REFERENCE_LIST", "DIMENSION_LIST", "DIMENSION_LABELS",    NULL};
    Attributes kept = {0};
    for (int i = 0; i < variable->attributes.count; i++) {
        const Attribute *attribute = &variable->attributes.list[i];
        bool lasts = *attribute->name != '_' || strcmp(attribute->name, "_Unsigned") == 0 ||
                     (strcmp(attribute->name, "_FillValue") == 0 && attribute->value.count == 1);
        for (const char *const *name = PASSING; *name; name++)
            lasts &= strcmp(attribute->name, *name) != 0;
        if (lasts && *attribute->name && strncmp(attribute->name, "gpubatch_", strlen("gpubatch_")) != 0)
            attributes_add(&kept, attribute->name, attribute->value, arena);
    }
    return kept;
}

static int64_t id_among(const Axes *axes, const Dimension *dimension)
{
    for (const Dimension *own = axes->list; own < axes->list + axes->count && dimension->name; own++)
        if (own->name && strcmp(own->name, dimension->name) == 0 && own->length == dimension->length)
            return own->id;
    return 0;
}

void *netcdf_add_coordinate(Source *source, Axes *axes, const Variable *variable)
{
    Coordinate coordinate = {.count = variable->count, .values = {variable->type, 1}};
    double bytes = variable->type.size, held = 0;
    for (int i = 0; i < axes->coordinate_count; i++) {
        if (strcmp(axes->coordinates[i].name, variable->name) == 0)
            return NULL;
        held += (double)numbers_bytes(&axes->coordinates[i].values);
    }
    for (int i = 0; i < variable->count; i++) {
        coordinate.ids[i] = id_among(axes, &variable->dimensions[i]);
        bytes *= (double)variable->dimensions[i].length;
    }
    if (!axes_hold(axes, &coordinate) || (variable->count == 2 && coordinate.ids[0] == coordinate.ids[1]))
        return NULL;
    if (variable->type.kind == NUMBER_TEXT && variable->count > 0) {
        source_note(source, "its coordinate %.40s is text, and is left out", variable->name);
        return NULL;
    }
    if (held + bytes > (double)MOST_COORDINATE_BYTES) {
        source_warn(source, "its coordinates take more than %s, so %.40s is left out",
                    text_bytes(MOST_COORDINATE_BYTES).text, variable->name);
        return NULL;
    }
    void *values = arena_allocate(source->arena, (size_t)bytes + sizeof(double));
    coordinate.name = arena_format(source->arena, "%s", variable->name);
    coordinate.values = (Numbers){variable->type, (int64_t)bytes / variable->type.size, values};
    coordinate.attributes = lasting_of_coordinate(variable, source->arena);
    /* A grid mapping is only its attributes, whatever type it has. */
    if (variable->type.kind == NUMBER_TEXT)
        coordinate.values.type = number_type_of(TYPE_INT32);
    if (values)
        axes_add_coordinate(axes, &coordinate, source->arena);
    source->fixed_bytes += (int64_t)bytes;
    return variable->type.kind == NUMBER_TEXT ? NULL : values;
}
