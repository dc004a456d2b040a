/* Numbers and attributes as files hold them, which is in more types than an array can have. */
#ifndef CORE_NUMBERS_H
#define CORE_NUMBERS_H

#include "core/arena.h"
#include "core/element.h"

typedef enum NumberKind { NUMBER_UNSIGNED, NUMBER_SIGNED, NUMBER_FLOAT, NUMBER_TEXT } NumberKind;

typedef struct NumberType {
    NumberKind kind;
    int size; /* in bytes */
} NumberType;

/* In this machine's byte order, and no float but of 4 or 8 bytes. Text has a zero after its `count` bytes. */
typedef struct Numbers {
    NumberType type;
    int64_t count;
    const void *data;
} Numbers;

typedef struct Attribute {
    const char *name;
    Numbers value;
} Attribute;

typedef struct Attributes {
    const Attribute *list;
    int count;
} Attributes;

NumberType number_type_of(Type type);

static inline bool number_type_same(NumberType a, NumberType b)
{
    return a.kind == b.kind && a.size == b.size;
}

static inline int64_t numbers_bytes(const Numbers *numbers)
{
    return numbers->count * numbers->type.size;
}

double numbers_at(const Numbers *numbers, int64_t index);
bool numbers_same(const Numbers *a, const Numbers *b);
/* It refers to the text. */
Numbers numbers_of_text(const char *text);
Numbers numbers_copy(const Numbers *numbers, Arena *arena);

/* NULL if there is none of that name. */
const Numbers *attributes_find(Attributes attributes, const char *name);
/* Empty if it is missing or not text. */
const char *attributes_text(Attributes attributes, const char *name);
/* Returns how many numbers it holds: 0 if it is missing, -1 if it is not up to `capacity` numbers. */
int attributes_numbers(Attributes attributes, const char *name, double *values, int capacity);
/* Adds a copy to a list that only this function has made. */
void attributes_add(Attributes *attributes, const char *name, Numbers value, Arena *arena);

#endif
