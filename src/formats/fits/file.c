#include "formats/fits/file.h"

#include <pthread.h>

static pthread_mutex_t library_mutex = PTHREAD_MUTEX_INITIALIZER;

bool fits_take_turn(void)
{
    return !fits_is_reentrant() && pthread_mutex_lock(&library_mutex) == 0;
}

void fits_end_turn(const bool *turn)
{
    if (*turn)
        pthread_mutex_unlock(&library_mutex);
}

bool fits_fail(const Source *source, int status, Error *error)
{
    char reason[FLEN_STATUS] = "";
    fits_get_errstatus(status, reason);
    fits_clear_errmsg();
    return error_set(error, STATUS_FAILED, "%s is a damaged FITS file: %s", source->label,
                     status == END_OF_FILE || status == READ_ERROR ? "it is truncated" : reason);
}

/* The library never sees the user's path, in which it would look for a URL, a filter or another file's name. */
fitsfile *fits_open_source(const Source *source, Error *error)
{
    Label path = {""};
    text_append(path.text, sizeof path.text, "/proc/self/fd/%d", source->fd);
    fitsfile *file = NULL;
    int status = 0;
    if (fits_open_diskfile(&file, path.text, READONLY, &status) == 0)
        return file;
    fits_fail(source, status, error);
    return NULL;
}

void fits_drop(fitsfile *file)
{
    if (file)
        fits_close_file(file, &(int){0});
}

/* One header with its data. */
typedef struct Unit {
    char name[FLEN_VALUE];
    long version;
    bool is_table, has_values;
} Unit;

/* Returns how many there are. One that is damaged ends them, and `status` then says why. */
static int read_units(fitsfile *file, const Source *source, Unit **units, int *status, Arena *arena)
{
    int count = 0, kind = 0;
    LONGLONG end = 0;
    for (*status = 0; end < source->files.own.file->seen.st_size; count++) {
        *status = fits_header_is_safe(source, end) ? 0 : DATA_DECOMPRESSION_ERR;
        if (fits_movabs_hdu(file, count + 1, &kind, status) != 0)
            break;
        *units = arena_grow(arena, *units, count, sizeof **units);
        if (!*units)
            return 0;
        Unit *unit = &(*units)[count];
        int axes = 0;
        *unit = (Unit){.version = 1, .is_table = kind != IMAGE_HDU};
        fits_read_key(file, TSTRING, "EXTNAME", unit->name, NULL, &(int){0});
        fits_read_key(file, TLONG, "EXTVER", &unit->version, NULL, &(int){0});
        fits_get_img_dim(file, &axes, &(int){0});
        unit->has_values = unit->is_table || axes > 0;
        fits_get_hduaddrll(file, NULL, NULL, &end, &(int){0});
    }
    /* Other programs pass over bytes at the end that are no header at all. */
    char lead[8] = "";
    if (*status != 0 && count > 0 &&
        (file_read_at(source->fd, lead, sizeof lead, end) != 0 || memcmp(lead, "XTENSION", 8) != 0))
        *status = 0;
    fits_clear_errmsg();
    return count;
}

/* "/SCI", or "/SCI/2" if it has a namesake, or "/3" if it has no usable name. */
static const char *name_unit(const Unit *units, int count, int index, Arena *arena)
{
    enum { MOST_COMPARED = 4096 };
    const Unit *unit = &units[index];
    bool shared = false, usable = *unit->name && !strpbrk(unit->name, "/,") && count <= MOST_COMPARED &&
                                  unit->name[strspn(unit->name, "0123456789.")];
    for (int i = 0; i < count && usable; i++)
        if (i != index && text_same(units[i].name, unit->name)) {
            shared = true;
            usable = units[i].version != unit->version;
        }
    if (!usable)
        return arena_format(arena, "/%d", index);
    return shared ? arena_format(arena, "/%s/%ld", unit->name, unit->version) : arena_format(arena, "/%s", unit->name);
}

static int list_units(const Unit *units, int count, bool tables, const char ***names, Arena *arena)
{
    int listed = 0;
    *names = arena_allocate(arena, count * sizeof **names);
    for (int i = 0; *names && i < count; i++)
        if (units[i].has_values && (tables || !units[i].is_table))
            (*names)[listed++] = name_unit(units, count, i, arena);
    return listed;
}

static bool has_name(const Unit *unit, int index, const char *name)
{
    Label number = {""}, versioned = {""};
    text_append(number.text, sizeof number.text, "%d", index);
    text_append(versioned.text, sizeof versioned.text, "%s/%ld", unit->name, unit->version);
    return strcmp(name, number.text) == 0 || text_same(name, unit->name) || text_same(name, versioned.text) ||
           (index == 0 && text_same(name, "PRIMARY"));
}

/* Without a name, the primary image, or else the only one. -1 if there is none. */
static int choose_unit(const Unit *units, int count, Source *source)
{
    const char *name = source->name.dataset;
    int first = -1, found = 0;
    for (int i = count - 1; i >= 0; i--)
        if (name ? has_name(&units[i], i, name + 1) : units[i].has_values && !units[i].is_table) {
            first = i;
            found++;
        }
    if (found > 1 && (name || first == 0))
        source_note(source, "it is the first of %d such images, which gpubatch --list shows", found);
    return name || found == 1 || first == 0 ? first : -1;
}

bool fits_find_image(fitsfile *file, Source *source, Error *error)
{
    Arena brief = {.error = error};
    Unit *units = NULL;
    int status = 0, count = read_units(file, source, &units, &status, &brief);
    int index = choose_unit(units, count, source);
    const char **names = NULL;
    if (status != 0 && (index < 0 || !source->name.dataset)) {
        fits_fail(source, status, error);
    } else if (index < 0 || !units[index].has_values || units[index].is_table) {
        const char *remark = index >= 0 && units[index].is_table ? " (that is a table)" : " (that is only a header)";
        int listed = list_units(units, count, false, &names, &brief);
        source_refuse_name(source, "image", index < 0 ? "" : remark, names, listed, error);
    } else {
        if (index > 0 || source->name.dataset)
            source->name.dataset = name_unit(units, count, index, source->arena);
        source->label = array_name_text(source->name, source->arena);
        if (fits_movabs_hdu(file, index + 1, NULL, &(int){0}) != 0)
            fits_fail(source, BAD_HDU_NUM, error);
    }
    arena_release(&brief);
    return error_ok(error);
}

int fits_list(Source *source, const char ***names)
{
    FITS_TURN;
    Unit *units = NULL;
    int status = 0;
    fitsfile *file = fits_open_source(source, &(Error){0});
    int count = file ? read_units(file, source, &units, &status, source->arena) : 0;
    fits_drop(file);
    return count > 1 && status == 0 ? list_units(units, count, true, names, source->arena) : 0;
}
