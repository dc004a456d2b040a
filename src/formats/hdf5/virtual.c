/*
 * The mappings of a virtual dataset. The library keeps every source open, and reads the fill value wherever it cannot
 * open one, so it is asked only what the mappings are. Sources are found and measured here, and read in
 * transfer.c.
 */
/* NOLINTBEGIN(misc-no-recursion): bounded by DEEPEST_VIRTUAL, and by halving */
#include "formats/hdf5/select.h"

#include <limits.h>
#include <malloc.h>
#include <search.h>
#include <unistd.h>

enum { DEEPEST_VIRTUAL = 8, MOST_SOURCES = 1 << 20, SERIES_LOOKAHEAD = 16 };
/* Several inputs of several items may be open at once, and all share the process's descriptors. */
enum { MOST_OPEN_PARTS = 64, DESCRIPTORS_A_PART = 128 };

/* Measured with HDF5 1.10. */
#define LIBRARY_MAPPING_BYTES (16 * KIB)
#define OPEN_FILE_BYTES (768 * KIB)

/* A dataset that has been looked at, and the parts that it added to the source. */
typedef struct Known {
    SourcePart self;
    const Storage *storage; /* NULL if it is at fault, or is still being looked at */
    int first_part, end_part;
} Known;

typedef struct Finder {
    Source *source;
    hid_t element;
    void *known; /* a search tree */
    Arena brief; /* holds what is in it */
    int depth;
} Finder;

/* One mapping as the file has it. */
typedef struct Rule {
    char file[PATH_MAX], dataset[PATH_MAX];
    hid_t from, to;
} Rule;

/* A virtual dataset while its mappings are added. */
typedef struct Virtual {
    Finder *finder;
    Storage *storage;
    hsize_t ends[H5S_MAX_RANK]; /* of the mappings */
    bool endless[H5S_MAX_RANK];
} Virtual;

static Storage *find_storage(Finder *finder, Location location, const char *name, hid_t dataset, Error *error);

static int compare_known(const void *left, const void *right)
{
    const SourcePart *a = &((const Known *)left)->self, *b = &((const Known *)right)->self;
    if (a->file != b->file)
        return (uintptr_t)a->file < (uintptr_t)b->file ? -1 : 1;
    return memcmp(&a->object, &b->object, sizeof a->object);
}

static const Storage *look_at(Finder *finder, Known *known, hid_t file, Location location, Error *error)
{
    Source *source = finder->source;
    const char *name = arena_format(&finder->brief, "%s:%s", location.file->path, location.path);
    hid_t dataset = H5Dopen2(file, location.path, H5P_DEFAULT);
    known->first_part = source->files.part_count;
    if (dataset < 0)
        hdf5_fail(error, "%s is damaged, or is not a dataset", name);
    else
        known->storage = find_storage(finder, location, name, dataset, error);
    hdf5_drop(dataset);
    source_files_add_part(&source->files, known->self, source->arena);
    known->end_part = source->files.part_count;
    return known->storage;
}

/* Many mappings may share a source, which is looked at once. */
static const Storage *recall_or_look_at(Finder *finder, hid_t file, Location location, Error *error)
{
    SourceFiles *files = &finder->source->files;
    Known *fresh = arena_allocate(&finder->brief, sizeof *fresh);
    if (!fresh)
        return NULL;
    fresh->self.file = location.file;
    hdf5_identify(file, location.path, &fresh->self.object);
    Known **found = tsearch(fresh, &finder->known, compare_known);
    if (!found)
        return NULL;
    const Known *known = *found;
    if (known == fresh)
        return look_at(finder, fresh, file, location, error);
    if (!known->storage)
        error_set(error, STATUS_FAILED, "%s:%s is a source of itself", location.file->path, location.path);
    for (int i = known->first_part; i < known->end_part && files->part_count <= MOST_SOURCES; i++)
        source_files_add_part(files, files->parts[i], finder->source->arena);
    return known->storage;
}

