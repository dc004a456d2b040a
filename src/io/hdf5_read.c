/* HDF5 input: finding the dataset, and reading rectangles of it. */
#include "io/hdf5_chunks.h"
#include "io/region.h"

#include <stdlib.h>

enum { MOST_LISTED = 12 };

typedef struct Hdf5Input {
    hid_t file, dataset;
    StoredShape shape;
    Decoder decoder;
    Chunks chunks;
    bool direct; /* the file holds our bytes as they are, in `region` */
    Region region;
} Hdf5Input;

static const char *describe_arrays(const char **paths, int count, Arena *arena)
{
    char *text = arena_format(arena, count ? "it holds " : "it holds no array of numbers");
    for (int i = 0; i < least(count, MOST_LISTED); i++)
        text = arena_format(arena, "%s%s%.120s", text, i ? ", " : "", paths[i]);
    text_make_one_line(text);
    return count > MOST_LISTED
               ? arena_format(arena, "%s and %d more, which gpubatch --list shows", text, count - MOST_LISTED)
               : text;
}

static bool refuse_missing(const Source *source, hid_t file, Error *error)
{
    const char *path = source->name.path, *wanted = source->name.dataset, **paths = NULL;
    Error reason = {0};
    hdf5_fail(&reason, "cannot open %s", source->label);
    H5L_info_t link;
    bool linked = H5Lget_info(file, wanted, &link, H5P_DEFAULT) >= 0;
    hid_t object = linked ? H5Oopen(file, wanted, H5P_DEFAULT) : -1;
    hdf5_drop(object);
    if (linked && object < 0 && link.type != H5L_TYPE_HARD)
        return error_set(error, STATUS_FAILED, "%s is a link whose target is missing; restore the target",
                         source->label);
    if (linked && object < 0)
        return error_set(
            error, STATUS_FAILED,
            "%s; it is damaged, or has a type newer than this HDF5 library, such as complex; save it as plain numbers",
            reason.message);
    int count = hdf5_list_arrays(file, &paths, source->arena);
    return error_set(error, STATUS_FAILED, "%s has no dataset %s%s; %s", path, wanted,
                     linked ? " (that is a group)" : "", describe_arrays(paths, count, source->arena));
}

static bool open_dataset(Source *source, Hdf5Input *input, Error *error)
{
    const char *path = source->name.path, **paths = NULL;
    input->file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (input->file < 0)
        return hdf5_fail(error, "%s is damaged or unfinished", path);
    if (!source->name.dataset) {
        int count = hdf5_list_arrays(input->file, &paths, source->arena);
        if (count == 0)
            return error_set(error, STATUS_FAILED, "%s holds no array of numbers; see gpubatch --list", path);
        if (count != 1)
            return error_set(error, STATUS_FAILED, "name a dataset of %s, as in %s:/name; %s", path, path,
                             describe_arrays(paths, count, source->arena));
        source->name.dataset = paths[0];
    }
    source->label = array_name_text(source->name, source->arena);
    /* For filters that only the library can undo. */
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 12421, source->cache_bytes, 1);
    input->dataset = H5Dopen2(input->file, source->name.dataset, access);
    bool good = input->dataset >= 0 || refuse_missing(source, input->file, error);
    hdf5_drop(access);
    return good && (hdf5_identify(input->dataset, &source->id, source->arena) ||
                    hdf5_fail(error, "cannot read %s", source->label));
}

static bool find_region(const Source *source, Hdf5Input *input, Error *error)
{
    hid_t type = H5Dget_type(input->dataset);
    bool native = H5Tequal(type, hdf5_native_type(source->info.type)) > 0;
    hdf5_drop(type);
    /* The offset means nothing before the data is written, and behind an external link it is in another file. */
    haddr_t offset = H5Dget_storage_size(input->dataset) > 0 ? H5Dget_offset(input->dataset) : HADDR_UNDEF;
    input->direct = native && offset != HADDR_UNDEF && !input->shape.permuted && decoder_is_identity(&input->decoder) &&
                    file_same(&source->id.file, &source->seen);
    input->region = (Region){source->fd, (int64_t)offset, array_rect(&source->info), source->label};
    if (input->direct &&
        (input->region.offset < 0 || array_bytes(&source->info) > source->seen.st_size - input->region.offset))
        return error_set(error, STATUS_FAILED, "%s is damaged: the file is too short to hold its %s values",
                         source->label, array_shape_label(&source->info).text);
    return true;
}

