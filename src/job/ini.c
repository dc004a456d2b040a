#include "job/ini.h"

#include "core/text.h"
#include "job/value.h"

#include <ctype.h>
#include <strings.h>

static char *skip_blanks(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static char *trim(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return skip_blanks(text);
}

size_t ini_name_length(const char *text)
{
    size_t length = 0;
    if (!isdigit((unsigned char)*text))
        while (isalnum((unsigned char)text[length]) || text[length] == '_')
            length++;
    return length;
}

bool ini_is_name(const char *text)
{
    return *text && !text[ini_name_length(text)];
}

Section *ini_find(const Ini *ini, const char *name)
{
    for (int i = 0; i < ini->section_count; i++)
        if (text_same(ini->sections[i].name, name))
            return &ini->sections[i];
    return NULL;
}

Section *ini_add_section(Ini *ini, const char *name, const char *origin)
{
    Error *error = ini->arena->error;
    const Section *earlier = ini_find(ini, name);
    if (!ini_is_name(name) || strlen(name) > MAX_NAME_LENGTH)
        error_set(error, STATUS_REFUSED,
                  "%s: [%.80s] is not a step name: use up to %d letters, digits and _, not starting with a digit",
                  origin, name, MAX_NAME_LENGTH);
    else if (earlier && strcmp(earlier->name, name) != 0)
        error_set(error, STATUS_REFUSED,
                  "%s: the section [%s] is repeated, since letter case does not count; [%s] stands at %s", origin, name,
                  earlier->name, earlier->origin);
    else if (earlier)
        error_set(error, STATUS_REFUSED, "%s: the section [%s] is repeated; it first stands at %s", origin, name,
                  earlier->origin);
    else if (ini->section_count >= MAX_STEPS && !text_same(name, "job") &&
             ini->section_count == MAX_STEPS + (ini_find(ini, "job") != NULL))
        error_set(error, STATUS_REFUSED, "%s: a job holds at most %d steps", origin, MAX_STEPS);
    Section *sections = arena_grow(ini->arena, ini->sections, ini->section_count, sizeof *sections);
    if (!error_ok(error))
        return NULL;
    ini->sections = sections;
    sections[ini->section_count] = (Section){.name = name, .origin = origin, .arena = ini->arena};
    return &sections[ini->section_count++];
}

Entry *ini_add_entry(Section *section, const char *key, const char *origin)
{
    Error *error = section->arena->error;
    const Entry *earlier = section_entry(section, key);
    if (earlier)
        error_set(error, STATUS_REFUSED, "%s: the key '%.80s' is repeated in [%s]; it first stands at %s%s", origin,
                  key, section->name, earlier->origin,
                  strcmp(earlier->key, key) != 0 ? ", and letter case does not count" : "");
    else if (section->entry_count == MAX_ENTRIES)
        error_set(error, STATUS_REFUSED, "%s: a section holds at most %d keys", origin, MAX_ENTRIES);
    Entry *entries = arena_grow(section->arena, section->entries, section->entry_count, sizeof *entries);
    if (!error_ok(error))
        return NULL;
    section->entries = entries;
    entries[section->entry_count] = (Entry){.key = key, .origin = origin};
    return &entries[section->entry_count++];
}

typedef struct Parser {
    Ini *ini;
    const char *name;
    int line;
    Section *section;
    const char *loop; /* that is open */
    int loop_steps;
    bool after_end;
    char *value_end; /* of the value that an indented line would continue */
} Parser;

static const char *here(const Parser *parser)
{
    return arena_format(parser->ini->arena, "%s:%d", parser->name, parser->line);
}

/* The name in a header such as [repeat name], if it starts with this word, or else NULL. */
static const char *name_after(char *header, const char *word)
{
    size_t length = strlen(word);
    return strncasecmp(header, word, length) == 0 && isspace((unsigned char)header[length])
               ? skip_blanks(header + length)
               : NULL;
}

static void end_loop(Parser *parser, const char *name)
{
    Error *error = parser->ini->arena->error;
    if (!parser->loop)
        error_set(error, STATUS_REFUSED, "%s: [end %.80s] has no [repeat %.80s] before it", here(parser), name, name);
    else if (!text_same(name, parser->loop))
        error_set(error, STATUS_REFUSED, "%s: [end %.80s] does not end [repeat %s]", here(parser), name, parser->loop);
    else if (parser->loop_steps == 0)
        error_set(error, STATUS_REFUSED, "%s: the loop [%s] has no steps", here(parser), parser->loop);
    parser->loop = NULL;
    parser->section = NULL;
    parser->after_end = true;
}

static void begin_section(Parser *parser, const char *name, bool is_loop)
{
    Error *error = parser->ini->arena->error;
    if (is_loop && parser->loop)
        error_set(error, STATUS_REFUSED, "%s: loops do not nest, and [repeat %s] is not ended yet", here(parser),
                  parser->loop);
    else if (is_loop && text_same(name, "job"))
        error_set(error, STATUS_REFUSED, "%s: a loop cannot be named job", here(parser));
    parser->section = ini_add_section(parser->ini, name, here(parser));
    parser->loop = is_loop ? name : parser->loop;
    if (parser->section && !text_same(name, "job")) {
        parser->section->loop = parser->loop;
        parser->section->is_loop = is_loop;
        parser->loop_steps = is_loop ? 0 : parser->loop_steps + 1;
    }
    if (parser->loop && parser->loop_steps > MAX_LOOP_STEPS)
        error_set(error, STATUS_REFUSED, "%s: a loop holds at most %d steps", here(parser), MAX_LOOP_STEPS);
}

static void parse_header(Parser *parser, char *line)
{
    char *close = strchr(line, ']');
    const char *rest = close ? skip_blanks(close + 1) : "";
    if (!close || (*rest && *rest != '#' && *rest != ';')) {
        error_set(parser->ini->arena->error, STATUS_REFUSED,
                  "%s: write a section as [name] alone on its line, not '%.80s'", here(parser), line);
        return;
    }
    *close = '\0';
    char *header = trim(line + 1);
    const char *ended = name_after(header, "end"), *begun = name_after(header, "repeat");
    if (ended)
        end_loop(parser, ended);
    else
        begin_section(parser, begun ? begun : header, begun != NULL);
    parser->value_end = NULL;
}

/* The = or : after a key that starts the line, or NULL. "file:/dataset" is a value. */
static char *find_separator(char *line, bool indented)
{
    size_t length = ini_name_length(line);
    char *separator = skip_blanks(line + length);
    bool dataset = indented && separator[0] == ':' && separator[1] == '/' && separator == line + length;
    return length > 0 && (*separator == '=' || *separator == ':') && !dataset ? separator : NULL;
}

static void parse_entry(Parser *parser, char *line, char *separator)
{
    char *value = separator + 1;
    value[value_comment_start(value)] = '\0';
    *separator = '\0';
    Entry *entry = ini_add_entry(parser->section, trim(line), here(parser));
    if (!entry)
        return;
    entry->value = value;
    parser->value_end = value + strlen(value);
}

/* The line moves up to join the value, over text that has been read already. */
static void continue_value(Parser *parser, const char *line)
{
    size_t length = value_comment_start(line);
    *parser->value_end++ = '\n';
    memmove(parser->value_end, line, length);
    parser->value_end += length;
    *parser->value_end = '\0';
}

static void parse_line(Parser *parser, char *line)
{
    Error *error = parser->ini->arena->error;
    bool indented = isspace((unsigned char)*line);
    line = trim(line);
    if (!*line || *line == '#' || *line == ';')
        return;
    char *separator = find_separator(line, indented);
    if (*line == '[')
        parse_header(parser, line);
    else if (!parser->section && parser->after_end)
        error_set(error, STATUS_REFUSED,
                  "%s: '%.80s' stands under an [end], which takes no keys; a loop's stand under its [repeat]",
                  here(parser), line);
    else if (!parser->section)
        error_set(error, STATUS_REFUSED, "%s: '%.80s' stands above the first [section]; %s", here(parser), line,
                  separator ? "put it under [job] or a step's [name]" : "if it is a title, start it with #");
    else if (separator)
        parse_entry(parser, line, separator);
    else if (indented && parser->value_end)
        continue_value(parser, line);
    else
        error_set(error, STATUS_REFUSED, "%s: expected 'key = value', not '%.80s'%s", here(parser), line,
                  strstr(line, "\xC2\xA0") ? "; the line holds a non-breaking space" : "");
}

bool ini_parse(Ini *ini, const char *name, char *text)
{
    Parser parser = {.ini = ini, .name = name};
    while (text && error_ok(ini->arena->error)) {
        parser.line++;
        parse_line(&parser, strsep(&text, "\n"));
    }
    if (parser.loop && error_ok(ini->arena->error))
        error_set(ini->arena->error, STATUS_REFUSED,
                  "%s: [repeat %s] is never ended; write [end %s] after its last step",
                  ini_find(ini, parser.loop)->origin, parser.loop, parser.loop);
    return error_ok(ini->arena->error);
}
