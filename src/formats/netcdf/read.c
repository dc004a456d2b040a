/* Classic netCDF input. */
#include "formats/blocks.h"
#include "formats/coding.h"
#include "formats/flat.h"
#include "formats/netcdf/conventions.h"
#include "formats/netcdf/header.h"

static const ClassicVariable *find_variable(const ClassicHeader *header, const char *name)
{
    for (int i = 0; i < header->variable_count; i++)
        if (strcmp(header->variables[i].name, name) == 0)
            return &header->variables[i];
    return NULL;
}

static int list_names(const ClassicHeader *header, const char ***names, Arena *arena)
{
    *names = arena_allocate(arena, header->variable_count * sizeof **names);
    for (int i = 0; *names && i < header->variable_count; i++)
        (*names)[i] = arena_format(arena, "/%s", header->variables[i].name);
    return *names ? header->variable_count : 0;
}

static bool serves_another(const ClassicHeader *header, const ClassicVariable *variable)
{
    bool serves = variable->count == 1 && strcmp(header->dimensions[variable->dimensions[0]].name, variable->name) == 0;
    for (int i = 0; i < header->variable_count && !serves; i++) {
        Attributes attributes = header->variables[i].attributes;
        serves = netcdf_is_among(attributes_text(attributes, "coordinates"), variable->name) ||
                 netcdf_is_among(attributes_text(attributes, "grid_mapping"), variable->name) ||
                 netcdf_is_among(attributes_text(attributes, "bounds"), variable->name);
    }
    return serves;
}

/* The file's only variable but for coordinates, or NULL. */
static const ClassicVariable *find_only(const ClassicHeader *header)
{
    enum { MOST_VARIABLES = 64 };
    const ClassicVariable *only = NULL;
    int count = 0;
    for (int i = 0; i < header->variable_count && header->variable_count <= MOST_VARIABLES; i++) {
        const ClassicVariable *variable = &header->variables[i];
        if (header->variable_count == 1 || (variable->type.kind != NUMBER_TEXT && !serves_another(header, variable))) {
            only = variable;
            count++;
        }
    }
    return count == 1 ? only : NULL;
}

static const ClassicVariable *choose_variable(const ClassicHeader *header, Source *source, Error *error)
{
    const char *dataset = source->name.dataset, **names = NULL;
    const ClassicVariable *variable = dataset ? find_variable(header, dataset + 1) : find_only(header);
    if (!variable) {
        int count = list_names(header, &names, source->arena);
        source_refuse_name(source, "variable", "", names, count, error);
        return NULL;
    }
    source->name.dataset = arena_format(source->arena, "/%s", variable->name);
    source->label = array_name_text(source->name, source->arena);
    if (variable->type.kind == NUMBER_TEXT)
        error_set(error, STATUS_FAILED, "%s holds text; save the numbers as an integer or float variable",
                  source->label);
    return source_check_rank(source, variable->count, error) && error_ok(error) ? variable : NULL;
}

static bool read_whole(const ClassicHeader *header, const ClassicVariable *variable, const Source *source, char *out,
                       int64_t bytes)
{
    int64_t records = variable->has_records ? header->dimensions[variable->dimensions[0]].length : 1;
    int64_t size = source->files.own.file->seen.st_size;
    for (int64_t i = 0, at = variable->offset; i < records; i++, at += header->record_bytes)
        if (at > size || file_read_at(source->fd, out + i * (bytes / records), bytes / records, at) != 0)
            return false;
    coding_undo(CODING_BIG_ENDIAN, out, bytes, variable->type.size);
    return true;
}

static void add_coordinate(const ClassicHeader *header, const ClassicVariable *stored, Source *source, Axes *axes,
                           Error *error)
{
    if (!stored || stored->count > MAX_COORDINATE_AXES)
        return;
    Variable variable = {stored->name, stored->count, .type = stored->type, .attributes = stored->attributes};
    for (int i = 0; i < stored->count; i++)
        variable.dimensions[i] = header->dimensions[stored->dimensions[i]];
    char *values = netcdf_add_coordinate(source, axes, &variable);
    if (values && error_ok(source->arena->error) &&
        !read_whole(header, stored, source, values,
                    numbers_bytes(&axes->coordinates[axes->coordinate_count - 1].values)))
        error_set(error, STATUS_FAILED, "%s is truncated: the file is too short to hold its coordinate %.40s",
                  source->label, stored->name);
}

static bool read_axes(Axes *axes, const ClassicHeader *header, const ClassicVariable *variable, Source *source,
                      Error *error)
{
    *axes = (Axes){.count = variable->count, .attributes = netcdf_lasting_attributes(source, variable->attributes)};
    DimensionKind kinds[MAX_AXES] = {0};
    for (int i = 0; i < variable->count; i++) {
        const Dimension *stored = &header->dimensions[variable->dimensions[i]];
        const ClassicVariable *own = find_variable(header, stored->name);
        axes->list[i] = dimension_new(arena_format(source->arena, "%s", stored->name), stored->length);
        kinds[i] = netcdf_dimension_kind(stored->name, own ? own->attributes : (Attributes){0});
        if (source->options.coordinates && own && own->count == 1)
            add_coordinate(header, own, source, axes, error);
    }
    const char **names = source->options.coordinates ? netcdf_related_names(variable->attributes, source->arena) : NULL;
    for (; names && *names; names++)
        if (strcmp(*names, variable->name) != 0)
            add_coordinate(header, find_variable(header, *names), source, axes, error);
    LastAxis said = axes->count >= 3 ? netcdf_last_axis(source, axes, kinds) : LAST_UNKNOWN;
    return error_ok(error) && source_set_shape(source, axes, said, error);
}

static bool probe(Flat *flat, Source *source, Error *error)
{
    Arena brief = {.error = error};
    ClassicHeader header;
    const ClassicVariable *variable =
        classic_read_header(&header, source, &brief) ? choose_variable(&header, source, error) : NULL;
    if (variable) {
        *flat = (Flat){.offset = variable->offset, .big_endian = true, .decoder = decoder_of(variable->type, source)};
        /* The file does not say whether filling was on, and netCDF4-python takes it to have been. */
        if ((source->options.raw ||
             netcdf_read_packing(&flat->decoder, source, variable->type, variable->attributes, true, error)) &&
            read_axes(&flat->axes, &header, variable, source, error))
            flat_in_order(flat);
        if (variable->has_records)
            flat->strides[0] = header.record_bytes;
    }
    arena_release(&brief);
    return error_ok(error);
}

static bool classic_open(Source *source, Error *error)
{
    return flat_source_open(source, probe, error);
}

static int classic_list(Source *source, const char ***names)
{
    Arena brief = {.error = &(Error){0}};
    ClassicHeader header;
    int count = classic_read_header(&header, source, &brief) ? list_names(&header, names, source->arena) : 0;
    arena_release(&brief);
    return count;
}

const Reader CLASSIC_READER = {
    .open = classic_open, .read = flat_source_read, .close = blocks_close, .list = classic_list};