/* The numbers in one element of the dataset. */
static int64_t cell_length(const StoredShape *shape)
{
    int64_t length = 1;
    for (int i = shape->count - shape->inner; i < shape->count; i++)
        length *= shape->lengths[i];
    return length;
}

static bool hdf5_input_open(Source *source, Error *error)
{
    HDF5_TURN;
    Hdf5Input *input = source->state = host_allocate(sizeof *input, error);
    if (!input || !open_dataset(source, input, error) ||
        !decoder_create(&input->decoder, source, input->dataset, error) ||
        !hdf5_read_shape(&input->shape, source, input->dataset, error) ||
        !hdf5_check_storage(source, input->dataset, 0, error))
        return false;
    chunks_open(&input->chunks, source, input->dataset, &input->shape);
    int64_t widening = divide_up((int64_t)H5Tget_size(input->decoder.memory_type), type_size(source->info.type));
    source->copies = input->shape.permuted + (decoder_is_identity(&input->decoder) ? 0 : widening);
    source->fixed_bytes =
        input->shape.inner ? cell_length(&input->shape) * (int64_t)H5Tget_size(input->decoder.memory_type) : 0;
    return find_region(source, input, error);
}

static Slab stored_slab(const Source *source, Rect rect)
{
    const StoredShape *shape = &((const Hdf5Input *)source->state)->shape;
    const int64_t firsts[] = {rect.frame, rect.row, rect.column, 0};
    const int64_t counts[] = {rect.frames, rect.rows, rect.columns, source->info.channels};
    Slab slab = {.count = {1, 1, 1, 1}};
    for (int i = 0; i < shape->count; i++) {
        slab.first[i] = firsts[shape->axes[i]];
        slab.count[i] = counts[shape->axes[i]];
    }
    return slab;
}

/* Values are converted in place, which the stored type must be small enough for. */
static bool inflates(const Hdf5Input *input)
{
    return input->chunks.inflates && input->chunks.element_bytes <= (int64_t)H5Tget_size(input->decoder.memory_type);
}

static bool inflate_stored(const Source *source, const View *view, void *out, int threads, Error *error)
{
    Hdf5Input *input = source->state;
    Rect expected = rect_contains(source->expected, view->rect) ? source->expected : view->rect;
    if (!chunks_read(&input->chunks, source, stored_slab(source, view->rect), stored_slab(source, expected), out,
                     threads, error))
        return false;
    hid_t type = H5Dget_type(input->dataset);
    bool good = H5Tconvert(type, input->decoder.memory_type, rect_pixels(view->rect) * view->channels, out, NULL,
                           H5P_DEFAULT) >= 0 ||
                hdf5_fail(error, "cannot read %s", source->label);
    hdf5_drop(type);
    return good;
}

/* Reads whole elements, whatever the slab says of the dimensions inside them. */
static bool read_slab(const Source *source, const Slab *slab, void *out, Error *error)
{
    const Hdf5Input *input = source->state;
    int outer = input->shape.count - input->shape.inner;
    hsize_t start[MAX_DIMENSIONS], count[MAX_DIMENSIONS], elements = 1;
    for (int i = 0; i < MAX_DIMENSIONS; i++) {
        start[i] = slab->first[i];
        count[i] = i < outer ? slab->count[i] : input->shape.lengths[i];
        elements *= i < outer ? count[i] : 1;
    }
    hid_t number = input->decoder.memory_type;
    hid_t type = input->shape.inner ? H5Tarray_create2(number, input->shape.inner, count + outer) : H5Tcopy(number);
    /* A dataset can ask for no filling, and the library then leaves memory as it was where nothing is stored. */
    if (*source->warning)
        memset(out, 0, elements * H5Tget_size(type));
    hid_t stored = H5Dget_space(input->dataset), memory = H5Screate_simple(outer, count, NULL);
    bool good = (outer == 0 || H5Sselect_hyperslab(stored, H5S_SELECT_SET, start, NULL, count, NULL) >= 0) &&
                H5Dread(input->dataset, type, memory, stored, H5P_DEFAULT, out) >= 0;
    if (!good)
        hdf5_fail(error, "cannot read %s, which may be damaged", source->label);
    hdf5_drop(memory);
    hdf5_drop(stored);
    hdf5_drop(type);
    return good;
}

