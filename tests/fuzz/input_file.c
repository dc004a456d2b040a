/* A file in a format whose header is parsed here: NPY, classic netCDF, a TIFF's descriptions, or a JPEG's EXIF. */
#include "fuzz.h"

#include "formats/format.h"

#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_READ = 1 << 20, MOST_NAMES = 4 };

/* What the probe accepts is read without harm, and a refusal names the file. */
static void try_array(const char *path, const char *name)
{
    Error error = {0};
    Arena arena = {.error = &error};
    Source source = {.name = {path, name}, .options.coordinates = true, .arena = &arena};
    REQUIRE(source_probe(&source, &error) == error_ok(&error));
    const ArrayInfo *info = &source.info;
    REQUIRE(!error_ok(&error) || (!array_is_too_large(info) && info->channels >= 1 && info->channels <= MAX_CHANNELS));
    if (error_ok(&error) && array_bytes(info) > 0 &&
        array_bytes(info) + source_host_bytes(&source, 0) <= LARGEST_READ) {
        source_size_cache(&source, LARGEST_READ, 1);
        View all = view_dense(host_allocate(array_bytes(info), &error), info->type, info->channels, array_rect(info));
        REQUIRE(source_open(&source, &error));
        source_read(&source, &all, 1, &error);
        source_finish(&source, &error);
        free(all.data);
    }
    REQUIRE(error_ok(&error) || strstr(error.message, path));
    arena_release(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Arena arena = {.error = &(Error){0}};
    int fd = memfd_create("input", 0);
    REQUIRE(fd >= 0 && file_write_at(fd, data, (int64_t)size, 0) == 0);
    const Format *format = format_by_content(fd);
    if (format && !strstr("HDF5 FITS", format->name)) {
        const char *path = arena_format(&arena, "/proc/self/fd/%d", fd), **names = NULL;
        int count = source_list_names(path, &names, &arena);
        try_array(path, NULL);
        for (int i = 0; i < least(count, MOST_NAMES); i++)
            try_array(path, names[count - 1 - i]);
    }
    close(fd);
    arena_release(&arena);
    return 0;
}
