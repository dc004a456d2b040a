#include "ops/matmul/verdict.h"

enum { SAMPLED_PARTNERS = 8 };

/* The arithmetic on profiles rounds, and leaves out the product of two errors. */
#define MARGIN 1.01
/* The sampled lines are not the worst. */
#define CAUTION 2
#define HOPEFUL_SHARE (1.0 / 16)

Allowance verdict_allowance(const Matmul *matmul)
{
    const Route *route = &matmul->route;
    double share = 0x1p-23;
    if (route->method == PRODUCT_MODULAR) {
        /* Each segment is rounded, and so is each sum of them. */
        double roundings = route->segment ? (double)divide_up(matmul->k, route->segment) : 1;
        share = fmax(route_kernel(route)->bound(TYPE_FLOAT64, (double)matmul->k) - roundings * 0x1p-53, 0x1p-63);
    }
    return (Allowance){(int32_t)matmul->k, (float)(MARGIN / share)};
}

const char *verdict_objection(const Matmul *matmul, const FactorProfile factors[2])
{
    for (int input = INPUT_A; input <= INPUT_B; input++)
        if (factors[input].extreme_lines > matmul_most_repaired(matmul, input))
            return "too many rows or columns hold Inf or are close to underflow";
    const WorstLine *rows = &factors[INPUT_A].worst, *columns = &factors[INPUT_B].worst;
    if (matmul->route.method != PRODUCT_SPLIT || rows->top == 0 || columns->top == 0)
        return NULL;
    double bias = exponent_bias(TYPE_FLOAT32);
    if (rows->top + columns->top - 2 * bias + 2 + log2((double)matmul->k) >= bias)
        return "a sum could overflow";
    /* The product of two lines' scales must be a normal float32. */
    return -rows->top_negated + -columns->top_negated <= bias + 2 * SPLIT_TOP ? "a sum is close to underflow" : NULL;
}

bool verdict_is_sure(const Matmul *matmul, const FactorProfile factors[2])
{
    return risk_is_covered(&factors[INPUT_A].worst.risk, &factors[INPUT_B].worst.risk, verdict_allowance(matmul));
}

/* That the sum of two unrelated lines is too small to pass the check: by cancelling, or for want of terms. */
static double failing_chance(const LineProfile *row, const LineProfile *column, Allowance allowance)
{
    if (risk_is_covered(&row->risk, &column->risk, allowance))
        return 0;
    double k = allowance.k, need = risk_need(&row->risk, &column->risk, allowance);
    double terms = (k - row->risk.zeros) * (k - column->risk.zeros) / k,
           scatter = sqrt(k) * row->spread * column->spread;
    return exp(-terms) + (row->one_sign && column->one_sign ? need > k / sqrt(1 + scatter / k) : need / scatter);
}

static bool few_would_be_marked(const Matmul *matmul, const FactorProfile factors[2], int input, Allowance allowance)
{
    const FactorProfile *own = &factors[input], *other = &factors[input == INPUT_A ? INPUT_B : INPUT_A];
    double sums = (double)matmul->frames * (double)matmul_side(matmul, input == INPUT_A ? INPUT_B : INPUT_A);
    double marked = 0, most = fmax(HOPEFUL_SHARE * own->sample_count, 1);
    for (uint32_t i = 0; i < own->sample_count && marked <= most; i++) {
        double chances = 0;
        for (uint32_t j = 0; j < SAMPLED_PARTNERS; j++) {
            const LineProfile *partner =
                &other->samples[(i + j * other->sample_count / SAMPLED_PARTNERS) % other->sample_count];
            const LineProfile *row = input == INPUT_A ? &own->samples[i] : partner;
            const LineProfile *column = input == INPUT_A ? partner : &own->samples[i];
            double chance = failing_chance(row, column, allowance);
            if (chance > 0 && row_is_to_blame(&row->risk, &column->risk, allowance) == (input == INPUT_A))
                chances += chance;
        }
        marked += fmin(1, sums * chances / SAMPLED_PARTNERS);
    }
    return marked <= most;
}

static bool is_hopeful(const Matmul *matmul, const FactorProfile factors[2], Allowance allowance)
{
    allowance.inverse_share *= CAUTION;
    return few_would_be_marked(matmul, factors, INPUT_A, allowance) &&
           few_would_be_marked(matmul, factors, INPUT_B, allowance);
}

bool verdict_is_hopeful(const Matmul *matmul, const FactorProfile factors[2])
{
    return is_hopeful(matmul, factors, verdict_allowance(matmul));
}

int verdict_moduli(const Matmul *matmul, const FactorProfile factors[2])
{
    const WorstLine *rows = &factors[INPUT_A].worst, *columns = &factors[INPUT_B].worst;
    for (int moduli = 1; moduli <= MOST_MODULI; moduli++) {
        if (fmaxf(rows->whole_squares, columns->whole_squares) < moduli_capacity(moduli))
            return moduli;
        if (moduli < USUAL_MODULI)
            continue;
        /* The steps are powers of two, so beyond the first this is only about right. */
        Allowance allowance = verdict_allowance(matmul);
        allowance.inverse_share *= (float)sqrt(moduli_capacity(USUAL_MODULI) / moduli_capacity(moduli));
        Allowance cautious = {allowance.k, allowance.inverse_share * (float)(moduli > USUAL_MODULI ? CAUTION : 1)};
        if (risk_is_covered(&rows->risk, &columns->risk, cautious) || is_hopeful(matmul, factors, allowance))
            return moduli;
    }
    return 0;
}
