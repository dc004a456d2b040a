#include "engine/group_store.h"

#include "engine/gather.h"

#include <stdlib.h>

typedef struct Group {
    int64_t bytes;
    GroupSum sum;
} Group;

/* Where the parts of a store's memory start. */
typedef struct Parts {
    int64_t totals, rows, encoded, capacity, end;
} Parts;

static int64_t row_bytes(const GroupStore *store)
{
    return store->band->info.columns * array_pixel_bytes(&store->band->info);
}

static int64_t groups_each(const GroupStore *store)
{
    return store->share.frames * (store->share.rows / store->array->chunk.rows);
}

static Parts parts_of(const GroupStore *store)
{
    const Encoder *encoder = store->array->encoder;
    Parts parts = {.totals = groups_each(store) * (int64_t)sizeof(Group), .capacity = encoder->capacity(store->array)};
    parts.rows = parts.totals + store->band->split.ranks * (int64_t)sizeof(Group);
    parts.encoded = parts.rows + (store->share.frames * store->share.rows + encoder->rows_above) * row_bytes(store);
    parts.end = parts.encoded + groups_each(store) * parts.capacity;
    return parts;
}

int64_t group_store_fit(GroupStore *store, int threads, int64_t limit)
{
    const StoredArray *array = store->array;
    Rect whole = array_rect(&store->band->info);
    int64_t needed = divide_up(grid_count(array->chunk, whole), store->band->split.ranks);
    int64_t each = 2 * array->chunk.rows * row_bytes(store) + array->encoder->capacity(array);
    store->share = grid_grow(array->chunk, whole, clamp(limit / each, 1, least(4 * (int64_t)threads, needed)));
    store->share_count = grid_count(store->share, whole);
    return parts_of(store).end + least(threads, groups_each(store)) * array->encoder->thread_bytes(array);
}

void group_store_begin(GroupStore *store, Context *context)
{
    store->next_share = 0;
    store->sum = (GroupSum){0};
    store->offset = store->file->offset;
    store->memory = host_allocate(parts_of(store).end, context->error);
}

static Rect share_of(const GroupStore *store, int rank)
{
    int64_t index = store->next_share + rank;
    return index < store->share_count ? grid_piece(store->share, array_rect(&store->band->info), index) : (Rect){0};
}

static GroupSum join_sums(const GroupStore *store, GroupSum first, GroupSum second)
{
    if (first.length == 0 || second.length == 0)
        return first.length == 0 ? second : first;
    return store->array->encoder->join(first, second);
}

/* Returns the groups as one. They are left one after another at the start of the encoded part. */
static Group encode_groups(const GroupStore *store, Context *context, const View *rows)
{
    const StoredArray *array = store->array;
    Parts parts = parts_of(store);
    Group *groups = (Group *)store->memory, all = {0};
    unsigned char *encoded = (unsigned char *)store->memory + parts.encoded;
    int64_t count = error_ok(context->error) ? grid_count(array->chunk, rows->rect) : 0;
#pragma omp parallel for num_threads(context->device->threads) schedule(dynamic)
    for (int64_t i = 0; i < count; i++) {
        View group = view_part(rows, grid_piece(array->chunk, rows->rect, i));
        groups[i] = (Group){0};
        groups[i].bytes = array->encoder->encode(array, &group, encoded + i * parts.capacity, &groups[i].sum);
    }
    for (int64_t i = 0; i < count; i++) {
        if (groups[i].bytes < 0) {
            error_set(context->error, STATUS_FAILED, "out of host memory while compressing %s", store->file->name);
            break;
        }
        memmove(encoded + all.bytes, encoded + i * parts.capacity, groups[i].bytes);
        all = (Group){all.bytes + groups[i].bytes, join_sums(store, all.sum, groups[i].sum)};
    }
    return all;
}

/* Returns 0 or an errno value. */
static int write_groups(const GroupStore *store, Rect share, int64_t bytes)
{
    const StoredArray *array = store->array;
    const Group *groups = (const Group *)store->memory;
    int code = file_write_at(store->file->fd, store->memory + parts_of(store).encoded, bytes, store->offset);
    int64_t count = array->encoder->note_place ? grid_count(array->chunk, share) : 0;
    for (int64_t i = 0, at = store->offset; i < count && code == 0; at += groups[i++].bytes)
        code =
            array->encoder->note_place(array, store->file->fd, grid_piece(array->chunk, share, i), at, groups[i].bytes);
    return code;
}

bool group_store_advance(GroupStore *store, Context *context)
{
    const Team *team = context->team;
    const ArrayInfo *info = &store->band->info;
    const Encoder *encoder = store->array->encoder;
    Parts parts = parts_of(store);
    for (int rank = 0; rank < team->size; rank++) {
        Rect rows = share_of(store, rank);
        context->wants[rank] = rect_with_rows(rows, greatest(rows.row - encoder->rows_above, 0), rows.row + rows.rows);
    }
    View held = view_dense(store->memory + parts.rows, info->type, info->channels, context->wants[team->rank]);
    band_gather(store->band, context, context->wants, &held);

    double start = clock_now();
    View rows = view_part(&held, share_of(store, team->rank));
    Group mine = encode_groups(store, context, &rows), *totals = (Group *)(store->memory + parts.totals);
    team_gather(team, &mine, totals, sizeof mine);
    int code = 0;
    for (int rank = 0; rank < team->size; rank++) {
        if (rank == team->rank && error_ok(context->error))
            code = write_groups(store, rows.rect, mine.bytes);
        store->offset += totals[rank].bytes;
        store->sum = join_sums(store, store->sum, totals[rank].sum);
    }
    store->next_share += team->size;
    bool more = store->next_share < store->share_count;
    if (!more && team->rank == 0 && encoder->finish && code == 0 && error_ok(context->error))
        code = encoder->finish(store->file->fd, store->offset, store->sum);
    if (code != 0)
        error_set_system(context->error, code, "cannot write %s", store->file->name);
    context_charge(context, PHASE_WRITE, start);
    return more;
}

void group_store_end(GroupStore *store)
{
    free(store->memory);
    store->memory = NULL;
}
