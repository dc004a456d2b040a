#include "engine/png_store.h"

#include "engine/gather.h"

#include <stdlib.h>

/* Each group starts its own history, which costs a fraction of a percent at this size. */
#define GROUP_BYTES (256 * KIB)
#define ZLIB_BYTES (264 * KIB) /* of one stream */

typedef struct Group {
    int64_t bytes;
    PngSum sum;
} Group;

/* Where the parts of a store's memory start. */
typedef struct Parts {
    int64_t totals, rows, deflated, capacity, end;
} Parts;

static int64_t row_bytes(const PngStore *store)
{
    return store->band->info.columns * array_pixel_bytes(&store->band->info);
}

static Parts parts_of(const PngStore *store)
{
    Parts parts = {.totals = store->groups_each * (int64_t)sizeof(Group),
                   .capacity = png_group_capacity(store->group_rows, row_bytes(store))};
    parts.rows = parts.totals + store->band->split.ranks * (int64_t)sizeof(Group);
    parts.deflated = parts.rows + (store->groups_each * store->group_rows + 1) * row_bytes(store);
    parts.end = parts.deflated + store->groups_each * parts.capacity;
    return parts;
}

int64_t png_store_fit(PngStore *store, int threads, int64_t limit)
{
    int64_t rows = store->band->info.rows;
    store->group_rows = clamp(GROUP_BYTES / row_bytes(store), 1, rows);
    int64_t needed = divide_up(divide_up(rows, store->group_rows), store->band->split.ranks);
    store->groups_each =
        clamp(limit / (3 * store->group_rows * row_bytes(store)), 1, least(4 * (int64_t)threads, needed));
    return parts_of(store).end + least(threads, store->groups_each) * (ZLIB_BYTES + 4 * row_bytes(store));
}

static void write_bytes(const PngStore *store, Context *context, const void *data, int64_t bytes, int64_t offset)
{
    int code = error_ok(context->error) ? file_write(store->file->fd, data, bytes, offset) : 0;
    if (code != 0)
        error_set_system(context->error, code, "cannot write %s", store->file->name);
}

void png_store_begin(PngStore *store, Context *context)
{
    store->next_row = 0;
    store->sum = PNG_NO_ROWS;
    store->offset = store->file->offset;
    store->memory = host_allocate(parts_of(store).end, context->error);
}

static Rect round_rows(const PngStore *store, int rank)
{
    int64_t each = store->groups_each * store->group_rows, first = store->next_row + rank * each;
    return rect_with_rows(array_rect(&store->band->info), first, least(first + each, store->band->info.rows));
}

/* Returns the groups as one. They are left one after another at the start of the deflated part. */
static Group deflate_groups(const PngStore *store, Context *context, const View *rows)
{
    Parts parts = parts_of(store);
    Group *groups = (Group *)store->memory, all = {0, PNG_NO_ROWS};
    unsigned char *deflated = (unsigned char *)store->memory + parts.deflated;
    Grid grid = {1, store->group_rows, rows->rect.columns};
    int64_t count = error_ok(context->error) ? grid_count(grid, rows->rect) : 0;
#pragma omp parallel for num_threads(context->device->threads) schedule(dynamic)
    for (int64_t i = 0; i < count; i++) {
        View group = view_part(rows, grid_piece(grid, rows->rect, i));
        groups[i].bytes = png_make_group(deflated + i * parts.capacity, &group, store->level, &groups[i].sum);
    }
    for (int64_t i = 0; i < count; i++) {
        if (groups[i].bytes < 0) {
            error_set(context->error, STATUS_FAILED, "out of host memory while compressing %s", store->file->name);
            break;
        }
        memmove(deflated + all.bytes, deflated + i * parts.capacity, groups[i].bytes);
        all = (Group){all.bytes + groups[i].bytes, png_sum_join(all.sum, groups[i].sum)};
    }
    return all;
}

bool png_store_advance(PngStore *store, Context *context)
{
    const Team *team = context->team;
    const ArrayInfo *info = &store->band->info;
    Parts parts = parts_of(store);
    for (int rank = 0; rank < team->size; rank++) {
        Rect rows = round_rows(store, rank); /* and the one above them, which PNG's filters look at */
        context->wants[rank] =
            rect_is_empty(rows) ? rows : rect_with_rows(rows, greatest(rows.row - 1, 0), rows.row + rows.rows);
    }
    View held = view_dense(store->memory + parts.rows, info->type, info->channels, context->wants[team->rank]);
    band_gather(store->band, context, context->wants, &held);

    double start = clock_now();
    View rows = view_part(&held, round_rows(store, team->rank));
    Group mine = deflate_groups(store, context, &rows), *totals = (Group *)(store->memory + parts.totals);
    team_gather(team, &mine, totals, sizeof mine);
    for (int rank = 0; rank < team->size; rank++) {
        if (rank == team->rank)
            write_bytes(store, context, store->memory + parts.deflated, mine.bytes, store->offset);
        store->offset += totals[rank].bytes;
        store->sum = png_sum_join(store->sum, totals[rank].sum);
    }
    store->next_row += team->size * store->groups_each * store->group_rows;
    if (store->next_row >= info->rows && team->rank == 0) {
        unsigned char tail[PNG_TAIL_BYTES];
        png_make_tail(tail, store->sum);
        write_bytes(store, context, tail, sizeof tail, store->offset);
    }
    context_charge(context, PHASE_WRITE, start);
    return store->next_row < info->rows;
}

void png_store_end(PngStore *store)
{
    free(store->memory);
    store->memory = NULL;
}