/* The library cannot select inside an element, so each is read whole, and `wanted` of its numbers are kept. */
static bool read_parts_of_cells(const Source *source, const Slab *slab, int64_t total, int64_t wanted, char *out,
                                Error *error)
{
    const Hdf5Input *input = source->state;
    const StoredShape *shape = &input->shape;
    int64_t size = (int64_t)H5Tget_size(input->decoder.memory_type);
    char *cell = host_allocate(cell_length(shape) * size, error);
    for (int64_t index = 0; index < total && error_ok(error); index++) {
        Slab one = {.count = {1, 1, 1, 1}};
        int64_t rest = index, offset = 0;
        for (int i = shape->count - 1; i >= 0; rest /= slab->count[i--])
            one.first[i] = slab->first[i] + rest % slab->count[i];
        for (int i = shape->count - shape->inner; i < shape->count; i++)
            offset = offset * shape->lengths[i] + one.first[i];
        if (index % wanted != 0 || read_slab(source, &one, cell, error))
            memcpy(out + index * size, cell + offset * size, size);
    }
    free(cell);
    return error_ok(error);
}

/* Reads the view's rectangle in the stored order of dimensions, and in the decoder's memory type. */
static bool read_stored(const Source *source, const View *view, void *out, int threads, Error *error)
{
    const Hdf5Input *input = source->state;
    if (inflates(input))
        return inflate_stored(source, view, out, threads, error);
    Slab slab = stored_slab(source, view->rect);
    int64_t wanted = 1;
    for (int i = input->shape.count - input->shape.inner; i < input->shape.count; i++)
        wanted *= slab.count[i];
    return wanted == cell_length(&input->shape)
               ? read_slab(source, &slab, out, error)
               : read_parts_of_cells(source, &slab, rect_pixels(view->rect) * view->channels, wanted, out, error);
}

static void permute(const StoredShape *shape, const char *stored, const View *to, int threads)
{
    const int64_t counts[] = {to->rect.frames, to->rect.rows, to->rect.columns, to->channels},
                  size = type_size(to->type);
    int64_t strides[MAX_DIMENSIONS] = {0}, stride = size;
    for (int i = shape->count - 1; i >= 0; i--) {
        strides[shape->axes[i]] = stride;
        stride *= counts[shape->axes[i]];
    }
#pragma omp parallel for collapse(2) num_threads(threads) if (stride > MIB)
    for (int64_t frame = 0; frame < counts[AXIS_FRAMES]; frame++)
        for (int64_t row = 0; row < counts[AXIS_ROWS]; row++) {
            const char *in = stored + frame * strides[AXIS_FRAMES] + row * strides[AXIS_ROWS];
            char *out = view_row(to, frame, row);
            for (int64_t column = 0; column < counts[AXIS_COLUMNS]; column++)
                for (int channel = 0; channel < to->channels; channel++, out += size)
                    memcpy(out, in + column * strides[AXIS_COLUMNS] + channel * strides[AXIS_CHANNELS], size);
        }
}

static bool hdf5_input_read(Source *source, const View *to, int threads, Error *error)
{
    const Hdf5Input *input = source->state;
    if (input->direct)
        return region_read(&input->region, to, threads, error);
    HDF5_TURN;
    int64_t count = rect_pixels(to->rect) * to->channels;
    bool decodes = !decoder_is_identity(&input->decoder), permutes = input->shape.permuted;
    char *decoded = permutes ? host_allocate(count * type_size(to->type), error) : to->data;
    char *stored = decodes ? host_allocate(count * (int64_t)H5Tget_size(input->decoder.memory_type), error) : decoded;
    bool good = decoded && stored && read_stored(source, to, stored, threads, error) &&
                (!decodes || decoder_run(&input->decoder, source, stored, decoded, count, threads, error));
    if (good && permutes)
        permute(&input->shape, decoded, to, threads);
    if (decodes)
        free(stored);
    if (permutes)
        free(decoded);
    return good;
}

static void hdf5_input_close(Source *source)
{
    HDF5_TURN;
    Hdf5Input *input = source->state;
    chunks_close(&input->chunks);
    hdf5_drop(input->decoder.memory_type);
    hdf5_drop(input->dataset);
    hdf5_drop(input->file);
    free(input);
}

const Reader HDF5_READER = {hdf5_input_open, hdf5_input_read, hdf5_input_close, .sequential = false};
