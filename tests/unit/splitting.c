/* Who gets which rows, pieces, GPUs and cores. */
#include "unit.h"

#include "comm/node.h"
#include "engine/tiling.h"
#include "engine/wrap.h"
#include "run/machine.h"

static void bands_cover_the_rows_evenly(void **state)
{
    (void)state;
    const int64_t heights[] = {0, 1, 6, 7, 8, 1000, INT64_C(1) << 40};
    for (int i = 0; i < COUNT_OF(heights); i++)
        for (int ranks = 1; ranks <= 9; ranks++) {
            Rect whole = {.frames = 2, .rows = heights[i], .columns = 3};
            int64_t next = 0, tallest = split_band(split_by_rows(ranks), whole, 0).rows;
            for (int rank = 0; rank < ranks; rank++) {
                Rect band = split_band(split_by_rows(ranks), whole, rank);
                assert_int_equal(band.row, next);
                assert_in_range(tallest - band.rows, 0, 1);
                next += band.rows;
            }
            assert_int_equal(next, whole.rows);
        }
}

enum { FRAMES = 3, ROWS = 23, COLUMNS = 17, RANKS = 2 };
static const Rect WHOLE = {.frames = FRAMES, .rows = ROWS, .columns = COLUMNS};

static void assert_each_pixel_once(Tiling tiling)
{
    int seen[FRAMES][ROWS][COLUMNS] = {0};
    for (int64_t i = 0; i < RANKS * tiling.count; i++) {
        Rect tile = tiling_at(&tiling, (int)(i % RANKS), i / RANKS);
        assert_true(rect_is_empty(tile) ||
                    rect_contains(split_band(tiling.strips.split, WHOLE, (int)(i % RANKS)), tile));
        for (int64_t at = 0; at < rect_pixels(tile); at++)
            seen[tile.frame + at / tile.columns / tile.rows][tile.row + at / tile.columns % tile.rows]
                [tile.column + at % tile.columns]++;
    }
    for (int at = 0; at < FRAMES * ROWS * COLUMNS; at++)
        assert_int_equal(seen[at / COLUMNS / ROWS][at / COLUMNS % ROWS][at % COLUMNS], 1);
}

static void tiles_hold_each_pixel_once(void **state)
{
    (void)state;
    const Split splits[] = {{AXIS_ROWS, RANKS}, {AXIS_FRAMES, RANKS}};
    Rect in_source = {.frame = 1, .row = 4, .column = 9, .frames = FRAMES, .rows = ROWS, .columns = COLUMNS};
    for (const Split *split = splits; split < splits + COUNT_OF(splits); split++)
        for (int64_t pixels = 1; pixels < 900; pixels += 1 + pixels / 8) {
            Strips strips = strips_fit(WHOLE, *split, pixels);
            assert_true(rect_pixels(strips_at(&strips, 0, 0)) <= pixels);
            assert_each_pixel_once(tiling_of_strips(strips));
            assert_each_pixel_once(tiling_in_order(WHOLE, *split, pixels));
            assert_each_pixel_once(tiling_of_chunks(in_source, *split, (Grid){2, 5, 4}, pixels));
            for (int margin = 0; margin < 50; margin++) {
                strips.grid =
                    tiling_choose_grid(WHOLE, *split, pixels, (Margin){margin / 25 * 2, margin / 5 % 5, margin % 5});
                assert_each_pixel_once(tiling_with_edges(strips, margin / 5 % 5));
            }
        }
}

static Rect random_wrapping(uint64_t seed)
{
    return (Rect){.row = (int64_t)(random_bits(seed, 0) % 90) - 45,
                  .column = (int64_t)(random_bits(seed, 1) % 90) - 45,
                  .frames = 1,
                  .rows = 1 + (int64_t)(random_bits(seed, 2) % ROWS),
                  .columns = 1 + (int64_t)(random_bits(seed, 3) % COLUMNS)};
}

static void a_cover_holds_a_repeat_of_each_rectangle(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 3000; seed += 3) {
        Rect held = {0};
        for (int i = 0; i < 3; i++)
            held = wrap_cover(held, random_wrapping(seed + i), WHOLE);
        assert_true(held.rows < 2 * WHOLE.rows && held.columns < 2 * WHOLE.columns);
        for (int i = 0; i < 3; i++) {
            Rect wanted = random_wrapping(seed + i), found = wrap_find(held, wanted, WHOLE);
            assert_true(rect_contains(held, found));
            assert_true((found.row - wanted.row) % ROWS == 0 && (found.column - wanted.column) % COLUMNS == 0);
        }
        int64_t pixels = 0;
        for (int i = 0; i < wrap_count(held, WHOLE); i++) {
            assert_true(rect_contains(WHOLE, wrap_real(wrap_piece(held, WHOLE, i), WHOLE)));
            pixels += rect_pixels(wrap_piece(held, WHOLE, i));
        }
        assert_int_equal(pixels, rect_pixels(held));
    }
}

static void ranks_spread_over_the_gpus_that_they_see(void **state)
{
    (void)state;
    const int visible[] = {4, 2, 1}, wanted[][4] = {{0, 1, 2, 3}, {0, 1, 0, 1}, {0, 0, 0, 0}};
    for (int i = 0; i < COUNT_OF(visible); i++)
        for (int rank = 0; rank < 4; rank++)
            assert_int_equal(node_pick_device(rank, visible[i]), wanted[i][rank]);
}

static void slices_of_one_card_do_not_share_memory(void **state)
{
    (void)state;
    RankInfo infos[3] = {0};
    for (int rank = 0; rank < 3; rank++)
        infos[rank].device = (DeviceInfo){.bus_id = "0000:31:00.0", .uuid = {7, rank > 0}, .free_bytes = 1000};
    assert_int_equal(rank_device_bytes(infos, 3, 0), 900);
    assert_int_equal(rank_device_bytes(infos, 3, 1), 450);
    assert_int_equal(rank_device_bytes(infos, 3, 2), 450);
}

static void threads_follow_the_share_of_cores(void **state)
{
    (void)state;
    assert_int_equal(node_thread_share((int64_t[]){1}, 1), 1);
    assert_int_equal(node_thread_share((int64_t[]){1, 1, 1, 1}, 4), 4);
    assert_int_equal(node_thread_share((int64_t[]){3, 3, 3, 3, 3, 3}, 6), 2);
    assert_int_equal(node_thread_share((int64_t[]){7, 7}, 2), 1);
}

int test_splitting(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bands_cover_the_rows_evenly),
        cmocka_unit_test(tiles_hold_each_pixel_once),
        cmocka_unit_test(a_cover_holds_a_repeat_of_each_rectangle),
        cmocka_unit_test(ranks_spread_over_the_gpus_that_they_see),
        cmocka_unit_test(slices_of_one_card_do_not_share_memory),
        cmocka_unit_test(threads_follow_the_share_of_cores),
    };
    return cmocka_run_group_tests_name("splitting", tests, NULL, NULL);
}
