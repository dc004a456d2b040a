#include "job/section.h"

#include "core/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

Entry *section_entry(const Section *section, const char *key)
{
    for (int i = 0; i < section->entry_count; i++)
        if (text_same(section->entries[i].key, key))
            return &section->entries[i];
    return NULL;
}

const char *section_origin(const Section *section, const char *key)
{
    const Entry *entry = key ? section_entry(section, key) : NULL;
    return entry ? entry->origin : section->origin;
}

const Key *section_key(const Section *section, const char *name)
{
    for (int t = 0; t < MAX_KEY_TABLES; t++)
        for (const Key *key = section->tables[t]; key && key->name; key++)
            if (text_same(key->name, name))
                return key;
    return NULL;
}

bool section_refuse(const Section *section, const char *key, const char *format, ...)
{
    Error *error = section->arena->error;
    char text[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return error_set(error, STATUS_REFUSED, "%s: %s", section_origin(section, key), text);
}

void entry_blame_file(const Entry *entry, Error *error)
{
    error_prefix(error, entry->origin);
    if (entry->names_item)
        error_blame(error, CAUSE_ITEM);
}

static bool refuse_unknown(const Section *section, const char *name)
{
    Guess guess = {.word = name};
    char known[512] = "; it takes";
    for (int t = 0; t < MAX_KEY_TABLES; t++)
        for (const Key *key = section->tables[t]; key && key->name; key++) {
            guess_consider(&guess, key->name);
            text_append(known, sizeof known, "%s %s", key == section->tables[0] ? "" : ",", key->name);
        }
    return section_refuse(section, name, "unknown key '%.80s' in [%s]%s", name, section->name,
                          guess.best ? guess_hint(&guess).text : known);
}

bool section_check_keys(const Section *section)
{
    for (int i = 0; i < section->entry_count; i++)
        if (!section_key(section, section->entries[i].key))
            return refuse_unknown(section, section->entries[i].key);
    for (int t = 0; t < MAX_KEY_TABLES; t++)
        for (const Key *key = section->tables[t]; key && key->name; key++)
            if (key->required && !section_entry(section, key->name))
                return section_refuse(section, NULL, "[%s] needs the key '%s': %s", section->name, key->name,
                                      key->help);
    return true;
}

const char *section_text(const Section *section, const char *key)
{
    const Entry *entry = section_entry(section, key);
    if (entry)
        return entry->value;
    const Key *row = section_key(section, key);
    return row ? row->fallback : NULL;
}

static bool refuse_value(const Section *section, const char *key, const char *wanted, const char *hint)
{
    return section_refuse(section, key, "%s in [%s] must be %s, not '%.80s'%s", key, section->name, wanted,
                          section_text(section, key), hint);
}

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool decimal_scan(const char **cursor, double *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtod(*cursor, &end);
    size_t length = (size_t)(end - *cursor);
    bool hexadecimal = memchr(*cursor, 'x', length) || memchr(*cursor, 'X', length);
    *cursor = end;
    return length > 0 && !hexadecimal && !(errno == ERANGE && isinf(*value));
}

bool number_scan(const char **cursor, double *value)
{
    if (!decimal_scan(cursor, value))
        return false;
    const char *next = skip_space(*cursor);
    if (*next != '/')
        return true;
    double divisor = 0;
    *cursor = next + 1;
    if (!decimal_scan(cursor, &divisor) || divisor == 0)
        return false;
    *value /= divisor;
    return true;
}

static const char *comma_hint(const char *text)
{
    return strchr(text, ',') ? "; write decimals with a point, and no commas between thousands" : "";
}

double section_number(const Section *section, const char *key)
{
    const char *text = section_text(section, key), *cursor = text;
    double value = 0;
    if (text && (!number_scan(&cursor, &value) || *skip_space(cursor))) {
        refuse_value(section, key, "a number", comma_hint(text));
        return 0;
    }
    return value;
}

/* Plain digits are read exactly; 1e6 and 4.0 are whole numbers too. */
static bool integer_parse(const char *text, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end != text && !*skip_space(end))
        return errno == 0;
    double number = 0;
    if (!number_scan(&text, &number) || *skip_space(text) || number != floor(number) || fabs(number) > 0x1p53)
        return false;
    *value = (int64_t)number;
    return true;
}

int64_t section_integer(const Section *section, const char *key, int64_t low, int64_t high)
{
    const char *text = section_text(section, key);
    int64_t value = 0;
    if (!text || (integer_parse(text, &value) && value >= low && value <= high))
        return value;
    refuse_value(section, key, arena_format(section->arena, "a whole number from %" PRId64 " to %" PRId64, low, high),
                 comma_hint(text));
    return low;
}

/* Which of the space-separated `words` is `text`. Empty after refusing it. */
static const char *word_find(const Section *section, const char *key, const char *text, const char *words)
{
    Guess guess = {.word = text, .careful = true};
    char wanted[256] = "";
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, " ");
        const char *word = arena_text(section->arena, words, length);
        if (text_same(word, text))
            return word;
        guess_consider(&guess, word);
        words = skip_space(words + length);
        if (index > 0)
            text_append(wanted, sizeof wanted, "%s", *words ? ", " : " or ");
        text_append(wanted, sizeof wanted, "%s", word);
    }
    refuse_value(section, key, wanted, guess_hint(&guess).text);
    return "";
}

