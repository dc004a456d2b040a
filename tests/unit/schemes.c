/* Which sums of a product a checkpoint can continue. Products this large are too slow to imitate in a job. */
#include "unit.h"

#include "ops/matmul/matmul.h"

/* a.T @ b, with a square result. */
typedef struct Problem {
    Type type;
    int64_t side, k;
    MatmulMethod asked;
    bool guard_objects;
} Problem;

static int64_t chosen_scheme(Problem problem, PartialState resumed)
{
    Context context = {.tensor = true};
    Band result = {.info.type = problem.type};
    Outcome outcome = {0};
    Task task = {.context = &context, .result = &result, .outcome = &outcome, .resumed = resumed};
    Matmul matmul = {.frames = 1, .m = problem.side, .n = problem.side, .k = problem.k, .asked = problem.asked};
    matmul.transposed[INPUT_A] = true;
    matmul_choose_methods(&task, &matmul);
    return matmul_scheme(problem.guard_objects ? &matmul.fallback : &matmul.route);
}

static void sums_that_the_first_release_saved_go_on(void **state)
{
    (void)state;
    static const struct {
        Problem problem;
        int64_t stored;
    } SAVED[] = {
        {{TYPE_FLOAT32, 4096, 4096, MATMUL_TILED}, 1},         {{TYPE_FLOAT32, 1024, 1000000, MATMUL_TILED}, 10241},
        {{TYPE_FLOAT32, 4096, 4096, MATMUL_BLAS}, 4},          {{TYPE_FLOAT32, 4096, 4096, MATMUL_AUTO}, 5},
        {{TYPE_FLOAT32, 1024, 1000000, MATMUL_AUTO}, 163845},  {{TYPE_FLOAT64, 4096, 4096, MATMUL_AUTO}, 2},
        {{TYPE_FLOAT64, 256, 1000000, MATMUL_AUTO}, 40962},    {{TYPE_FLOAT64, 1024, 1000000, MATMUL_AUTO}, 2},
        {{TYPE_FLOAT32, 1024, 1000000, MATMUL_AUTO, true}, 2},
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
}

int test_schemes(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_that_the_first_release_saved_go_on),
        cmocka_unit_test(a_long_sum_is_cut_unless_it_was_begun_whole),
    };
    return cmocka_run_group_tests_name("schemes", tests, NULL, NULL);
}