/* "%b" is the number of a file in a series, and "%%" a plain sign. */
static const char *numbered(const char *name, int64_t number, Arena *arena)
{
    char text[PATH_MAX] = "";
    for (const char *sign; (sign = strchr(name, '%')) && sign[1]; name = sign + 2)
        text_append(text, sizeof text, sign[1] == 'b' ? "%.*s%lld" : "%.*s%%", (int)(sign - name), name,
                    (long long)number);
    return arena_format(arena, "%s%s", text, name);
}

static bool is_numbered(const char *name)
{
    for (const char *sign; (sign = strchr(name, '%')) && sign[1]; name = sign + 2)
        if (sign[1] == 'b')
            return true;
    return false;
}

/* Opens the file that holds a rule's source. If there is none, `absence` says so beside the error. */
static hid_t locate_source(const Virtual *virtual, const Rule *rule, int64_t number, Location *location,
                           Absence *absence, Error *error)
{
    Source *source = virtual->finder->source;
    Arena brief = {.error = error};
    const char *name = numbered(rule->file, number, &brief), *path = name;
    *location = (Location){virtual->storage->location.file, numbered(rule->dataset, number, &brief)};
    if (strcmp(name, ".") != 0)
        path = hdf5_find_file(name, location->file, "HDF5_VDS_PREFIX", &brief);
    if (!path)
        error_set(error, STATUS_FAILED, "%s:%s is missing; restore the file beside %s", name, location->path,
                  location->file->path);
    else if (strcmp(name, ".") != 0)
        location->file = source_files_add_path(&source->files, path, source->arena, error);
    *absence = path ? ABSENT_NOTHING : ABSENT_NAME;
    hid_t file = error_ok(error) ? hdf5_follow_links(location, source, absence, error) : -1;
    arena_release(&brief);
    return file;
}

static const Storage *find_source(const Virtual *virtual, const Rule *rule, int64_t number, Absence *absence,
                                  Error *error)
{
    Location location;
    hid_t file = locate_source(virtual, rule, number, &location, absence, error);
    const Storage *storage = file < 0 ? NULL : recall_or_look_at(virtual->finder, file, location, error);
    hdf5_drop(file);
    if (!storage)
        error_set(error, STATUS_FAILED, "out of host memory");
    return storage;
}

static bool refuse_source(const Storage *source, const char *problem, Error *error)
{
    return error_set(error, STATUS_FAILED, "%s:%s is %s; restore it", source->location.file->path,
                     source->location.path + 1, problem);
}

static void reach(Virtual *virtual, hid_t to)
{
    hsize_t lowest[H5S_MAX_RANK], highest[H5S_MAX_RANK];
    if (H5Sget_select_npoints(to) > 0 && H5Sget_select_bounds(to, lowest, highest) >= 0)
        for (int i = 0; i < virtual->storage->axes; i++)
            virtual->ends[i] = highest[i] >= virtual->ends[i] ? highest[i] + 1 : virtual->ends[i];
}

static bool keep_mapping(Storage *storage, hid_t to, hid_t from, const Storage *source, Arena *arena)
{
    Mapping *mappings = arena_grow(arena, storage->mappings, storage->mapping_count, sizeof *mappings);
    if (!mappings)
        return false;
    storage->mappings = mappings;
    Mapping *mapping = &mappings[storage->mapping_count];
    mapping->source = source;
    bool kept = selection_keep(&mapping->to, to, arena) && selection_keep(&mapping->from, from, arena);
    storage->mapping_count += kept;
    return kept;
}

