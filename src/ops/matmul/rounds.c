/* matmul under checkpoints: how much of k each round takes, and the state between rounds. */
#include "ops/matmul/matmul.h"

/* Low guesses at multiplications and bytes a second. They size the first round; later ones go by the clock. */
#define GPU_RATE 1e12
#define THREAD_RATE 2e9
#define TRAVEL_RATE 1e10

enum { EFFICIENT_DEPTH = 2048, FEWEST_ROUNDS = 8, MOST_GROWTH = 4, NAIVE_SLOWNESS = 16 };

/* The values of k that are likely to take as long as the job may go unsaved. */
static double depth_in_a_pause(const Task *task)
{
    const Context *context = task->context;
    Rect band = band_owned(task->result, 0);
    double rate = device_is_gpu(context->device) ? GPU_RATE : THREAD_RATE * context->most_threads;
    if (((const Matmul *)task->state)->asked == MATMUL_NAIVE)
        rate /= NAIVE_SLOWNESS;
    double seconds = (double)rect_pixels(band) / rate +
                     (double)band.frames * (double)(band.rows + band.columns) * sizeof(double) / TRAVEL_RATE;
    return rect_is_empty(band) ? INFINITY : context->pause_seconds / seconds;
}

bool matmul_rounds_shape(Task *task)
{
    const Matmul *matmul = task->state;
    if (task->resumed.done == 0 && !(task->context->pause_seconds > 0 && depth_in_a_pause(task) < (double)matmul->k))
        return false;
    if (matmul_scheme_has_limbs(matmul_scheme(task, &matmul->route)) || matmul_scheme_has_limbs(task->resumed.scheme)) {
        task->spare->info.layout = LAYOUT_STACK;
        task->spare->info.frames = LIMBS * matmul->frames;
    }
    return true;
}

int64_t matmul_first_round_depth(const Task *task)
{
    int64_t k = ((const Matmul *)task->state)->k;
    return greatest((int64_t)fmin(depth_in_a_pause(task), (double)k), clamp(k / FEWEST_ROUNDS, 1, EFFICIENT_DEPTH));
}

/* A round ends with a segment, since the spare holds one sum for each element. */
static void set_round(Task *task, int64_t first, int64_t depth)
{
    Matmul *matmul = task->state;
    const Route *route = matmul->taken;
    int64_t end = greatest((first + depth) / route->depth, first / route->depth + 1) * route->depth;
    end = matmul->in_rounds ? least(round_up(end, greatest(route->segment, 1)), matmul->k) : matmul->k;
    matmul->round = (Round){.first = first, .end = end, .reads_spare = first > 0, .writes_spare = end < matmul->k};
    matmul->round_start = clock_now();
}

void matmul_first_round(Task *task)
{
    const Matmul *matmul = task->state;
    bool continues = matmul_resumes(task, *matmul->taken);
    if (task->resumed.done > 0 && !continues)
        log_warning(task->context->log,
                    "[%s] starts again, since its checkpoint comes from another kind of device or version of gpubatch",
                    task->section->name);
    set_round(task, continues ? task->resumed.done : 0, matmul->in_rounds ? matmul_first_round_depth(task) : 0);
}

void matmul_next_round(Task *task)
{
    Matmul *matmul = task->state;
    DEVICE_CALL(task->context->device, finish);
    double seconds = clock_now() - matmul->round_start, wanted = task->context->pause_seconds;
    team_slowest(task->context->team, &seconds, 1);
    if (matmul->first_round_seconds == 0)
        matmul->first_round_seconds = seconds;
    /* Sums that leave the device cost each round about what the first one took. */
    if (task->spare->store != STORE_DEVICE)
        wanted = fmax(wanted, MOST_GROWTH * matmul->first_round_seconds);
    double depth = (double)(matmul->round.end - matmul->round.first) * fmin(wanted / seconds, MOST_GROWTH);
    set_round(task, matmul->round.end, (int64_t)depth);
}

/* A spare that has room for limbs keeps other sums in its first frames. */
static Band *saved_band(const Task *task, int64_t scheme)
{
    Matmul *matmul = task->state;
    matmul->saved = *task->spare;
    if (!matmul_scheme_has_limbs(scheme)) {
        matmul->saved.info.layout = task->result->info.layout;
        matmul->saved.info.frames = matmul->frames;
    }
    return &matmul->saved;
}

bool matmul_pause(const Task *task, PartialState *partial)
{
    const Matmul *matmul = task->state;
    if (!matmul->taken || !matmul->round.reads_spare)
        return true;
    int64_t scheme = matmul_scheme(task, matmul->taken);
    *partial = (PartialState){matmul->round.first, scheme, saved_band(task, scheme)};
    return task->sweep.cursor == 0 || !matmul->round.writes_spare;
}

Band *matmul_resume(Task *task)
{
    return task->resumed.done < ((const Matmul *)task->state)->k ? saved_band(task, task->resumed.scheme) : NULL;
}
