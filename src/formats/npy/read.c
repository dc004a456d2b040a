/* NumPy's .npy input. Its header is a Python dictionary, which is parsed and never evaluated. */
#include "formats/blocks.h"
#include "formats/coding.h"
#include "formats/flat.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { VERSION_AT = 6, LENGTH_AT = 8, LONGEST_HEADER = 1 << 20 };

typedef struct Dictionary {
    Label descr;
    bool has_fields, fortran_order;
    int64_t count, lengths[MAX_AXES];
    unsigned keys; /* a bit for each that it has */
} Dictionary;

/* Moves past the word if it comes next. */
static bool skip(const char **at, const char *word)
{
    *at += strspn(*at, " \t\r\n");
    bool found = strncmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static bool scan_text(const char **at, Label *text)
{
    const char *end = skip(at, "'") || skip(at, "\"") ? strchr(*at, (*at)[-1]) : NULL;
    if (!end)
        return false;
    *text = (Label){""};
    text_append(text->text, sizeof text->text, "%.*s", (int)least(end - *at, 40), *at);
    *at = end + 1;
    return true;
}

static bool scan_shape(const char **at, Dictionary *dictionary)
{
    bool more = skip(at, "(");
    for (dictionary->count = 0; more && !skip(at, ")"); dictionary->count++) {
        char *end = NULL;
        errno = 0;
        int64_t length = isdigit((unsigned char)**at) ? strtoll(*at, &end, 10) : -1;
        if (length < 0 || errno != 0)
            return false;
        if (dictionary->count < MAX_AXES)
            dictionary->lengths[dictionary->count] = length;
        *at = end + (*end == 'L'); /* Python 2 */
        more = skip(at, ",") || **at == ')';
    }
    return more;
}

static bool scan_entry(const char **at, Dictionary *dictionary)
{
    Label key;
    if (!scan_text(at, &key) || !skip(at, ":"))
        return false;
    if (strcmp(key.text, "descr") == 0) {
        dictionary->keys |= 1;
        dictionary->has_fields = skip(at, "[");
        return !dictionary->has_fields && scan_text(at, &dictionary->descr);
    }
    if (strcmp(key.text, "fortran_order") == 0) {
        dictionary->keys |= 2;
        dictionary->fortran_order = skip(at, "True");
        return dictionary->fortran_order || skip(at, "False");
    }
    dictionary->keys |= 4;
    return strcmp(key.text, "shape") == 0 && scan_shape(at, dictionary);
}

static bool parse(const char *at, Dictionary *dictionary)
{
    bool more = skip(&at, "{");
    while (more && !skip(&at, "}"))
        more = scan_entry(&at, dictionary) && (skip(&at, ",") || *at == '}');
    return more && dictionary->keys == 7;
}

static bool read_dictionary(Dictionary *dictionary, int64_t *end, const Source *source, Error *error)
{
    unsigned char lead[LENGTH_AT + 4] = {0};
    if (file_read_at(source->fd, lead, sizeof lead, 0) != 0)
        return error_set(error, STATUS_FAILED, "%s is truncated within its header", source->label);
    if (lead[VERSION_AT] < 1 || lead[VERSION_AT] > 3)
        return error_set(error, STATUS_FAILED, "%s is NPY of version %d, and 1 to 3 can be read", source->label,
                         lead[VERSION_AT]);
    int64_t start = LENGTH_AT + (lead[VERSION_AT] == 1 ? 2 : 4), length = 0;
    for (int64_t i = start - 1; i >= LENGTH_AT; i--)
        length = length << 8 | lead[i];
    *end = start + length;
    char *text = length <= LONGEST_HEADER ? host_allocate(length + 1, error) : NULL;
    bool whole = text && file_read_at(source->fd, text, length, start) == 0, parsed = whole && parse(text, dictionary);
    free(text);
    if (dictionary->has_fields)
        return error_set(error, STATUS_FAILED, "%s holds a structured array; save each field as a file of its own",
                         source->label);
    return parsed ||
           error_set(error, STATUS_FAILED, "%s is a damaged NPY file: its header is %s", source->label,
                     whole ? "not the dictionary of descr, fortran_order and shape" : "truncated or too long");
}

static bool read_type(Flat *flat, Source *source, const char *descr, Error *error)
{
    static const struct {
        const char *letters, *what;
    } OTHERS[] = {
        {"O", "Python objects, which are pickles and are never loaded; save plain numbers"},
        {"c", "complex values; save the real and imaginary parts as files of their own"},
        {"SUa", "text; save plain numbers"},
        {"Mm", "dates or times; save plain numbers"},
    };
    const char *type = descr + (*descr && strchr("<>|=", *descr));
    for (int i = 0; i < COUNT_OF(OTHERS); i++)
        if (*type && strchr(OTHERS[i].letters, *type))
            return error_set(error, STATUS_FAILED, "%s holds %s", source->label, OTHERS[i].what);
    bool is_bool = strcmp(type, "b1") == 0;
    if (!is_bool && (strlen(type) != 2 || !strchr("iuf", *type) || !strchr(*type == 'f' ? "248" : "1248", type[1])))
        return error_set(error, STATUS_FAILED, "%s has the type '%s', which cannot be read; save it as float64",
                         source->label, descr);
    if (is_bool)
        source_note(source, "bool is widened to uint8");
    NumberKind integer = *type == 'i' ? NUMBER_SIGNED : NUMBER_UNSIGNED;
    flat->decoder = decoder_of((NumberType){*type == 'f' ? NUMBER_FLOAT : integer, type[1] - '0'}, source);
    flat->big_endian = *descr == '>' || (*descr != '<' && NATIVE_IS_BIG_ENDIAN);
    return true;
}

static bool probe(Flat *flat, Source *source, Error *error)
{
    Dictionary dictionary = {0};
    if (!read_dictionary(&dictionary, &flat->offset, source, error) ||
        !read_type(flat, source, dictionary.descr.text, error) || !source_check_rank(source, dictionary.count, error))
        return false;
    int count = flat->axes.count = (int)dictionary.count;
    for (int i = 0; i < count; i++) {
        flat->axes.list[i] = dimension_new(NULL, dictionary.lengths[i]);
        flat->order[i] = dictionary.fortran_order ? count - 1 - i : i;
    }
    if (!source_set_shape(source, &flat->axes, LAST_UNKNOWN, error))
        return false;
    flat_close_up(flat);
    return true;
}

static bool npy_open(Source *source, Error *error)
{
    return flat_source_open(source, probe, error);
}

const Reader NPY_READER = {.open = npy_open, .read = flat_source_read, .close = blocks_close};