/* Adds what the source holds of the mapping, which must be all unless it `may_lag`. Drops both spaces. */
static void add_mapping(Virtual *virtual, hid_t to, hid_t from, const Storage *source, bool may_lag, Error *error)
{
    hssize_t wanted = H5Sget_select_npoints(to), held = 0;
    hid_t whole = select_all(source), held_to = -1, held_from = -1;
    bool fits = H5Sget_select_npoints(from) == wanted && H5Sget_simple_extent_ndims(from) == source->axes;
    if (fits && wanted > 0 && H5Sget_select_npoints(whole) > 0) {
        held_to = H5Sselect_project_intersection(from, to, whole);
        held_from = H5Sselect_project_intersection(from, from, whole);
        held = H5Sget_select_npoints(held_to);
    }
    reach(virtual, to);
    if (!fits || held < 0)
        refuse_source(source, "not of the shape that its mapping expects", error);
    else if (held < wanted && !may_lag)
        refuse_source(source, "smaller than its mapping", error);
    else if (held > 0 && !keep_mapping(virtual->storage, held_to, held_from, source, virtual->finder->source->arena))
        refuse_source(source, "mapped in a way that cannot be read", error);
    const hid_t spaces[] = {held_from, held_to, whole, from, to};
    for (int i = 0; i < COUNT_OF(spaces); i++)
        hdf5_drop(spaces[i]);
}

/* A rule for "all" of a source does not say what shape that had. One that has grown or shrunk did so by whole rows. */
static hid_t select_limited_source(const Rule *rule, hid_t to, const Storage *source)
{
    if (H5Sget_select_type(rule->from) != H5S_SEL_ALL)
        return H5Scopy(rule->from);
    hsize_t lengths[H5S_MAX_RANK], row = 1, wanted = H5Sget_select_npoints(to);
    for (int i = 1; i < source->axes; i++)
        row *= lengths[i] = source->lengths[i];
    lengths[0] = row ? wanted / row : 0;
    hid_t from = select_all(&(Storage){.axes = source->axes, .lengths = lengths});
    if (lengths[0] != source->lengths[0] && H5Sselect_shape_same(from, to) <= 0)
        H5Sselect_none(from);
    return from;
}

/* The library ends a series at its first missing member, whatever follows. */
static void check_series_end(const Virtual *virtual, const Rule *rule, int64_t missing, Absence absence,
                             const Error *why)
{
    if (missing == 0 || absence == ABSENT_TARGET)
        source_warn(virtual->finder->source, "its series of sources ends before number %lld, since %.400s",
                    (long long)missing, why->message);
    for (int64_t number = missing + 1; number <= missing + SERIES_LOOKAHEAD; number++) {
        Error ignored = {0};
        Location location;
        hid_t file = locate_source(virtual, rule, number, &location, &(Absence){0}, &ignored);
        hdf5_drop(file);
        if (file >= 0) {
            source_warn(virtual->finder->source,
                        "its series of sources %.200s:%.100s lacks number %lld, so the later ones are left out",
                        rule->file, rule->dataset, (long long)missing);
            return;
        }
    }
}

static void add_series(Virtual *virtual, const Rule *rule, Lattice block, Error *error)
{
    const SourceFiles *files = &virtual->finder->source->files;
    for (int64_t number = 0; error_ok(error) && files->part_count <= MOST_SOURCES; number++) {
        Absence absence = ABSENT_NOTHING;
        const Storage *source = find_source(virtual, rule, number, &absence, error);
        if (absence != ABSENT_NOTHING) {
            check_series_end(virtual, rule, number, absence, error);
            *error = (Error){0};
        }
        if (!source)
            return;
        hid_t to = select_slices(virtual->storage, &block, block.block[block.endless]);
        add_mapping(virtual, to, select_limited_source(rule, to, source), source, true, error);
        block.start[block.endless] += block.stride[block.endless];
    }
}

