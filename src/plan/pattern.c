#include "plan/pattern.h"

#include "formats/file.h"
#include "formats/name.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define SPECIAL "*?[\\"
#define DIGITS "0123456789"
enum { MOST_JOINED = 1 << 20 };

/* The length of the longest start of `text`, in whole names and within `limit`, that is a path that exists. */
static size_t existing_length(const char *text, size_t limit, Arena *arena)
{
    char *start = arena_text(arena, text, limit);
    for (size_t length = limit; length > 0 && error_ok(arena->error); length--)
        if (text[length] == '/' || !text[length]) {
            start[length] = '\0';
            if (access(start, F_OK) == 0)
                return length;
        }
    return 0;
}

/* And on from there, through the names that are not patterns. */
static size_t plain_length(const char *text, size_t length)
{
    size_t end = length + strcspn(text + length, SPECIAL);
    while (text[end] && end > length && text[end] != '/')
        end--;
    return end;
}

const char *pattern_of_item(const Entry *entry, int item, bool resolved, Arena *arena)
{
    const char *text = entry->items[item];
    size_t length = plain_length(text, existing_length(text, entry->filled_ends ? entry->filled_ends[item] : 0, arena));
    const char *start = arena_text(arena, text, length), *rest = text + length;
    if (resolved && (length > 0 || *text != '/')) {
        start = path_resolve(length > 0 ? start : ".", arena);
        rest = length > 0 ? rest : arena_format(arena, "/%s", rest);
    }
    char *pattern = start ? arena_allocate(arena, 2 * strlen(start) + strlen(rest) + 1) : NULL, *out = pattern;
    if (!pattern)
        return "";
    for (start += strcmp(start, "/") == 0 && *rest == '/'; *start; *out++ = *start++)
        if (strchr(SPECIAL, *start))
            *out++ = '\\';
    stpcpy(out, rest);
    return pattern;
}

/* A folder that cannot be listed would otherwise lose its files without a word. */
static int is_serious(const char *path, int code)
{
    (void)path;
    return code != ENOENT && code != ENOTDIR;
}

bool pattern_match(const char *pattern, const char *shown, glob_t *found, Error *error)
{
    int code = glob(pattern, GLOB_NOSORT | (found->gl_pathv ? GLOB_APPEND : 0), is_serious, found);
    if (code == GLOB_NOMATCH)
        return error_set(error, STATUS_REFUSED, "no file matches %s", shown);
    return code == 0 ||
           error_set_system(error, code == GLOB_NOSPACE ? ENOMEM : errno, "cannot list the folders of %s", shown);
}

/* Numbers count by their values. strverscmp would take one with a leading zero for a fraction. */
static int compare_naturally(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    while (*a && (*a == *b || (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)))) {
        size_t length = 1;
        if (isdigit((unsigned char)*a)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, DIGITS);
            int order = length == strspn(b, DIGITS) ? strncmp(a, b, length) : length < strspn(b, DIGITS) ? -1 : 1;
            if (order != 0)
                return order;
        }
        a += length;
        b += length;
    }
    return *a || *b ? (unsigned char)*a - (unsigned char)*b
                    : strcmp(*(const char *const *)left, *(const char *const *)right);
}

typedef struct Names {
    const char **list;
    int count;
    size_t length;
} Names;

static void add_name(Names *names, ArrayName name, Arena *arena)
{
    if (names->count == MOST_JOINED)
        error_set(arena->error, STATUS_REFUSED, "more than %d files match, which is the limit", MOST_JOINED);
    names->list =
        error_ok(arena->error) ? arena_grow(arena, (void *)names->list, names->count, sizeof *names->list) : NULL;
    if (!names->list)
        return;
    names->list[names->count] = arena_format(arena, "%s", array_name_text(name, arena));
    names->length += strlen(names->list[names->count++]) + 1;
}

static void add_item(Names *names, const Entry *entry, int item, Arena *arena)
{
    ArrayName name = array_name_parse(entry->items[item], arena);
    if (!strpbrk(name.path, "*?[") || access(name.path, F_OK) == 0) {
        add_name(names, name, arena);
        return;
    }
    glob_t found = {0};
    if (pattern_match(array_name_parse(pattern_of_item(entry, item, false, arena), arena).path, name.path, &found,
                      arena->error))
        qsort((void *)found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, compare_naturally);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_name(names, (ArrayName){found.gl_pathv[i], name.dataset}, arena);
    globfree(&found);
}

char *pattern_list_arrays(const Entry *entry, int first_item, int end_item, size_t *length, Arena *arena)
{
    Arena brief = {.error = arena->error};
    Names names = {0};
    for (int item = first_item; item < end_item && error_ok(arena->error); item++)
        add_item(&names, entry, item, &brief);
    char *packed = error_ok(arena->error) ? arena_allocate(arena, *length = names.length) : NULL, *end = packed;
    for (int i = 0; packed && names.list && i < names.count; i++)
        end = stpcpy(end, names.list[i]) + 1;
    arena_release(&brief);
    return packed;
}
