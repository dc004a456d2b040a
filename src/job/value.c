#include "job/value.h"

#include "core/text.h"

#include <ctype.h>

/* A quote opens only at the start of an item, so that an apostrophe inside a path is plain text. */
static bool opens_quote(char c, bool item_started)
{
    return !item_started && (c == '"' || c == '\'');
}

size_t value_comment_start(const char *line)
{
    char quote = 0;
    bool started = false;
    size_t i = 0;
    for (; line[i]; i++) {
        char c = line[i];
        if (quote)
            quote = (char)(c == quote ? 0 : quote);
        else if (opens_quote(c, started))
            quote = c;
        else if ((c == '#' || c == ';') && i > 0 && isspace((unsigned char)line[i - 1]))
            break;
        if (!isspace((unsigned char)c))
            started = quote || c != ',';
    }
    return i;
}

/* Runs twice over a value: first to measure, with no `text`, then to write. */
typedef struct Expansion {
    Entry *entry;
    Variables variables;
    Error *error;
    char *text;
    size_t length;
    char *items; /* where the next one's copy goes */
    int item_count;
    size_t value_end;  /* after the last item that has been copied */
    size_t filled_end; /* of the last variable's text */
} Expansion;

static void emit(Expansion *out, const char *text, size_t length)
{
    if (out->text)
        memcpy(out->text + out->length, text, length);
    out->length += length;
}

static const char *variable_find(Variables variables, const char *name, size_t length)
{
    for (; *variables; variables++)
        if (strncmp(*variables, name, length) == 0 && (*variables)[length] == '=')
            return *variables + length + 1;
    return NULL;
}

const char *value_of_variable(Variables variables, const char *name)
{
    return variable_find(variables, name, strlen(name));
}

/* `at` points to "${". Returns what follows the closing brace, or NULL. */
static const char *emit_variable(Expansion *out, const char *at)
{
    const char *name = at + 2, *end = strchr(name, '}'), *origin = out->entry->origin;
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    const char *fallback = strncmp(name + length, ":-", 2) == 0 ? name + length + 2 : NULL;
    if (!end || length == 0 || (!fallback && name + length != end) ||
        (fallback && memchr(fallback, '{', end - fallback))) {
        error_set(out->error, STATUS_REFUSED, "%s: write a variable as ${NAME} or ${NAME:-default}, not '%.40s'",
                  origin, at);
        return NULL;
    }
    const char *value = variable_find(out->variables, name, length);
    if (value && (*value || !fallback)) {
        emit(out, value, strlen(value));
        out->filled_end = out->length;
        out->entry->names_item |= length == strlen(ITEM_VARIABLE) && strncmp(name, ITEM_VARIABLE, length) == 0;
    } else if (fallback) {
        emit(out, fallback, (size_t)(end - fallback));
    } else {
        error_set(out->error, STATUS_REFUSED,
                  "%s: the variable %.*s is not set; set it, or give a default with ${%.*s:-value}", origin,
                  (int)length, name, (int)length, name);
        return NULL;
    }
    return end + 1;
}

static const char *emit_frame(Expansion *out, const char *at)
{
    if (!text_same(out->entry->key, "output")) {
        error_set(out->error, STATUS_REFUSED, "%s: %s may only stand in output", out->entry->origin, FRAME_VARIABLE);
        return NULL;
    }
    out->entry->names_frame = true;
    emit(out, at, strlen(FRAME_VARIABLE));
    return at + strlen(FRAME_VARIABLE);
}

/* Emits text up to the first of `stops`, which it returns. `end` is left after the last piece that is not blank. */
static const char *emit_until(Expansion *out, const char *at, char stop, size_t *end)
{
    while (at && *at && *at != stop && out->length <= MAX_JOB_BYTES) {
        bool blank = isspace((unsigned char)*at);
        if (*at == '$' && strncmp(at, FRAME_VARIABLE, strlen(FRAME_VARIABLE)) == 0)
            at = emit_frame(out, at);
        else if (at[0] == '$' && at[1] == '{')
            at = emit_variable(out, at);
        else
            emit(out, at++, 1);
        if (!blank || stop != ',')
            *end = out->length;
    }
    if (out->length <= MAX_JOB_BYTES)
        return at;
    error_set(out->error, STATUS_REFUSED, "%s: the value is longer than %d MiB", out->entry->origin,
              MAX_JOB_BYTES >> 20);
    return NULL;
}

/* Returns the comma or end after the item, or NULL. */
static const char *emit_item(Expansion *out, const char *at)
{
    for (; isspace((unsigned char)*at); at++)
        if (out->item_count > 0)
            emit(out, at, 1);
    if (strncmp(at, "\xE2\x80", 2) == 0 && at[2] && strchr("\x98\x99\x9C\x9D\x9E", at[2])) {
        error_set(out->error, STATUS_REFUSED, "%s: the value has curly quotes; use straight ones (\")",
                  out->entry->origin);
        return NULL;
    }
    size_t start = out->length, end = start;
    char quote = (char)(opens_quote(*at, false) ? *at++ : 0);
    const char *home = value_of_variable(out->variables, "HOME");
    if (home && at[0] == '~' && at[1] == '/') {
        emit(out, home, strlen(home));
        out->filled_end = out->length;
        at++;
    }
    if (quote) {
        at = emit_until(out, at, quote, &end);
        if (at && !*at++) {
            error_set(out->error, STATUS_REFUSED, "%s: the quote %c is never closed", out->entry->origin, quote);
            return NULL;
        }
    }
    at = emit_until(out, at, ',', &end);
    if (out->text) {
        out->entry->items[out->item_count] = memcpy(out->items, out->text + start, end - start);
        out->items += end - start + 1;
        out->value_end = end;
    }
    if (out->entry->filled_ends && out->filled_end > start)
        out->entry->filled_ends[out->item_count] = out->filled_end - start;
    out->item_count++;
    return at;
}

static bool emit_value(Expansion *out, const char *at)
{
    out->length = out->filled_end = 0;
    out->item_count = 0;
    while ((at = emit_item(out, at)) && *at)
        emit(out, at++, 1);
    return at != NULL;
}

bool value_expand(Entry *entry, const char *written, Variables variables, size_t *room, Arena *arena)
{
    Expansion out = {.entry = entry, .variables = variables, .error = arena->error};
    if (!emit_value(&out, written))
        return false;
    if (out.length > *room)
        return error_set(arena->error, STATUS_REFUSED,
                         "%s: with their variables filled in, the job's values are longer than %d MiB in all",
                         entry->origin, MAX_EXPANDED_BYTES >> 20);
    *room -= out.length;
    out.text = arena_allocate(arena, out.length + 1);
    out.items = arena_allocate(arena, out.length + 1); /* a closing zero takes each comma's place */
    entry->items = arena_allocate(arena, out.item_count * sizeof *entry->items);
    entry->filled_ends = out.filled_end ? arena_allocate(arena, out.item_count * sizeof *entry->filled_ends) : NULL;
    if (!error_ok(arena->error) || !out.text || !emit_value(&out, written))
        return false;
    out.text[out.value_end] = '\0';
    entry->value = out.text;
    entry->item_count = out.item_count;
    if (!*entry->value)
        return error_set(arena->error, STATUS_REFUSED, "%s: '%.80s' has no value", entry->origin, entry->key);
    return error_ok(arena->error);
}
