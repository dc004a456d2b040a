/* Which kernel a GPU gets, and which sums a checkpoint can continue. Products this large are too slow to imitate in a
 * job. */
#include "unit.h"

#include "kernels/cards.h"
#include "ops/matmul/matmul.h"

/* a.T @ b, with a square result. */
typedef struct Problem {
    Type type;
    int64_t side, k;
    MatmulMethod asked;
    bool guard_objects, on_ampere, by_a_vector;
} Problem;

static int64_t chosen_scheme(Problem problem, PartialState resumed)
{
    Context context = {.capabilities = card_capabilities(problem.on_ampere ? 80 : 90, !problem.on_ampere)};
    Band result = {.info.type = problem.type};
    Outcome outcome = {0};
    Task task = {.context = &context, .result = &result, .outcome = &outcome, .resumed = resumed};
    Matmul matmul = {.frames = 1,
                     .m = problem.side,
                     .n = problem.by_a_vector ? 1 : problem.side,
                     .k = problem.k,
                     .asked = problem.asked};
    matmul.transposed[INPUT_A] = true;
    matmul_choose_methods(&task, &matmul);
    /* The guard takes the fallback for sums that come from it. */
    bool falls_back = route_kernel(&matmul.route)->guarded &&
                      (problem.guard_objects || resumed.scheme == matmul_scheme(&task, &matmul.fallback));
    return matmul_scheme(&task, falls_back ? &matmul.fallback : &matmul.route);
}

static void sums_that_the_first_release_saved_go_on(void **state)
{
    (void)state;
    static const struct {
        Problem problem;
        int64_t stored;
    } SAVED[] = {
        {{TYPE_FLOAT32, 4096, 4096, MATMUL_TILED}, 1},
        {{TYPE_FLOAT32, 1024, 1000000, MATMUL_TILED}, 10241},
        {{TYPE_FLOAT32, 4096, 4096, MATMUL_BLAS}, 4},
        {{TYPE_FLOAT32, 4096, 4096, MATMUL_AUTO}, 5},
        {{TYPE_FLOAT32, 1024, 1000000, MATMUL_AUTO}, 163845},
        {{TYPE_FLOAT64, 4096, 4096, MATMUL_AUTO}, 2},
        {{TYPE_FLOAT64, 256, 1000000, MATMUL_AUTO}, 40962},
        {{TYPE_FLOAT64, 1024, 1000000, MATMUL_AUTO}, 2},
        {{TYPE_FLOAT32, 1024, 1000000, MATMUL_AUTO, true}, 2},
        {{TYPE_FLOAT32, 4096, 4096, MATMUL_AUTO, .on_ampere = true}, 1},
        {{TYPE_FLOAT64, 4096, 4096, MATMUL_AUTO, .by_a_vector = true}, 1},
        {{TYPE_FLOAT64, 1024, 1000000, MATMUL_TENSOR, .on_ampere = true}, 10241},
    };
    for (int i = 0; i < COUNT_OF(SAVED); i++)
        assert_int_equal(chosen_scheme(SAVED[i].problem, (PartialState){SAVED[i].problem.k / 2, SAVED[i].stored}),
                         SAVED[i].stored);
}

static void a_long_sum_is_cut_unless_it_was_begun_whole(void **state)
{
    (void)state;
    const int64_t in_segments = 163842, tiled = 10241;
    Problem gram = {TYPE_FLOAT64, 1024, 1000000, MATMUL_AUTO};
    assert_int_equal(chosen_scheme(gram, (PartialState){0}), in_segments);
    assert_int_equal(chosen_scheme(gram, (PartialState){16384, in_segments}), in_segments);
    assert_int_equal(chosen_scheme(gram, (PartialState){16384, tiled}), in_segments);
    Problem thin = {TYPE_FLOAT64, 4096, 4096, MATMUL_AUTO, .by_a_vector = true};
    assert_int_equal(chosen_scheme(thin, (PartialState){0}), tiled);
}

static void the_two_split_kernels_do_not_share_sums(void **state)
{
    (void)state;
    Problem hopper = {TYPE_FLOAT32, 4096, 4096, MATMUL_AUTO}, ampere = hopper;
    ampere.on_ampere = true;
    assert_int_not_equal(chosen_scheme(hopper, (PartialState){0}), chosen_scheme(ampere, (PartialState){0}));
}

static void a_v100_is_told_that_it_needs_cuda_12(void **state)
{
    (void)state;
    assert_non_null(strstr(card_advice(70, 13).text, "needs CUDA 12"));
    assert_non_null(strstr(card_advice(61, 12).text, "too old"));
    assert_string_equal(card_advice(70, 12).text, "configure with --with-cuda-arch=70");
    assert_string_equal(card_advice(80, 13).text, "configure with --with-cuda-arch=80");
}

int test_schemes(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_that_the_first_release_saved_go_on),
        cmocka_unit_test(a_long_sum_is_cut_unless_it_was_begun_whole),
        cmocka_unit_test(the_two_split_kernels_do_not_share_sums),
        cmocka_unit_test(a_v100_is_told_that_it_needs_cuda_12),
    };
    return cmocka_run_group_tests_name("schemes", tests, NULL, NULL);
}
