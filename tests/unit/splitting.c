/* Who gets which rows, pieces, GPUs and cores. */
#include "unit.h"

#include "comm/node.h"
#include "comm/team.h"
#include "engine/sweep.h"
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

static void strips_hold_each_pixel_once(void **state)
{
    (void)state;
    enum { FRAMES = 3, ROWS = 11, COLUMNS = 5, RANKS = 4 };
    for (int64_t pixels = 1; pixels < 60; pixels++) {
        int seen[FRAMES][ROWS][COLUMNS] = {0};
        Strips strips =
            strips_fit((Rect){.frames = FRAMES, .rows = ROWS, .columns = COLUMNS}, split_by_rows(RANKS), pixels);
        for (int64_t i = 0; i < RANKS * strips_count(&strips); i++) {
            Rect piece = strips_at(&strips, (int)(i % RANKS), i / RANKS);
            assert_true(rect_pixels(piece) <= pixels);
            for (int64_t at = 0; at < rect_pixels(piece); at++)
                seen[piece.frame + at / piece.columns / piece.rows][piece.row + at / piece.columns % piece.rows]
                    [piece.column + at % piece.columns]++;
        }
        for (int at = 0; at < FRAMES * ROWS * COLUMNS; at++)
            assert_int_equal(seen[at / COLUMNS / ROWS][at / COLUMNS % ROWS][at % COLUMNS], 1);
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
        cmocka_unit_test(strips_hold_each_pixel_once),
        cmocka_unit_test(ranks_spread_over_the_gpus_that_they_see),
        cmocka_unit_test(slices_of_one_card_do_not_share_memory),
        cmocka_unit_test(threads_follow_the_share_of_cores),
    };
    return cmocka_run_group_tests_name("splitting", tests, NULL, NULL);
}
