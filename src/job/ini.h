/* INI text as sections and entries, with values still as written. */
#ifndef JOB_INI_H
#define JOB_INI_H

#include "job/section.h"

enum { MAX_STEPS = 10000, MAX_LOOP_STEPS = 1000, MAX_ENTRIES = 100, MAX_NAME_LENGTH = 200 };

typedef struct Ini {
    Section *sections;
    int section_count;
    Arena *arena;
} Ini;

/* Adds the sections of `text`, which it cuts up and keeps. `name` is the file's, for messages. */
bool ini_parse(Ini *ini, const char *name, char *text);

Section *ini_find(const Ini *ini, const char *name);
/* These return NULL on failure. Adding moves the earlier ones. */
Section *ini_add_section(Ini *ini, const char *name, const char *origin);
Entry *ini_add_entry(Section *section, const char *key, const char *origin);

/* Whether this is letters, digits and underscores, not starting with a digit. */
bool ini_is_name(const char *text);
/* How long the name is that the text starts with. */
size_t ini_name_length(const char *text);

#endif
