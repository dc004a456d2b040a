/* The file formats. Each is a row of one table, with its code in a folder of its own. */
#ifndef FORMATS_FORMAT_H
#define FORMATS_FORMAT_H

#include "formats/source.h"
#include "formats/writer.h"

enum { MAX_ENDINGS = 6 };

typedef struct Format {
    const char *name;
    /* Of its files. An output may have the first `output_endings` of them. */
    const char *endings[MAX_ENDINGS];
    int output_endings;
    bool has_names; /* a file may hold several arrays, and "file:/name" picks one */

    /* A file starts with one of these, unless there is a function to tell. */
    struct {
        const char *bytes;
        int length;
    } signatures[4];
    bool (*recognises)(int fd);

    /* NULL in a build without the library. */
    const Reader *reader;
    const Writer *writer;
    const char *package;
} Format;

/* It ends with an empty row. */
extern const Format FORMATS[];

/* These return NULL if there is none. */
const Format *format_by_content(int fd);
const Format *format_of_output(const char *path);
/* Of the name that the first `length` bytes of the text make. */
const Format *format_by_ending(const char *text, size_t length);

/* ".h5, .hdf5, ... or .jpeg" */
Label format_list_endings(void);
/* Says why a file that no format recognises cannot be read. */
void format_refuse_unknown(int fd, const char *path, int64_t size, Error *error);
/* Says which package the build lacks. Returns false. */
bool format_refuse_unbuilt(const Format *format, const char *path, Error *error);

#endif
