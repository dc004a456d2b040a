#include "formats/hdf5/attributes.h"

#include <stdlib.h>

enum { MOST_ATTRIBUTES = 64, LONGEST_ATTRIBUTE = 32 * KIB };

NumberType hdf5_plain_type(hid_t type)
{
    NumberType stored = hdf5_stored_type(type);
    int size = stored.kind == NUMBER_FLOAT ? 4 : 1;
    while (size < least(stored.size, 8))
        size *= 2;
    return (NumberType){stored.kind, size};
}

/* `room` has LONGEST_ATTRIBUTE bytes and a zero. */
static Numbers read_value(hid_t attribute, hid_t type, int64_t count, char *room)
{
    NumberType plain = hdf5_plain_type(type);
    char *variable = NULL;
    if (plain.kind != NUMBER_TEXT && count >= 0 && count <= LONGEST_ATTRIBUTE / plain.size &&
        H5Aread(attribute, hdf5_native_type(plain), room) >= 0)
        return (Numbers){plain, count, room};
    size_t length = 0;
    if (H5Tget_class(type) != H5T_STRING || count != 1)
        return numbers_of_text("");
    if (H5Tis_variable_str(type) <= 0) {
        if (H5Tget_size(type) <= LONGEST_ATTRIBUTE && H5Aread(attribute, type, room) >= 0)
            length = strnlen(room, H5Tget_size(type));
    } else if (H5Aread(attribute, type, (void *)&variable) >= 0 && variable) {
        length = strlen(variable) <= LONGEST_ATTRIBUTE ? strlen(variable) : 0;
        memcpy(room, variable, length);
        H5free_memory(variable);
    }
    while (length > 0 && room[length - 1] == ' ')
        length--;
    room[length] = '\0';
    return numbers_of_text(room);
}

typedef struct Collection {
    Attributes attributes;
    Arena *arena;
} Collection;

static herr_t collect(hid_t object, const char *name, const H5A_info_t *info, void *data)
{
    (void)info;
    Collection *collection = data;
    _Alignas(double) char room[LONGEST_ATTRIBUTE + 1];
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), type = H5Aget_type(attribute),
          space = H5Aget_space(attribute);
    Numbers value = read_value(attribute, type, H5Sget_simple_extent_npoints(space), room);
    attributes_add(&collection->attributes, name, value, collection->arena);
    hdf5_drop(space);
    hdf5_drop(type);
    hdf5_drop(attribute);
    return collection->attributes.count >= MOST_ATTRIBUTES;
}

Attributes hdf5_read_attributes(hid_t object, const char *const *names, Arena *arena)
{
    Collection collection = {.arena = arena};
    if (!names)
        H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, collect, &collection);
    for (; names && *names; names++)
        if (hdf5_has_attribute(object, *names))
            collect(object, *names, NULL, &collection);
    return collection.attributes;
}

static bool write_values(hid_t object, const char *name, hid_t type, hid_t space, const void *values)
{
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool good = attribute >= 0 && H5Awrite(attribute, type, values) >= 0;
    good = attribute >= 0 && H5Aclose(attribute) >= 0 && good;
    hdf5_drop(space);
    hdf5_drop(type);
    return good;
}

static hid_t text_type(size_t size)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

bool hdf5_write_attribute(hid_t object, const char *name, Numbers value)
{
    if (value.type.kind == NUMBER_TEXT)
        return write_values(object, name, text_type(greatest(value.count, 1)), H5Screate(H5S_SCALAR), value.data);
    hid_t space = value.count == 1 ? H5Screate(H5S_SCALAR) : H5Screate_simple(1, &(hsize_t){value.count}, NULL);
    return write_values(object, name, H5Tcopy(hdf5_native_type(value.type)), space, value.data);
}

bool hdf5_write_texts(hid_t object, const char *name, const char *const *texts, int count)
{
    hid_t space = count > 0 ? H5Screate_simple(1, &(hsize_t){count}, NULL) : H5Screate(H5S_SCALAR);
    return write_values(object, name, text_type(H5T_VARIABLE), space, (const void *)texts);
}
