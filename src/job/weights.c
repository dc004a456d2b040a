#include "job/weights.h"

#include <ctype.h>

static bool is_separator(char c)
{
    return !c || c == '|' || c == ',' || isspace((unsigned char)c);
}

bool weights_are_written(const char *text)
{
    double value = 0;
    const char *cursor = text;
    return strpbrk(text, "|\n") || text[0] == '[' ||
           (!isalpha((unsigned char)*text) && number_scan(&cursor, &value) && is_separator(*cursor));
}

static bool end_row(Weights *weights, int64_t count, const Section *section, const char *key)
{
    int64_t length = count - weights->rows * weights->columns;
    if (length == 0)
        return true;
    if (weights->rows > 0 && length != weights->columns)
        return section_refuse(section, key, "row %lld of %s in [%s] has %lld numbers, and the first has %lld",
                              (long long)weights->rows + 1, key, section->name, (long long)length,
                              (long long)weights->columns);
    weights->columns = length;
    weights->rows++;
    return true;
}

bool weights_parse(Weights *weights, const Section *section, const char *key)
{
    const char *text = section_text(section, key), *at = text;
    *weights = (Weights){.values = arena_allocate(section->arena, (strlen(text) + 1) * sizeof(double))};
    int64_t count = 0;
    while (weights->values && *at) {
        const char *start = at;
        if (*at == ',' && at > text && isdigit((unsigned char)at[-1]) && isdigit((unsigned char)at[1]))
            return section_refuse(
                section, key,
                "%s in [%s] has a comma between digits; write decimals with a point, and a space between numbers", key,
                section->name);
        if (is_separator(*at)) {
            if ((*at == '|' || *at == '\n') && !end_row(weights, count, section, key))
                return false;
            at++;
        } else if (!number_scan(&at, &weights->values[count]) || !is_separator(*at) ||
                   !isfinite(weights->values[count++])) {
            return section_refuse(
                section, key,
                "%s in [%s] holds '%.*s', which is not a finite number; write rows as in 1 2 1 | 2 4 2 | 1 2 1", key,
                section->name, (int)least((int64_t)strcspn(start, " \t\n|"), 40), start);
        }
    }
    return weights->values && end_row(weights, count, section, key);
}
