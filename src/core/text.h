/* Pieces of messages. */
#ifndef CORE_TEXT_H
#define CORE_TEXT_H

#include "core/shared.h"

/* A short string returned by value: `text_bytes(n).text` lasts to the end of the statement. */
typedef struct Label {
    char text[128];
} Label;

/* Appends to the string in `buffer`, cutting what does not fit. */
void text_append(char *buffer, size_t capacity, const char *format, ...) PRINTF_LIKE(3, 4);

Label text_bytes(int64_t bytes);
/* "1.5 GFLOP/s" */
Label text_rate(double per_second, const char *unit);

bool text_same(const char *a, const char *b); /* ignores letter case */
bool text_ends_with(const char *text, const char *ending);

/* Replaces control characters other than newline, and bytes that are not UTF-8, with '?'. */
void text_make_printable(char *text);
/* And newlines too, for names that come out of a file. */
void text_make_one_line(char *text);

/* Finds the known word nearest to a mistyped one. Start with {.word = typed}. */
typedef struct Guess {
    const char *word, *best;
    int distance;
    bool careful; /* the words name mathematics, so a near one may be meant as it stands: log10, fmin, uint32 */
} Guess;

void guess_consider(Guess *guess, const char *candidate);
/* "; did you mean 'x'?", or nothing if no candidate was close. */
Label guess_hint(const Guess *guess);

/* The place of `word` in a table of names that an enum indexes. It must be there, unless it is empty, which gives 0. */
int text_choice(const char *const *names, int count, const char *word);
#define CHOICE(names, word) text_choice(names, COUNT_OF(names), word)

#endif
