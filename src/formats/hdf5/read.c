/* HDF5 input: reading rectangles of a dataset. */
#include "formats/hdf5/chunks.h"
#include "formats/region.h"

#include <stdlib.h>

typedef struct Hdf5Input {
    Hdf5Header header;
    Transfer transfer;
    hid_t number; /* the type that the library is asked for */
    Chunks chunks;
    bool direct; /* the file holds our bytes as they are, in `region` */
    Region region;
} Hdf5Input;

static bool find_region(const Source *source, Hdf5Input *input, hid_t dataset, Error *error)
{
    const Hdf5Header *header = &input->header;
    const SourceFile *file = header->storage->location.file;
    hid_t type = H5Dget_type(dataset), creation = H5Dget_create_plist(dataset);
    bool native = H5Tequal(type, hdf5_native_type(number_type_of(source->info.type))) > 0;
    /* The offset means nothing before the data is written, and behind an external link it is in another file. */
    bool placed = H5Pget_layout(creation) == H5D_CONTIGUOUS && H5Dget_storage_size(dataset) > 0;
    haddr_t offset = placed ? H5Dget_offset(dataset) : HADDR_UNDEF;
    hdf5_drop(creation);
    hdf5_drop(type);
    input->direct = native && offset != HADDR_UNDEF && !header->shape.permuted &&
                    decoder_works_in_place(&header->decoder, source) && file == source->files.list[0];
    input->region =
        (Region){.fd = source->fd, .offset = (int64_t)offset, .rect = array_rect(&source->info), .name = source->label};
    if (input->direct &&
        (input->region.offset < 0 || array_bytes(&source->info) > file->seen.st_size - input->region.offset))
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

static void probe(Source *source, Error *error)
{
    Hdf5Header *header = source_allocate(source, sizeof *header, error);
    if (!header || !hdf5_probe(header, source, error))
        return;
    source->header = header;
    source->copies = header->shape.permuted + decoder_copies(&header->decoder, source);
    source->fixed_bytes += header->shape.inner ? cell_length(&header->shape) * header->decoder.stored.size : 0;
}

static bool hdf5_input_open(Source *source, Error *error)
{
    HDF5_TURN;
    Hdf5Input *input = source->state = host_allocate(sizeof *input, error);
    bool probing = !source->header;
    if (input && probing)
        probe(source, error);
    if (!input || !source->header)
        return false;
    const Hdf5Header *header = memcpy(&input->header, source->header, sizeof *header);
    const StoredShape *shape = &header->shape;
    hsize_t cell[MAX_AXES];
    for (int i = 0; i < shape->inner; i++)
        cell[i] = shape->lengths[shape->count - shape->inner + i];
    input->number = hdf5_element_type(header, 0, NULL);
    input->transfer = (Transfer){source, hdf5_element_type(header, shape->inner, cell)};
    const Storage *padded = header->storage->padded, *stored = padded ? padded : header->storage;
    if (stored->is_virtual)
        return true;
    hid_t dataset = transfer_dataset(&input->transfer, stored, error);
    if (dataset < 0)
        return false;
    chunks_open(&input->chunks, source, dataset, shape, probing);
    return padded || find_region(source, input, dataset, error);
}

/* Values are converted in place, which the stored type must be small enough for. */
static bool inflates(const Hdf5Input *input)
{
    return input->chunks.inflates && input->chunks.element_bytes <= (int64_t)H5Tget_size(input->number);
}

static bool inflate_stored(const Source *source, const Box *slab, Rect expected, void *out, int threads, Error *error)
{
    Hdf5Input *input = source->state;
    const StoredShape *shape = &input->header.shape;
    Box around = box_around(&shape->axes, expected);
    if (!chunks_read(&input->chunks, source, *slab, box_reordered(&around, shape->order, shape->count), out, threads,
                     error))
        return false;
    hid_t type = H5Dget_type(input->chunks.dataset);
    bool good = H5Tconvert(type, input->number, box_elements(slab), out, NULL, H5P_DEFAULT) >= 0 ||
                hdf5_fail(error, "cannot read %s", source->label);
    hdf5_drop(type);
    return good;
}

/* Reads whole elements, whatever the slab says of the dimensions inside them. */
static bool read_slab(const Source *source, const Box *slab, void *out, Error *error)
{
    Hdf5Input *input = source->state;
    int outer = input->header.shape.count - input->header.shape.inner;
    hsize_t start[MAX_AXES] = {0}, count[MAX_AXES] = {1};
    for (int i = 0; i < outer; i++) {
        start[i] = slab->first[i];
        count[i] = slab->count[i];
    }
    return transfer_read(&input->transfer, input->header.storage, start, count, out, error);
}

/* The library cannot select inside an element, so each is read whole, and `wanted` of its numbers are kept. */
static bool read_parts_of_cells(const Source *source, const Box *slab, int64_t wanted, char *out, Error *error)
{
    const Hdf5Input *input = source->state;
    const StoredShape *shape = &input->header.shape;
    int64_t size = (int64_t)H5Tget_size(input->number);
    char *cell = host_allocate(cell_length(shape) * size, error);
    for (int64_t index = 0; index < box_elements(slab) && error_ok(error); index++) {
        Box one = {.count = {1, 1, 1, 1, 1, 1, 1}};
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

/* Reads a box in the stored order of dimensions, and in the decoder's memory type. */
static bool read_stored(const Source *source, const Box *box, Rect expected, void *out, int threads, Error *error)
{
    const Hdf5Input *input = source->state;
    const StoredShape *shape = &input->header.shape;
    Box slab = box_reordered(box, shape->order, shape->count);
    if (inflates(input))
        return inflate_stored(source, &slab, expected, out, threads, error);
    int64_t wanted = 1;
    for (int i = shape->count - shape->inner; i < shape->count; i++)
        wanted *= slab.count[i];
    return wanted == cell_length(shape) ? read_slab(source, &slab, out, error)
                                        : read_parts_of_cells(source, &slab, wanted, out, error);
}

static void read_box(const Source *source, const Box *box, Rect expected, char *out, int threads, Error *error)
{
    const Hdf5Header *header = &((const Hdf5Input *)source->state)->header;
    int64_t count = box_elements(box), size = type_size(source->info.type);
    bool converts = !decoder_works_in_place(&header->decoder, source), permutes = header->shape.permuted;
    char *decoded = permutes ? host_allocate(count * size, error) : out;
    char *stored = converts ? host_allocate(count * header->decoder.stored.size, error) : decoded;
    if (decoded && stored && read_stored(source, box, expected, stored, threads, error) &&
        decoder_run(&header->decoder, source, stored, decoded, count, threads, error) && permutes)
        box_restore_order(out, decoded, box, header->shape.order, header->shape.count, size, threads);
    if (converts)
        free(stored);
    if (permutes)
        free(decoded);
}

static bool hdf5_input_read(Source *source, const View *to, int threads, Error *error)
{
    const Hdf5Input *input = source->state;
    int64_t count = rect_pixels(to->rect) * to->channels;
    if (count == 0)
        return true;
    if (input->direct)
        return region_read(&input->region, to, threads, error) &&
               decoder_run(&input->header.decoder, source, to->data, to->data, count, threads, error);
    HDF5_TURN;
    Rect expected = rect_contains(source->expected, to->rect) ? source->expected : to->rect;
    for (Rect rest = to->rect; rest.frames > 0 && error_ok(error);) {
        Box box;
        int64_t frames = box_of_frames(&input->header.shape.axes, rest, &box);
        read_box(source, &box, expected, view_row(to, rest.frame - to->rect.frame, 0), threads, error);
        rest = rect_with_frames(rest, rest.frame + frames, rest.frame + rest.frames);
    }
    return error_ok(error);
}

static void hdf5_input_close(Source *source)
{
    HDF5_TURN;
    Hdf5Input *input = source->state;
    chunks_close(&input->chunks);
    transfer_close(&input->transfer);
    hdf5_drop(input->transfer.element);
    hdf5_drop(input->number);
    free(input);
}

const Reader HDF5_READER = {
    .open = hdf5_input_open, .read = hdf5_input_read, .close = hdf5_input_close, .list = hdf5_list};
