#include "core/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

void text_append(char *buffer, size_t capacity, const char *format, ...)
{
    size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, capacity - used, format, arguments);
    va_end(arguments);
}

Label text_bytes(int64_t bytes)
{
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(UNITS); unit++)
        value /= 1024;
    Label label;
    snprintf(label.text, sizeof label.text, "%.*f %s", unit ? 1 : 0, value, UNITS[unit]);
    return label;
}

bool text_same(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

bool text_ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && text_same(text + length - tail, ending);
}

/* Bytes in the printable UTF-8 character at `at`, or 0. */
static int printable_length(const unsigned char *at)
{
    if (at[0] < 0x80)
        return (at[0] >= ' ' && at[0] != 0x7F) || at[0] == '\n';
    int length = at[0] >= 0xF8 ? 0 : at[0] >= 0xF0 ? 4 : at[0] >= 0xE0 ? 3 : at[0] >= 0xC0 ? 2 : 0;
    uint32_t code = at[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3FU);
    }
    static const uint32_t LOWEST[] = {0, 0, 0xA0, 0x800, 0x10000};
    bool surrogate = code >= 0xD800 && code < 0xE000;
    return code >= LOWEST[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

void text_make_printable(char *text)
{
    while (*text) {
        int length = printable_length((const unsigned char *)text);
        if (length == 0)
            *text = '?';
        text += length ? length : 1;
    }
}

void text_make_one_line(char *text)
{
    text_make_printable(text);
    while ((text = strchr(text, '\n')))
        *text = '?';
}

enum { LONGEST_WORD = 40 };

/* Insertions, deletions, replacements and swaps of neighbours each cost one. */
static int edit_distance(const char *a, int m, const char *b, int n)
{
    int cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (int i = 0; i <= m; i++)
        for (int j = 0; j <= n; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int64_t best = least(least(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = least(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (int)best;
        }
    return cost[m][n];
}

void guess_consider(Guess *guess, const char *candidate)
{
    size_t m = strlen(guess->word), n = strlen(candidate);
    if (m > LONGEST_WORD || n > LONGEST_WORD)
        return;
    int distance = edit_distance(guess->word, (int)m, candidate, (int)n);
    bool close = distance <= (greatest((int64_t)m, (int64_t)n) + 2) / 3 && distance < (int)n;
    /* One slip of the finger, in a word that is long enough to tell, and that is not the start of the other. */
    if (guess->careful)
        close = distance <= 1 + (n >= 8) && m > 3 && n > 3 && strncasecmp(guess->word, candidate, 1) == 0 &&
                strncasecmp(guess->word, candidate, n) != 0;
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

Label guess_hint(const Guess *guess)
{
    Label label = {""};
    if (guess->best)
        snprintf(label.text, sizeof label.text, "; did you mean '%s'?", guess->best);
    return label;
}

Label text_rate(double per_second, const char *unit)
{
    static const char *const PREFIXES[] = {"", "k", "M", "G", "T", "P"};
    int power = 0;
    for (; per_second >= 999.5 && power + 1 < COUNT_OF(PREFIXES); power++)
        per_second /= 1000;
    Label label = {""};
    text_append(label.text, sizeof label.text, "%.3g %s%s/s", per_second, PREFIXES[power], unit);
    return label;
}

int text_choice(const char *const *names, int count, const char *word)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], word) == 0)
            return i;
    assert(!*word);
    return 0;
}
