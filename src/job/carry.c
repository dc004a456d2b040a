#include "job/carry.h"

#include "core/text.h"
#include "job/ini.h"

#define BLANKS " \t\r\n"

/* NULL if there is none. It also moves past the blanks on both sides. */
static const char *take_name(const char **cursor, Arena *arena)
{
    const char *start = *cursor + strspn(*cursor, BLANKS);
    size_t length = ini_name_length(start);
    *cursor = start + length + strspn(start + length, BLANKS);
    return length > 0 ? arena_text(arena, start, length) : NULL;
}

static int refuse(const Section *section, const char *key, const char *problem)
{
    section_refuse(section, key, "%s in [%s] %s", key, section->name, problem);
    return -1;
}

int carry_parse(CarriedNames names[MAX_CARRIES], const Section *section, const char *key)
{
    Arena *arena = section->arena;
    const char *cursor = section_text(section, key);
    int count = 0;
    for (; cursor; cursor = *cursor ? cursor + 1 : NULL) {
        const char *pair = cursor + strspn(cursor, BLANKS), *state = take_name(&cursor, arena), *source = NULL;
        if (state && strncmp(cursor, "<-", 2) == 0) {
            cursor += 2;
            source = take_name(&cursor, arena);
        }
        if (!source || (*cursor && *cursor != ','))
            return refuse(
                section, key,
                arena_format(arena, "must be pairs of steps' names, such as u <- next, old <- u, not '%.60s'", pair));
        for (int i = 0; i < count; i++)
            if (text_same(names[i].state, state))
                return refuse(section, key, arena_format(arena, "gives %.80s two values", state));
        if (count == MAX_CARRIES)
            return refuse(section, key, arena_format(arena, "takes at most %d pairs", MAX_CARRIES));
        names[count++] = (CarriedNames){state, source};
    }
    return error_ok(arena->error) ? count : -1;
}
