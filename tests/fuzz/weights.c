/* A matrix written in a job. What is accepted must be finite, and read the same when written out again. */
#include "fuzz.h"

#include "job/weights.h"

static void check_round_trip(const Weights *weights, Arena *arena)
{
    int64_t count = weights->rows * weights->columns;
    char *text = arena_allocate(arena, count * 32 + 1), *out = text;
    REQUIRE(text);
    for (int64_t i = 0; i < count; i++) {
        REQUIRE(isfinite(weights->values[i]));
        out += snprintf(out, 32, "%.17g%c", weights->values[i], (i + 1) % weights->columns ? ' ' : '|');
    }
    Section section = section_of((const uint8_t *)text, (size_t)(out - text), arena);
    Weights again;
    REQUIRE(weights_parse(&again, &section, "key") && again.rows == weights->rows && again.columns == weights->columns);
    REQUIRE(memcmp(again.values, weights->values, count * sizeof(double)) == 0);
    REQUIRE(count == 0 || weights_are_written(text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    Arena arena = {.error = &error};
    Section section = section_of(data, size, &arena);
    Weights weights;
    if (weights_are_written(section_text(&section, "key"))) {
        require_verdict(weights_parse(&weights, &section, "key"), &error);
        if (error_ok(&error))
            check_round_trip(&weights, &arena);
    }
    arena_release(&arena);
    return 0;
}
