/* Links are followed here, since the library does not say through which files they lead, or where they end. */
#include "formats/coherence.h"
#include "formats/hdf5/input.h"
#include "formats/hdf5/signature.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_LINKS = 64 };

static void refuse_file(const char *path, Error *error)
{
    Error reason = {0};
    hdf5_fail(&reason, "%s is damaged or unfinished", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool unclosed = fd >= 0 && hdf5_holder_of(fd) == HOLDER_PLAIN;
    if (fd >= 0)
        close(fd);
    if (unclosed)
        error_set(error, STATUS_FAILED,
                  "%s is open for writing in another program, or that program died; close it there, or else run "
                  "h5clear -s on it",
                  path);
    error_set(error, STATUS_FAILED, "%s", reason.message);
}

hid_t hdf5_open_input(const SourceFile *file, Error *error)
{
    /* An index of many chunks would grow the cache to a hundred megabytes, and is read in order. */
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(access, &cache);
    cache.min_size = cache.initial_size = MIB / 4;
    cache.incr_mode = H5C_incr__off;
    H5Pset_mdc_config(access, &cache);
    hid_t id = H5Fopen(file->path, H5F_ACC_RDONLY | (file->grows ? H5F_ACC_SWMR_READ : 0), access);
    if (id < 0)
        refuse_file(file->path, error);
    hdf5_drop(access);
    return id;
}

const char *hdf5_under_prefix(const char *prefix, const char *name, const SourceFile *from, Arena *arena)
{
    bool origin = strncmp(prefix, "${ORIGIN}", 9) == 0;
    return arena_format(arena, "%s%s/%s", origin ? path_folder(from->path, arena) : "", prefix + (origin ? 9 : 0),
                        name);
}

static bool exists(const char *path)
{
    return coherence_stat(path, &(struct stat){0});
}

static const char *beside(const char *path, const char *name, Arena *arena)
{
    return arena_format(arena, "%.*s%s", (int)(path_leaf(path) - path), path, name);
}

const char *hdf5_find_file(const char *name, const SourceFile *from, const char *variable, Arena *arena)
{
    if (name[0] == '/' && exists(name))
        return name;
    const char *relative = name[0] == '/' ? path_leaf(name) : name, *listed = getenv(variable), *path = NULL;
    bool knows_origin = strcmp(variable, "HDF5_VDS_PREFIX") == 0;
    char *prefixes = arena_format(arena, "%s", listed ? listed : "");
    for (char *rest = NULL, *next = strtok_r(prefixes, ":", &rest); next; next = strtok_r(NULL, ":", &rest))
        if (exists(path = knows_origin ? hdf5_under_prefix(next, relative, from, arena)
                                       : arena_format(arena, "%s/%s", next, relative)))
            return path;
    if (exists(path = beside(from->path, relative, arena)) || exists(path = relative))
        return path;
    const char *real = path_resolve(from->path, arena);
    return real && exists(path = beside(real, relative, arena)) ? path : NULL;
}

typedef struct Walk {
    Source *source;
    Arena *arena; /* for as long as the walk lasts */
    SourceFile *file;
    hid_t id;
    const char *done, *rest; /* of the path; the first has hard links only */
    const char *link;        /* the last one followed, in full, or NULL */
    bool file_is_missing;
} Walk;

static void enter_file(Walk *walk, const char *name, Error *error)
{
    const char *path = hdf5_find_file(name, walk->file, "HDF5_EXT_PREFIX", walk->arena);
    if (!path) {
        walk->file_is_missing = true;
        error_set(error, STATUS_FAILED, "%s is a link whose target is missing; restore the file %s beside %s",
                  walk->link, name, walk->file->path);
        return;
    }
    hdf5_drop(walk->id);
    walk->file = source_files_add_path(&walk->source->files, path, walk->source->arena, error);
    walk->id = walk->file ? hdf5_open_input(walk->file, error) : -1;
}

static void follow_link(Walk *walk, const char *path, const H5L_info_t *link, Error *error)
{
    char *value = arena_allocate(walk->arena, link->u.val_size + 1);
    const char *file = NULL, *target = value;
    walk->link = arena_format(walk->arena, "%s:%s", walk->file->path, path);
    if (!value || H5Lget_val(walk->id, path, value, link->u.val_size, H5P_DEFAULT) < 0 ||
        (link->type != H5L_TYPE_SOFT && H5Lunpack_elink_val(value, link->u.val_size, NULL, &file, &target) < 0)) {
        hdf5_fail(error, "%s is a link that cannot be followed", walk->link);
        return;
    }
    walk->rest = arena_format(walk->arena, "%s/%s", target, walk->rest);
    if (file || target[0] == '/')
        walk->done = "";
    if (file)
        enter_file(walk, file, error);
}

/* An output that took the place of a link to this group would cut the input off. */
static void note_group(const Walk *walk)
{
    SourcePart part = {.file = walk->file, .is_link = true};
    if (hdf5_identify(walk->id, *walk->done ? walk->done : "/", &part.object))
        source_files_add_part(&walk->source->files, part, walk->source->arena);
}

hid_t hdf5_follow_links(Location *location, Source *source, Absence *absence, Error *error)
{
    Arena brief = {.error = error};
    Walk walk = {.source = source,
                 .arena = &brief,
                 .file = location->file,
                 .id = hdf5_open_input(location->file, error),
                 .done = "",
                 .rest = location->path};
    *absence = ABSENT_NOTHING;
    int64_t own_rest = INT64_MAX; /* the end of `rest` that no link has put there */
    for (int links = 0; error_ok(error) && *(walk.rest += strspn(walk.rest, "/"));) {
        size_t length = strcspn(walk.rest, "/");
        bool stays = length == 1 && *walk.rest == '.';
        const char *path = arena_format(&brief, "%s/%.*s", walk.done, (int)length, walk.rest);
        walk.rest += length;
        if (stays)
            continue;
        if (walk.link)
            note_group(&walk);
        H5L_info_t link;
        if (H5Lget_info(walk.id, path, &link, H5P_DEFAULT) < 0) {
            *absence = (int64_t)strlen(walk.rest) >= own_rest ? ABSENT_TARGET : ABSENT_NAME;
            if (*absence == ABSENT_TARGET)
                error_set(error, STATUS_FAILED, "%s is a link whose target is missing; restore %s in %s", walk.link,
                          path, walk.file->path);
            error_set(error, STATUS_FAILED, "%s:%s%s is missing; restore it", walk.file->path, path, walk.rest);
        } else if (link.type == H5L_TYPE_HARD) {
            walk.done = path;
        } else if (++links > MOST_LINKS) {
            error_set(error, STATUS_FAILED, "%s leads through more than %d links", walk.link, MOST_LINKS);
        } else {
            own_rest = least(own_rest, (int64_t)strlen(walk.rest));
            follow_link(&walk, path, &link, error);
            *absence = walk.file_is_missing ? ABSENT_TARGET : ABSENT_NOTHING;
        }
    }
    if (error_ok(error))
        *location = (Location){walk.file, arena_format(source->arena, "%s", *walk.done ? walk.done : "/")};
    else
        hdf5_drop(walk.id);
    arena_release(&brief);
    return error_ok(error) ? walk.id : -1;
}