static void add_rule(Virtual *virtual, const Rule *rule, Error *error)
{
    Lattice to, from;
    lattice_read(&to, rule->to);
    lattice_read(&from, rule->from);
    if (to.endless >= 0)
        virtual->endless[to.endless] = true;
    if (to.endless >= 0 && from.endless < 0 && (is_numbered(rule->file) || is_numbered(rule->dataset))) {
        add_series(virtual, rule, to, error);
        return;
    }
    const Storage *source = find_source(virtual, rule, 0, &(Absence){0}, error);
    if (!source || (to.endless < 0 && H5Sget_select_npoints(rule->to) == 0))
        return;
    if (to.endless < 0 && from.endless < 0) {
        hid_t all = H5Sget_select_type(rule->to) == H5S_SEL_ALL ? select_all(virtual->storage) : H5Scopy(rule->to);
        add_mapping(virtual, all, select_limited_source(rule, all, source), source, false, error);
    } else if (to.endless >= 0 && from.endless >= 0 && H5Sget_simple_extent_ndims(rule->from) == source->axes) {
        hsize_t slices = lattice_slices(&from, source->lengths[from.endless]);
        add_mapping(virtual, select_slices(virtual->storage, &to, slices), select_slices(source, &from, slices), source,
                    true, error);
    } else {
        refuse_source(source, "not of the shape that its mapping expects", error);
    }
}

/* A bad source does not end the search, since the rest must still be kept from harm. */
static bool add_rules(Virtual *virtual, const char *name, hid_t creation, size_t count, Error *error)
{
    const Source *source = virtual->finder->source;
    bool good = true;
    for (size_t i = 0; i < count && source->files.part_count <= MOST_SOURCES; i++) {
        Rule rule = {.from = H5Pget_virtual_srcspace(creation, i), .to = H5Pget_virtual_vspace(creation, i)};
        H5Pget_virtual_filename(creation, i, rule.file, sizeof rule.file - 1);
        H5Pget_virtual_dsetname(creation, i, rule.dataset, sizeof rule.dataset - 1);
        Error own = {0};
        add_rule(virtual, &rule, &own);
        if (!error_ok(&own))
            good = error_set(error, STATUS_FAILED, "%s is a virtual dataset whose source %s", name, own.message);
        hdf5_drop(rule.from);
        hdf5_drop(rule.to);
    }
    if (source->files.part_count > MOST_SOURCES)
        return error_set(error, STATUS_FAILED, "%s has more than %d sources, counted through all levels", name,
                         MOST_SOURCES);
    return good;
}

/* Joining them one by one could take time in the square of their number. */
static hid_t select_mapped(const Storage *storage, int first, int end)
{
    if (end - first == 1)
        return select_kept(storage, &storage->mappings[first].to);
    int middle = first + (end - first) / 2;
    hid_t both = select_mapped(storage, first, middle), second = select_mapped(storage, middle, end);
    H5Smodify_select(both, H5S_SELECT_OR, second);
    hdf5_drop(second);
    return both;
}

static void find_gaps(const Finder *finder, Storage *storage, hid_t dataset, hid_t creation, Error *error)
{
    double unmapped = 1;
    for (int i = 0; i < storage->axes; i++)
        unmapped *= (double)storage->lengths[i];
    if (storage->mapping_count > 0) { /* they may overlap, so their sizes do not add up */
        hid_t mapped = select_mapped(storage, 0, storage->mapping_count);
        unmapped -= (double)H5Sget_select_npoints(mapped);
        hdf5_drop(mapped);
    }
    hid_t type = H5Dget_type(dataset);
    hdf5_note_absent(finder->source, unmapped * (double)H5Tget_size(type), "parts of it have no source", error);
    hdf5_drop(type);
    storage->has_gaps = unmapped > 0;
    storage->fill = storage->has_gaps ? hdf5_own_fill(creation, finder->element, finder->source->arena) : NULL;
}

static bool find_mappings(Finder *finder, Storage *storage, const char *name, hid_t dataset, hid_t creation,
                          size_t count, Error *error)
{
    if (finder->depth == DEEPEST_VIRTUAL)
        return error_set(error, STATUS_FAILED, "%s is a virtual dataset nested more than %d deep", name, finder->depth);
    Virtual virtual = {finder, storage};
    finder->source->probe_bytes = greatest(finder->source->probe_bytes, (int64_t)count * LIBRARY_MAPPING_BYTES);
    finder->depth++;
    bool good = add_rules(&virtual, name, creation, count, error);
    finder->depth--;
    for (int i = 0; i < storage->axes; i++)
        if (virtual.endless[i])
            storage->lengths[i] = virtual.ends[i];
    if (good)
        find_gaps(finder, storage, dataset, creation, error);
    return good;
}

