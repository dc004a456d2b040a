#include "core/numbers.h"

NumberType number_type_of(Type type)
{
    NumberKind integer = type == TYPE_UINT8 || type == TYPE_UINT16 ? NUMBER_UNSIGNED : NUMBER_SIGNED;
    return (NumberType){type_is_float(type) ? NUMBER_FLOAT : integer, (int)type_size(type)};
}

double numbers_at(const Numbers *numbers, int64_t index)
{
    const void *data = numbers->data;
    if (numbers->type.kind == NUMBER_FLOAT)
        return element_load(data, numbers->type.size == 4 ? TYPE_FLOAT32 : TYPE_FLOAT64, index);
    bool has_sign = numbers->type.kind == NUMBER_SIGNED;
    switch (numbers->type.size) {
    case 1:
        return has_sign ? ((const int8_t *)data)[index] : ((const uint8_t *)data)[index];
    case 2:
        return has_sign ? ((const int16_t *)data)[index] : ((const uint16_t *)data)[index];
    case 4:
        return has_sign ? (double)((const int32_t *)data)[index] : (double)((const uint32_t *)data)[index];
    default:
        return has_sign ? (double)((const int64_t *)data)[index] : (double)((const uint64_t *)data)[index];
    }
}

bool numbers_same(const Numbers *a, const Numbers *b)
{
    if (a->count != b->count || (a->type.kind == NUMBER_TEXT) != (b->type.kind == NUMBER_TEXT))
        return false;
    if (number_type_same(a->type, b->type))
        return a->count == 0 || memcmp(a->data, b->data, numbers_bytes(a)) == 0;
    int64_t i = 0;
    while (i < a->count && numbers_at(a, i) == numbers_at(b, i))
        i++;
    return i == a->count;
}

Numbers numbers_of_text(const char *text)
{
    return (Numbers){{NUMBER_TEXT, 1}, (int64_t)strlen(text), text};
}

Numbers numbers_copy(const Numbers *numbers, Arena *arena)
{
    void *data = arena_allocate(arena, numbers_bytes(numbers) + 1);
    if (!data)
        return (Numbers){numbers->type, 0, ""};
    if (numbers->count > 0)
        memcpy(data, numbers->data, numbers_bytes(numbers));
    return (Numbers){numbers->type, numbers->count, data};
}

const Numbers *attributes_find(Attributes attributes, const char *name)
{
    for (int i = 0; i < attributes.count; i++)
        if (strcmp(attributes.list[i].name, name) == 0)
            return &attributes.list[i].value;
    return NULL;
}

const char *attributes_text(Attributes attributes, const char *name)
{
    const Numbers *value = attributes_find(attributes, name);
    return value && value->type.kind == NUMBER_TEXT ? value->data : "";
}

int attributes_numbers(Attributes attributes, const char *name, double *values, int capacity)
{
    const Numbers *value = attributes_find(attributes, name);
    if (!value)
        return 0;
    if (value->type.kind == NUMBER_TEXT || value->count > capacity)
        return -1;
    for (int i = 0; i < value->count; i++)
        values[i] = numbers_at(value, i);
    return (int)value->count;
}

void attributes_add(Attributes *attributes, const char *name, Numbers value, Arena *arena)
{
    Attribute *list = arena_grow(arena, (void *)attributes->list, attributes->count, sizeof *list);
    if (!list)
        return;
    list[attributes->count++] = (Attribute){arena_text(arena, name, strlen(name)), numbers_copy(&value, arena)};
    attributes->list = list;
}
