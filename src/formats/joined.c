#include "formats/joined.h"

#include "core/joining.h"
#include "formats/blocks.h"

#include <stdlib.h>

enum { LEAST_BLOCK_BYTES = MIB, RUN_BYTES = 8 * MIB };

typedef struct Member {
    const char *name;
    const SourceFile *file;
    int64_t first, end; /* along the joined axis */
    /* Stacks that lie side by side are opened for every block. Any other is probed again, so that many take no room. */
    const Source *probed;
} Member;

typedef struct Joined {
    Axis along;
    Member *members;
    int count;
} Joined;

/* The member that a thread has open. */
typedef struct Worker {
    const Member *member;
    Source source;
    Arena arena;
    Error error;
} Worker;

static void close_member(Worker *worker)
{
    source_close(&worker->source);
    arena_release(&worker->arena);
    worker->member = NULL;
}

static void release_worker(void *worker)
{
    close_member(worker);
    free(worker);
}

/* A member's cache need only hold a row of its chunks, since our blocks follow those. */
static void give_cache(Source *member)
{
    source_size_cache(member, 1, 1);
    if (member->chunk_bytes > 0 && member->worker_bytes == 0)
        member->cache_bytes = divide_up(member->info.columns, member->chunk.columns) * member->chunk_bytes;
    member->reads_whole = member->whole_bytes > 0;
    member->reads_once = true;
}

static bool open_member(Worker *worker, const Source *source, const Member *member, Error *error)
{
    if (worker->member == member && !worker->source.reader->sequential)
        return true;
    close_member(worker);
    worker->arena.error = &worker->error;
    Source *own = &worker->source;
    *own = member->probed ? *member->probed : (Source){.name = array_name_parse(member->name, &worker->arena)};
    own->arena = &worker->arena;
    bool opened = source_open(own, error);
    source_files_end(&own->files);
    if (!opened || !source_file_compare(member->file, &own->files.list[0]->seen, error))
        return false;
    /* Only a file that grows can be another than it was. */
    const Joined *joined = source->header;
    for (Axis axis = AXIS_FRAMES; axis <= AXIS_CHANNELS; axis++)
        if (array_length(&own->info, axis) <
            (axis == joined->along ? member->end - member->first : array_length(&source->info, axis)))
            return source_file_compare(member->file, NULL, error);
    give_cache(own);
    worker->member = member;
    return error_ok(&worker->error) || error_set(error, STATUS_FAILED, "out of host memory");
}

/* A file that can only be read in order is read from its top, and to its end, where its checksum is. */
static Rect rect_to_read(const Source *member, Rect wanted)
{
    return member->reader->sequential ? array_rect(&member->info) : wanted;
}

static void convert_into(const View *to, int first_channel, const View *from)
{
    for (int64_t frame = 0; frame < to->rect.frames; frame++)
        for (int64_t row = 0; row < to->rect.rows; row++) {
            const char *in = view_row(from, frame, row);
            char *out = view_row(to, frame, row);
            for (int64_t column = 0; column < to->rect.columns; column++)
                for (int channel = 0; channel < from->channels; channel++)
                    element_store(out, to->type, column * to->channels + first_channel + channel,
                                  element_load(in, from->type, column * from->channels + channel));
        }
}

/* `to` is the member's part of a view, numbered as the member is. */
static bool read_member(Source *member, const View *to, int first_channel, int threads, Error *error)
{
    const ArrayInfo *info = &member->info;
    Rect rect = member->expected = rect_to_read(member, to->rect);
    bool alike = info->type == to->type && info->channels == to->channels;
    if (alike && view_is_dense(to) && rect_equal(rect, to->rect)) {
        View dense = view_dense(to->data, to->type, to->channels, rect);
        return source_read(member, &dense, threads, error);
    }
    View read =
        view_dense(host_allocate(rect_pixels(rect) * array_pixel_bytes(info), error), info->type, info->channels, rect);
    if (read.data && source_read(member, &read, threads, error)) {
        View part = view_part(&read, to->rect);
        if (alike)
            view_copy(to, &part, threads);
        else
            convert_into(to, first_channel, &part);
    }
    free(read.data);
    return error_ok(error);
}

/* The first that ends after this place. */
static const Member *find_member(const Joined *joined, int64_t place)
{
    int low = 0, high = joined->count - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (joined->members[middle].end > place)
            high = middle;
        else
            low = middle + 1;
    }
    return &joined->members[low];
}

static bool read_members(const Source *source, void **own, const View *to, int threads, Error *error)
{
    const Joined *joined = source->header;
    Worker *worker = *own = *own ? *own : host_allocate(sizeof *worker, error);
    const int64_t firsts[] = {to->rect.frame, to->rect.row, to->rect.column, 0};
    const int64_t counts[] = {to->rect.frames, to->rect.rows, to->rect.columns, to->channels};
    int64_t first = firsts[joined->along], end = first + counts[joined->along];
    for (const Member *member = find_member(joined, first);
         worker && member < joined->members + joined->count && member->first < end && error_ok(error); member++) {
        View part = view_part(
            to, joining_rect(joined->along, to->rect, greatest(first, member->first), least(end, member->end)));
        part.rect = joining_moved(joined->along, part.rect, member->first);
        if (!rect_is_empty(part.rect) && open_member(worker, source, member, error))
            read_member(&worker->source, &part, joined->along == AXIS_CHANNELS ? (int)member->first : 0, threads,
                        error);
    }
    return error_ok(error);
}

