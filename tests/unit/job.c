/* Reading a job, against a grammar of one op. */
#include "unit.h"

#include "job/job.h"

static const Key JOB_KEYS[] = {{"memory", "SIZE", NULL, "", false}, {0}};
static const Key STEP_KEYS[] = {{"op", "OP", NULL, "", true}, {0}};
static const Key LOOP_KEYS[] = {{0}};
static const Key OP_KEYS[] = {{"text", "TEXT", NULL, "", false}, {"number", "X", "1/4", "", false}, {0}};

typedef struct Reading {
    Error error;
    Arena arena;
    Job job;
} Reading;

static bool read_text(Reading *reading, const char *text)
{
    static const Syntax OP = {"show", OP_KEYS, NULL}, *const OPS[] = {&OP};
    static const char *const VARIABLES[] = {"NAME=a, ${NAME} ; b", NULL};
    *reading = (Reading){.arena.error = &reading->error};
    JobText job = {.name = "t.ini", .bytes = text, .length = strlen(text), .variables = VARIABLES};
    return job_read(&reading->job, &job, &(Grammar){JOB_KEYS, STEP_KEYS, LOOP_KEYS, OPS, 1}, &reading->arena);
}

static void values_and_defaults_are_read(void **state)
{
    (void)state;
    Reading reading;
    assert_true(read_text(&reading, "[job]\nmemory: 3MiB\n[one]\nOP = Show ; why\ntext = \"a # b\", c#d\n"));
    const Section *step = &reading.job.steps[0].section;
    assert_int_equal(section_bytes(&reading.job.settings, "memory"), 3 * MIB);
    assert_true(section_number(step, "number") == 0.25);
    assert_int_equal(section_entry(step, "text")->item_count, 2);
    assert_string_equal(section_entry(step, "text")->items[0], "a # b");
    assert_string_equal(section_entry(step, "text")->items[1], "c#d");
    arena_release(&reading.arena);
}

static void expanded_text_is_not_parsed_again(void **state)
{
    (void)state;
    Reading reading;
    assert_true(read_text(&reading, "[one]\nop = show\ntext = ${NAME}${UNSET:-!}"));
    const Entry *entry = section_entry(&reading.job.steps[0].section, "text");
    assert_string_equal(entry->value, "a, ${NAME} ; b!");
    assert_int_equal(entry->item_count, 1);
    arena_release(&reading.arena);
}

static void mistakes_name_their_line(void **state)
{
    (void)state;
    Reading reading;
    assert_false(read_text(&reading, "[one]\nop = show\n\nnumbr = 2\n"));
    assert_int_equal(reading.error.status, STATUS_REFUSED);
    assert_string_equal(reading.error.message, "t.ini:4: unknown key 'numbr' in [one]; did you mean 'number'?");
    arena_release(&reading.arena);
}

int test_job(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_and_defaults_are_read),
        cmocka_unit_test(expanded_text_is_not_parsed_again),
        cmocka_unit_test(mistakes_name_their_line),
    };
    return cmocka_run_group_tests_name("job", tests, NULL, NULL);
}