bool section_flag(const Section *section, const char *key)
{
    static const char *const WORDS[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    const char *text = section_text(section, key);
    for (int i = 0; text && i < COUNT_OF(WORDS); i++)
        if (text_same(text, WORDS[i]))
            return i % 2;
    return text && refuse_value(section, key, "yes or no", "");
}

int64_t section_bytes(const Section *section, const char *key)
{
    static const char UNITS[] = "KMGT";
    const char *cursor = section_text(section, key);
    if (!cursor)
        return 0;
    double value = 0;
    bool good = decimal_scan(&cursor, &value);
    cursor = skip_space(cursor);
    const char *unit = *cursor ? strchr(UNITS, toupper((unsigned char)*cursor)) : NULL;
    if (unit) {
        value = ldexp(value, 10 * (int)(unit - UNITS + 1));
        cursor += text_same(cursor + 1, "iB") ? 2 : 1;
    }
    if (good && (!*cursor || text_same(cursor, "B")) && value >= 1 && value <= 0x1p60)
        return (int64_t)value;
    refuse_value(section, key, "a size such as 512M or 1.5G", "");
    return 0;
}

double section_seconds(const Section *section, const char *key)
{
    static const struct {
        const char *name;
        double seconds;
    } UNITS[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
    const char *cursor = section_text(section, key);
    if (!cursor)
        return 0;
    double value = 0;
    bool good = decimal_scan(&cursor, &value) && value >= 0 && value <= 1e9;
    for (int i = 0; good && i < COUNT_OF(UNITS); i++)
        if (text_same(skip_space(cursor), UNITS[i].name))
            return value * UNITS[i].seconds;
    refuse_value(section, key, "a time with its unit, such as 30s, 10m or 2h", "");
    return 0;
}

const char *section_word(const Section *section, const char *key)
{
    const char *text = section_text(section, key);
    return text ? word_find(section, key, text, section_key(section, key)->form) : "";
}

bool section_is(const Section *section, const char *key, const char *word)
{
    return strcmp(section_word(section, key), word) == 0;
}

/* Cuts a value at the first of `separators`. With none, both halves are the whole. */
static void pair_split(const Section *section, const char *text, const char *separators, const char *halves[2])
{
    size_t length = strcspn(text, separators);
    const char *rest = skip_space(text + length);
    if (*rest && strchr(separators, *rest))
        rest++;
    halves[0] = arena_text(section->arena, text, length);
    halves[1] = text[length] ? skip_space(rest) : text;
}

bool section_is_single(const Section *section, const char *key)
{
    const char *text = section_text(section, key);
    double value = 0;
    return text && number_scan(&text, &value) && !*skip_space(text);
}

int section_words(const Section *section, const char *key, const char **words, int most)
{
    const char *halves[2] = {NULL, section_text(section, key)};
    assert(halves[1]);
    for (int count = 1;; count++) {
        const char *text = halves[1];
        pair_split(section, text, count < most ? ", \t" : "", halves);
        words[count - 1] = word_find(section, key, halves[0], section_key(section, key)->form);
        if (halves[1] == text)
            return count;
    }
}

/* Up to `most` numbers. Returns how many were given. */
static int read_integers(const Section *section, const char *key, int64_t low, int64_t high, int *values, int most)
{
    const char *halves[2] = {NULL, section_text(section, key)};
    assert(halves[1]);
    for (int count = 1;; count++) {
        const char *text = halves[1];
        int64_t value = 0;
        pair_split(section, text, count < most ? "xX, \t" : "", halves);
        if (!integer_parse(halves[0], &value) || value < low || value > high) {
            const char *wanted =
                arena_format(section->arena, "a whole number from %" PRId64 " to %" PRId64 ", or two%s such as 3x5",
                             low, high, most > 2 ? " or three" : "");
            refuse_value(section, key, wanted, "");
            value = clamp(0, low, high);
        }
        values[count - 1] = (int)value;
        if (halves[1] == text)
            return count;
    }
}

void section_integer_pair(const Section *section, const char *key, int64_t low, int64_t high, int pair[2])
{
    if (read_integers(section, key, low, high, pair, 2) == 1)
        pair[1] = pair[0];
}

int section_integer_triple(const Section *section, const char *key, int64_t low, int64_t high, int triple[3])
{
    int values[3], count = read_integers(section, key, low, high, values, 3);
    for (int i = count < 3; i < 3; i++)
        triple[i] = values[greatest(i - (3 - count), 0)];
    return count;
}

/* Returns how many there are, or 0 if the text is not such a list. */
static int parse_numbers(const char *text, double *values, int most)
{
    for (int count = 1; count <= most && number_scan(&text, &values[count - 1]); count++) {
        const char *rest = skip_space(text);
        if (!*rest)
            return count;
        /* "1,5" may be meant as one and a half. */
        if (!(*rest == ',' ? !isdigit((unsigned char)text[1]) || rest > text : *rest == 'x' || rest > text))
            break;
        text = rest + (*rest == ',' || *rest == 'x');
    }
    return 0;
}

bool number_pair_parse(const char *text, double pair[2])
{
    int count = parse_numbers(text, pair, 2);
    if (count == 1)
        pair[1] = pair[0];
    return count > 0;
}

void section_number_pair(const Section *section, const char *key, double pair[2])
{
    const char *text = section_text(section, key);
    if (!number_pair_parse(text, pair)) {
        refuse_value(section, key, "a number, or two with a space between", comma_hint(text));
        pair[0] = pair[1] = 0;
    }
}

int section_number_triple(const Section *section, const char *key, double triple[3])
{
    const char *text = section_text(section, key);
    double values[3];
    int count = parse_numbers(text, values, 3);
    if (count == 0)
        refuse_value(section, key, "a number, or two or three with spaces between", comma_hint(text));
    for (int i = count < 3; i < 3; i++)
        triple[i] = count > 0 ? values[greatest(i - (3 - count), 0)] : 0;
    return count;
}
