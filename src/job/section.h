/* One section of a job, and reading its values. A bad value sets the section's error, naming its line. */
#ifndef JOB_SECTION_H
#define JOB_SECTION_H

#include "core/arena.h"

/* A key that a section takes. A table of them ends with an empty one. */
typedef struct Key {
    const char *name;
    const char *form;     /* for help, such as "N". Lower-case words with spaces between are the only values allowed. */
    const char *fallback; /* the default, or NULL */
    const char *help;
    bool required;
} Key;

#define ITEM_VARIABLE "FILE"
#define FRAME_VARIABLE "${step.frame}" /* stays in the value of `output` as it is */
#define FORM_FLAG "yes no"
#define FORM_ARRAY "ARRAY"       /* a form that contains it may name a file to read */
#define FORM_ARRAYS "ARRAY, ..." /* and this one many, also by patterns */

enum { MAX_KEY_TABLES = 3 };

typedef struct Entry {
    const char *key;
    const char *value;  /* with quotes removed and variables expanded */
    const char **items; /* the same, cut at each comma that was written bare */
    int item_count;
    size_t *filled_ends; /* for each item, where the text of its last variable ends; may be NULL */
    bool names_item;     /* it uses the path of a batch's item */
    bool names_frame;
    const char *origin; /* "job.ini:12", or the flag that set it */
} Entry;

typedef struct Section {
    const char *name, *origin;
    const char *loop; /* the name of the loop that it stands in or is the header of, or NULL */
    bool is_loop;
    Entry *entries;
    int entry_count;
    const Key *tables[MAX_KEY_TABLES]; /* any may be NULL */
    Arena *arena;
} Section;

/* NULL unless the key was given. */
Entry *section_entry(const Section *section, const char *key);
/* Where the key was given, or else where the section starts. */
const char *section_origin(const Section *section, const char *key);
/* The key's row in the section's tables, or NULL. */
const Key *section_key(const Section *section, const char *name);
/* Refuses unknown keys and missing required ones. */
bool section_check_keys(const Section *section);

/* Refuses the job at the key's line; `key` may be NULL. Returns false. */
bool section_refuse(const Section *section, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
/* A set error is about a file that the entry names: says so in its message and its cause. */
void entry_blame_file(const Entry *entry, Error *error);

/* These fall back on the key's default. With no default, text is NULL and the others are 0. */
const char *section_text(const Section *section, const char *key);
double section_number(const Section *section, const char *key);
int64_t section_integer(const Section *section, const char *key, int64_t low, int64_t high);
bool section_flag(const Section *section, const char *key);
int64_t section_bytes(const Section *section, const char *key);
double section_seconds(const Section *section, const char *key);
/* The value as the key's form spells it. Empty if there is none, or it is not one of the form's words. */
const char *section_word(const Section *section, const char *key);
bool section_is(const Section *section, const char *key, const char *word);
/* Whether a pair is given as one value, for both axes. */
bool section_is_single(const Section *section, const char *key);
/* "A", "A, B" and so on, up to `most` of the form's words. Returns how many there are. */
int section_words(const Section *section, const char *key, const char **words, int most);
/* "3", "3x5" or "3, 5": rows first. */
void section_integer_pair(const Section *section, const char *key, int64_t low, int64_t high, int pair[2]);
/* "1.5", or "1.5, 2": rows first. */
void section_number_pair(const Section *section, const char *key, double pair[2]);
bool number_pair_parse(const char *text, double pair[2]);
/* These also take three, frames first, and return how many were given. With fewer, the first is left as it is. */
int section_integer_triple(const Section *section, const char *key, int64_t low, int64_t high, int triple[3]);
int section_number_triple(const Section *section, const char *key, double triple[3]);

/* These read a number at *cursor and move past it. The second also takes a fraction. */
bool decimal_scan(const char **cursor, double *value);
bool number_scan(const char **cursor, double *value);

#endif
