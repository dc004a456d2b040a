/* Percentiles of any window, as kernels/sliding.h describes. Included once for each float type, after keys.h. */

/* Returns the places in the order of their keys, in one of the two lists. */
static uint32_t *NAME(sort_places)(const KEY *keys, int64_t count, uint32_t *order, uint32_t *spare)
{
    enum { BYTE_VALUES = 256 };
    uint32_t starts[sizeof(KEY)][BYTE_VALUES] = {{0}};
    for (int64_t i = 0, place = 0, stride = sliding_stride(count); i < count; i++) {
        order[i] = (uint32_t)place;
        place += place + stride < count ? stride : stride - count;
        for (size_t byte = 0; byte < sizeof(KEY); byte++)
            starts[byte][keys[i] >> 8 * byte & 0xFF]++;
    }
    for (size_t byte = 0; byte < sizeof(KEY); byte++) {
        uint32_t *start = starts[byte], *sorted = spare;
        if (start[keys[0] >> 8 * byte & 0xFF] == count)
            continue;
        for (uint32_t digit = 0, sum = 0; digit < BYTE_VALUES; digit++) {
            sum += start[digit];
            start[digit] = sum - start[digit];
        }
        for (int64_t i = 0; i < count; i++)
            sorted[start[keys[order[i]] >> 8 * byte & 0xFF]++] = order[i];
        spare = order;
        order = sorted;
    }
    return order;
}

/* One channel of a patch that is no larger than a tile. */
static void NAME(slide_tile)(const Patch *patch, int channel)
{
    const Filter *filter = patch->filter;
    const View *output = &filter->output;
    SlidingTile tile = sliding_tile(filter, 1, (int)(patch->bottom - patch->top), (int)(patch->right - patch->left));
    int64_t count = tile.cells;
    KEY *keys = (KEY *)patch->memory, *line = keys + count;
    uint32_t *lists = (uint32_t *)(line + patch_window_lanes(patch)), numbers = 0;
    for (int64_t n = 0; n < count / tile.pitch; n++) {
        int64_t height = tile.plane / tile.pitch;
        KERNEL(patch_load_window)(patch, line, (int)(n / height), patch->top - filter->y.before + n % height);
        NAME(make_keys)(line, patch_window_lanes(patch), 0, NAME(LAST_KEY));
        for (int64_t x = 0; x < tile.pitch; x++) {
            keys[n * tile.pitch + x] = line[x * output->channels + channel];
            numbers += line[x * output->channels + channel] != NAME(LAST_KEY);
        }
    }
    Windows windows = {filter, tile, NAME(sort_places)(keys, count, lists, lists + count), .numbers = numbers};
    windows_begin(&windows, windows.order == lists ? lists + count : lists, (uint8_t *)(lists + 2 * count));
    for (int y = 0; y < tile.rows; y++) {
        windows_move_to(&windows, y);
        char *row = view_row(output, patch->frame, patch->top + y - output->rect.row);
        for (int x = 0; x < tile.columns; x++) {
            int64_t place = windows_select(&windows, y, x);
            element_store(row, output->type, (patch->left + x) * output->channels + channel,
                          place < 0 ? NAN : NAME(value_of)(keys[place]));
        }
    }
}

static void NAME(run_sliding)(const Patch *patch)
{
    const Filter *filter = patch->filter;
    Rect all = {0, patch->top, patch->left, 1, patch->bottom - patch->top, patch->right - patch->left};
    Grid grid = {1, tile_side(filter->y), tile_side(filter->x)};
    for (int64_t i = 0; i < grid_count(grid, all); i++) {
        Rect rect = grid_piece(grid, all, i);
        Patch tile = *patch;
        tile.top = rect.row;
        tile.bottom = rect.row + rect.rows;
        tile.left = rect.column;
        tile.right = rect.column + rect.columns;
        for (int channel = 0; channel < filter->output.channels; channel++)
            NAME(slide_tile)(&tile, channel);
    }
}
