#include "formats/hdf5/base.h"

#include "formats/hdf5/filters.h"
#include "formats/library.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { MOST_OPEN_FILES = 65536 };

void io_start(void)
{
    /* Every output file stays open, with its lock, until the job ends. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < MOST_OPEN_FILES) {
        files.rlim_cur = files.rlim_max < MOST_OPEN_FILES ? files.rlim_max : MOST_OPEN_FILES;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Cluster file systems refuse the library's locks. Ours are taken where they can be had. */
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
    /* After a failed close, the library's own clean-up can crash. It runs at exit, and also as MPI ends if a
     * parallel build is started after MPI. */
    H5dont_atexit();
    H5open();
    hdf5_register_filters();
}

static pthread_mutex_t library_mutex = PTHREAD_MUTEX_INITIALIZER;

bool hdf5_take_turn(void)
{
    static _Thread_local bool silenced; /* a thread-safe build prints each thread's errors until told not to */
    pthread_mutex_lock(&library_mutex);
    if (!silenced)
        H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return silenced = true;
}

void hdf5_end_turn(const bool *turn)
{
    (void)turn;
    pthread_mutex_unlock(&library_mutex);
}

static herr_t keep_deepest(unsigned depth, const H5E_error2_t *entry, void *data)
{
    Label *reason = data;
    const char *text = entry->desc ? entry->desc : "", *system = strstr(text, "error message = '");
    if (depth == 0 && system) {
        system = strchr(system, '\'') + 1;
        text_append(reason->text, sizeof reason->text, "%.*s", (int)strcspn(system, "'"), system);
    } else if (depth == 0) {
        text_append(reason->text, sizeof reason->text, "%s", text);
    }
    return 0;
}

bool hdf5_fail(Error *error, const char *format, ...)
{
    Label reason = {""};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_deepest, &reason);
    char text[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return error_set(error, STATUS_FAILED, "%s%s%s", text, *reason.text ? ": " : "", reason.text);
}

void hdf5_drop(hid_t id)
{
    if (id > 0)
        H5Idec_ref(id);
}

hid_t hdf5_native_type(NumberType type)
{
    if (type.kind == NUMBER_FLOAT)
        return type.size == 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    const hid_t with_sign[] = {H5T_NATIVE_INT8, H5T_NATIVE_INT16, H5T_NATIVE_INT32, H5T_NATIVE_INT64};
    const hid_t without[] = {H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64};
    return (type.kind == NUMBER_SIGNED ? with_sign : without)[__builtin_ctz(type.size)];
}

NumberType hdf5_stored_type(hid_t type)
{
    H5T_class_t kind = H5Tget_class(type);
    NumberKind integer = H5Tget_sign(type) == H5T_SGN_2 ? NUMBER_SIGNED : NUMBER_UNSIGNED;
    if (kind != H5T_FLOAT && kind != H5T_INTEGER && kind != H5T_ENUM && kind != H5T_BITFIELD)
        return (NumberType){NUMBER_TEXT, 1};
    return (NumberType){kind == H5T_FLOAT ? NUMBER_FLOAT : integer, (int)clamp((int64_t)H5Tget_size(type), 1, 64)};
}

bool hdf5_has_attribute(hid_t object, const char *name)
{
    return H5Aexists(object, name) > 0;
}

static hssize_t attribute_length(hid_t attribute)
{
    hid_t space = H5Aget_space(attribute);
    hssize_t length = H5Sget_simple_extent_npoints(space);
    hdf5_drop(space);
    return length;
}

Label hdf5_text_attribute(hid_t object, const char *name)
{
    Label label = {""};
    if (!hdf5_has_attribute(object, name))
        return label;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT), type = H5Aget_type(attribute);
    char *variable = NULL;
    if (H5Tget_class(type) == H5T_STRING && attribute_length(attribute) == 1) {
        if (H5Tis_variable_str(type) <= 0) {
            if (H5Tget_size(type) < sizeof label.text)
                H5Aread(attribute, type, label.text);
        } else if (H5Aread(attribute, type, (void *)&variable) >= 0 && variable) {
            text_append(label.text, sizeof label.text, "%s", variable);
            H5free_memory(variable);
        }
    }
    hdf5_drop(type);
    hdf5_drop(attribute);
    for (size_t length = strlen(label.text); length > 0 && label.text[length - 1] == ' ';)
        label.text[--length] = '\0';
    return label;
}

int hdf5_number_attribute(hid_t object, const char *name, double *values, int capacity)
{
    if (!hdf5_has_attribute(object, name))
        return 0;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    hssize_t length = attribute_length(attribute);
    bool good = length >= 0 && length <= capacity && H5Aread(attribute, H5T_NATIVE_DOUBLE, values) >= 0;
    hdf5_drop(attribute);
    return good ? (int)length : -1;
}

const char *hdf5_file_of(hid_t object, Arena *arena)
{
    ssize_t length = H5Fget_name(object, NULL, 0);
    char *path = length > 0 ? arena_allocate(arena, length + 1) : NULL;
    return path && H5Fget_name(object, path, length + 1) > 0 ? path : "";
}

bool hdf5_identify(hid_t location, const char *path, ObjectId *id)
{
    *id = (ObjectId){0};
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info;
    if (H5Oget_info_by_name3(location, path, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return false;
    memcpy(id->bytes, &info.token, least(sizeof info.token, sizeof id->bytes));
#else
    H5O_info_t info;
    if (H5Oget_info_by_name2(location, path, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return false;
    memcpy(id->bytes, &info.addr, sizeof info.addr);
#endif
    return true;
}

bool hdf5_has_own_fill(hid_t creation)
{
    H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
    return H5Pfill_value_defined(creation, &kind) >= 0 && kind == H5D_FILL_VALUE_USER_DEFINED;
}

void *hdf5_own_fill(hid_t creation, hid_t element, Arena *arena)
{
    void *fill = hdf5_has_own_fill(creation) ? arena_allocate(arena, H5Tget_size(element)) : NULL;
    return fill && H5Pget_fill_value(creation, element, fill) >= 0 ? fill : NULL;
}
