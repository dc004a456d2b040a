/* The per-element arithmetic that both back ends share. */
#include "unit.h"

#include "kernels/filter.h"
#include "kernels/pattern.h"

static void boundaries_are_those_of_scipy(void **state)
{
    (void)state;
    /* Indices -7 to 9 of the line "abc"; a dot is the fill value. */
    const char *const lines[] = {[BOUNDARY_REFLECT] = "aabccbaabccbaabcc",
                                 [BOUNDARY_MIRROR] = "bcbabcbabcbabcbab",
                                 [BOUNDARY_NEAREST] = "aaaaaaaabcccccccc",
                                 [BOUNDARY_WRAP] = "cabcabcabcabcabca",
                                 [BOUNDARY_CONSTANT] = ".......abc......."};
    for (int boundary = 0; boundary < COUNT_OF(lines); boundary++)
        for (int i = -7; i <= 9; i++)
            assert_int_equal(".abc"[1 + boundary_index(boundary, i, 3)], lines[boundary][i + 7]);
    assert_int_equal(boundary_index(BOUNDARY_MIRROR, -5, 1), 0);
}

static void integer_means_are_exact(void **state)
{
    (void)state;
    const int sides[] = {1, 2, 3, 11, 100, 101, 4094, 4095};
    const int64_t means[] = {INT32_MIN, -1, 0, 255, INT32_MAX - 1};
    for (int i = 0; i < COUNT_OF(sides) * COUNT_OF(means); i++) {
        Filter filter = {.divisor = sides[i / COUNT_OF(means)] * sides[i / COUNT_OF(means)]};
        int64_t cells = filter.divisor, mean = means[i % COUNT_OF(means)];
        MeanDivider nearest = mean_divider(&filter);
        filter.round_down = true;
        MeanDivider down = mean_divider(&filter);
        assert_int_equal(mean_divide(&down, mean * cells), mean);
        assert_int_equal(mean_divide(&down, mean * cells + cells - 1), mean);
        assert_int_equal(mean_divide(&nearest, mean * cells + cells / 2), mean + (cells % 2 == 0 && mean % 2));
        assert_int_equal(mean_divide(&nearest, mean * cells + cells / 2 + 1), mean + 1);
    }
}

static void stores_round_to_even_and_saturate(void **state)
{
    (void)state;
    const struct {
        double value;
        uint8_t stored;
        bool clipped;
    } cases[] = {{0.5, 0, false},    {1.5, 2, false}, {-0.4, 0, false},      {255.4, 255, false},
                 {255.5, 255, true}, {-1, 0, true},   {INFINITY, 255, true}, {NAN, 0, true}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        uint8_t stored = 99;
        assert_int_equal(element_store(&stored, TYPE_UINT8, 0, cases[i].value), cases[i].clipped);
        assert_int_equal(stored, cases[i].stored);
    }
}

static void series_agree_with_libm(void **state)
{
    (void)state;
    for (int i = 0; i < 10000; i++) {
        double fraction = 1 - random_fraction(random_bits(1, i)), small = ldexp(fraction, -(i % 50));
        assert_true(fabs(series_log(small) - log(small)) <= 1e-15 * fabs(log(small)));
        assert_true(fabs(series_sin(M_PI * (fraction - 0.5)) - sin(M_PI * (fraction - 0.5))) <= 1e-15);
    }
}

int test_arithmetic(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(boundaries_are_those_of_scipy),
        cmocka_unit_test(integer_means_are_exact),
        cmocka_unit_test(stores_round_to_even_and_saturate),
        cmocka_unit_test(series_agree_with_libm),
    };
    return cmocka_run_group_tests_name("arithmetic", tests, NULL, NULL);
}