static void count_as_part(const Storage *storage, Source *source)
{
    source->part_limit =
        (int)clamp(getdtablesize() / DESCRIPTORS_A_PART, 1, least(source->part_limit + 1, MOST_OPEN_PARTS));
    /* The library decodes a chunk from a buffer of its own, into one that it may have to double. */
    source->part_bytes = greatest(source->part_bytes, OPEN_FILE_BYTES + storage->chunk_bytes);
    source->fixed_bytes = greatest(source->fixed_bytes, 4 * storage->chunk_bytes);
}

static Storage *new_storage(Location location, hid_t space, Arena *arena)
{
    hsize_t lengths[H5S_MAX_RANK] = {H5Sget_simple_extent_type(space) == H5S_SCALAR};
    int axes = (int)greatest(H5Sget_simple_extent_dims(space, lengths, NULL), 1);
    Storage *storage = arena_allocate(arena, sizeof *storage + axes * sizeof *lengths);
    if (storage)
        *storage = (Storage){.location = location,
                             .axes = axes,
                             .lengths = memcpy(storage + 1, lengths, axes * sizeof *lengths),
                             .space_class = H5Sget_simple_extent_type(space)};
    return storage;
}

static Storage *find_storage(Finder *finder, Location location, const char *name, hid_t dataset, Error *error)
{
    Source *source = finder->source;
    hid_t creation = H5Dget_create_plist(dataset);
    size_t count = 0;
    bool is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL && H5Pget_virtual_count(creation, &count) >= 0;
    /* To give the dataset's own space, the library would open sources. */
    hid_t space = count > 0 ? H5Pget_virtual_vspace(creation, 0) : H5Dget_space(dataset);
    Storage *storage = creation < 0 || space < 0 ? NULL : new_storage(location, space, source->arena);
    location.file->holds_dataset = true;
    bool good = storage != NULL;
    if (!good) {
        hdf5_fail(error, "%s is damaged", name);
    } else if (!hdf5_check_size(name, storage->axes, storage->lengths, error)) {
        good = false;
    } else if (is_virtual) {
        storage->is_virtual = true;
        good = find_mappings(finder, storage, name, dataset, creation, count, error);
    } else {
        good = hdf5_check_stored(storage, source, name, dataset, creation, error);
        if (finder->depth > 0)
            count_as_part(storage, source);
    }
    hdf5_drop(space);
    hdf5_drop(creation);
    return good && error_ok(error) ? storage : NULL;
}

Storage *hdf5_find_storage(Source *source, Location location, hid_t dataset, hid_t element, Error *error)
{
    Finder finder = {.source = source, .element = element, .brief.error = source->arena->error};
    Storage *storage = find_storage(&finder, location, source->label, dataset, error);
    tdestroy(finder.known, arena_keeps);
    arena_release(&finder.brief);
    return storage;
}

void hdf5_release_mappings(const Source *source)
{
    if (source->probe_bytes < MIB)
        return;
    H5garbage_collect();
    malloc_trim(0);
}

Storage *hdf5_pad_storage(const Storage *inner, const hsize_t *lengths, void *fill, Source *source)
{
    hid_t space = H5Screate_simple(inner->axes, lengths, NULL), all = select_all(inner);
    Storage *storage = new_storage(inner->location, space, source->arena);
    if (storage) {
        storage->is_virtual = storage->has_gaps = true;
        storage->fill = fill;
        storage->padded = inner;
    }
    bool good = storage && (H5Sget_select_npoints(all) == 0 || keep_mapping(storage, all, all, inner, source->arena));
    hdf5_drop(all);
    hdf5_drop(space);
    return good ? storage : NULL;
}

/* NOLINTEND(misc-no-recursion) */