static bool decode_block(const Source *source, void **worker, const View *block, Error *error)
{
    return read_members(source, worker, block, 1, error);
}

static bool joined_open(Source *source, Error *error)
{
    static const BlockDecoder DECODER = {decode_block, release_worker};
    return blocks_open(source, &DECODER, error);
}

static bool joined_read(Source *source, const View *to, int threads, Error *error)
{
    if (source->chunk_bytes > 0)
        return blocks_read(source, to, threads, error);
    void **worker = blocks_lone_worker(source, error);
    return worker && read_members(source, worker, to, threads, error);
}

/* What the members ask of reading. */
typedef struct Needs {
    Grid block; /* all zero if none has to be decoded */
    int64_t bytes, copies;
} Needs;

static void note_needs(Needs *needs, Source *member)
{
    const ArrayInfo *info = &member->info;
    give_cache(member);
    bool sequential = member->reader->sequential;
    if (sequential || member->chunk_bytes > 0) {
        needs->block.frames = greatest(needs->block.frames, sequential ? 1 : member->chunk.frames);
        needs->block.rows = greatest(needs->block.rows, sequential ? info->rows : member->chunk.rows);
    }
    needs->bytes = greatest(needs->bytes, source_host_bytes(member, 0) + (sequential ? array_bytes(info) : 0));
    needs->copies = greatest(needs->copies, member->copies);
}

static void describe(Source *source, Needs needs, bool converts)
{
    const ArrayInfo *info = &source->info;
    source->copies = needs.copies + converts;
    if (needs.block.rows == 0 || array_bytes(info) == 0) {
        source->fixed_bytes += needs.bytes;
        return;
    }
    Grid block = {needs.block.frames, needs.block.rows, info->columns};
    int64_t bytes = block.frames * block.rows * block.columns * array_pixel_bytes(info),
            count = divide_up(LEAST_BLOCK_BYTES, bytes);
    /* Small frames that lie side by side share a block, since each block opens all their files. */
    if (source->along != AXIS_FRAMES)
        block.frames *= greatest(count / divide_up(info->rows, block.rows), 1);
    block.rows *= count;
    blocks_describe(source, block, needs.bytes + source->copies * bytes * count);
    /* Opening a file takes as long as decoding a block, so a thread keeps to one. */
    source->block_run = clamp(RUN_BYTES / source->chunk_bytes, 1, divide_up(info->rows, block.rows));
    source->copies = 0;
}

/* The members' remarks are mostly the same. Only the first's note is kept, and the first warning. */
static void take_remarks(Source *source, const Source *member, bool is_first)
{
    if (is_first && *member->note)
        source_note(source, "%s: %s", member->label, member->note);
    if (*member->warning && !*source->warning)
        source_warn(source, "%s: %s", member->label, member->warning);
    source->suspect = source->suspect ? source->suspect : member->suspect;
    source->has_gaps |= member->has_gaps;
}

/* Returns whether it has to be converted. */
static bool add_member(Source *source, Joined *joined, Joining *joining, Needs *needs, const char *name, Error *error)
{
    bool keeps = joined->along != AXIS_FRAMES && (joined->count == 0 || joining->first.frames > 1);
    Arena brief = {.error = error}, *arena = joined->count == 0 || keeps ? source->arena : &brief;
    Source member = {.name = array_name_parse(name, arena), .options = source->options, .arena = arena};
    bool good = source_probe(&member, error);
    Member *own = &joined->members[joined->count++];
    *own = (Member){name, source_files_merge(&source->files, &member.files, source->arena), joining->length};
    Type before = joining->first.type;
    if (good && !joining_add(joining, &member.info))
        error_set(error, STATUS_FAILED, "%s is %s, which does not go with %s of %s", member.label,
                  array_shape_label(&member.info).text, array_shape_label(&joining->first).text, joined->members->name);
    own->end = joining->length;
    if (error_ok(error)) {
        take_remarks(source, &member, joined->count == 1);
        note_needs(needs, &member);
    }
    Source *kept = keeps ? source_allocate(source, sizeof *kept, error) : NULL;
    own->probed = kept ? memcpy(kept, &member, sizeof member) : NULL;
    bool converts = joined->count > 1 && member.info.type != before;
    arena_release(&brief);
    return converts;
}

bool joined_probe(Source *source, const char *const *names, int count, Axis along, Error *error)
{
    static const Reader READER = {.open = joined_open, .read = joined_read, .close = blocks_close};
    Joined *joined = source_allocate(source, sizeof *joined, error);
    Member *members = source_allocate(source, count * (int64_t)sizeof *members, error);
    if (!joined || !members)
        return false;
    *joined = (Joined){along, members};
    Joining joining = {along, source->arena};
    Needs needs = {0};
    bool converts = along != AXIS_FRAMES;
    for (int i = 0; i < count && error_ok(error); i++)
        converts |= add_member(source, joined, &joining, &needs, names[i], error);
    source_files_end(&source->files);
    const char *objection = error_ok(error) ? joining_end(&joining, &source->info) : NULL;
    if (objection)
        error_set(error, STATUS_FAILED, "%s would have %s", source->label, objection);
    if (!error_ok(error))
        return false;
    if (joining.differs)
        source_warn(source, "their coordinate %.40s does not go together, and is left out", joining.differs);
    source->name.path = members->file->path;
    source->reader = &READER;
    source->header = joined;
    source->is_joined = true;
    source->along = along;
    source->joins_vectors = !layout_has_columns(joining.first.layout);
    describe(source, needs, converts);
    return true;
}
