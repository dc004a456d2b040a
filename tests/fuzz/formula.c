/* A formula. Its instructions must stay inside the kernels' slots and arrays, and read no slot before it is set. */
#include "fuzz.h"

#include "job/formula.h"

/* NOLINTNEXTLINE(misc-no-recursion): statistics nest, and their number is limited. */
static void check_instructions(const ParsedFormula *formula)
{
    REQUIRE(formula->instruction_count >= 1 && formula->instruction_count <= MAX_INSTRUCTIONS);
    REQUIRE(formula->slot_count <= MAX_SLOTS && formula->array_count <= MAX_FORMULA_ARRAYS);
    uint32_t unread = 0;
    for (int i = 0; i < formula->instruction_count; i++) {
        const Instruction *instruction = &formula->instructions[i];
        for (int t = 0; t < operation_arity(instruction->operation); t++) {
            Term term = instruction->terms[t];
            if (term.kind == TERM_ARRAY || term.kind == TERM_NEIGHBOUR)
                REQUIRE(term.index >= 0 && term.index < formula->array_count);
            if (term.kind == TERM_NEIGHBOUR)
                REQUIRE(term.offsets.written >= 1 && term.offsets.written <= DIRECTIONS &&
                        formula->first_shifted >= 0 && !formula->arrays[term.index].argument);
            REQUIRE(term.kind != TERM_POSITION || (term.index >= 0 && term.index < DIRECTIONS));
            REQUIRE(term.kind != TERM_ITERATION || formula->uses_iteration);
            if (term.kind == TERM_SLOT) {
                REQUIRE(unread >> term.index & 1);
                unread ^= 1U << term.index;
            }
        }
        REQUIRE(instruction->slot >= 0 && instruction->slot < formula->slot_count);
        REQUIRE(!(unread >> instruction->slot & 1));
        unread |= 1U << instruction->slot;
    }
    REQUIRE(unread == 1);
    for (int i = 0; i < formula->array_count; i++)
        if (formula->arrays[i].argument)
            check_instructions(formula->arrays[i].argument);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    Arena arena = {.error = &error};
    Section section = section_of(data, size, &arena);
    ParsedFormula formula;
    require_verdict(formula_parse(&formula, &section, "key"), &error);
    if (error_ok(&error))
        check_instructions(&formula);
    arena_release(&arena);
    return 0;
}
