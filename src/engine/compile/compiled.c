#include "engine/compile/compiled.h"

#include "engine/broadcast.h"
#include "engine/compile/cache.h"
#include "engine/compile/source.h"

#include <pthread.h>
#include <stdlib.h>

/* Compiling takes far longer than interpreting this many operations, but only the first job has to. */
#define FEWEST_OPERATIONS 0x1p27
/* A launch takes as long as so many cells do. */
#define FEWEST_CELLS 0x1p16
/* Narrower rows leave most of a warp idle. */
enum { NARROWEST_ROW = STRIP_SAMPLES / 8 };
enum { TALLEST_STRIP = 384, STARTING_ROWS = 3, BUSY_WARPS = 6 };

/* The kernels that this process has asked for. One without a handle could not be had. */
typedef struct Known {
    CacheKey key;
    LoadedKernel kernel;
    struct Known *next;
} Known;

static Known *known_kernels;
static pthread_mutex_t known_mutex = PTHREAD_MUTEX_INITIALIZER;

static bool is_worthwhile(const Pipeline *pipeline, double runs)
{
    const ArrayInfo *shape = &pipeline->program->shape;
    double cells = (double)rect_pixels(array_rect(shape)) * shape->channels;
    return program_row_samples(shape) >= NARROWEST_ROW &&
           fmax(cells, FEWEST_CELLS) * pipeline->operations * runs >= FEWEST_OPERATIONS;
}

static bool lay_out(Compiled *compiled, Pipeline *pipeline, const Program *program, double runs, const Context *context)
{
    *compiled = (Compiled){0};
    if (context->compiling == COMPILE_NEVER || !pipeline_lay_out(pipeline, program) ||
        (context->compiling == COMPILE_LARGE && !is_worthwhile(pipeline, runs)))
        return false;
    Direction rows = program_turn(&program->shape, ALONG_ROWS);
    *compiled = (Compiled){.shape = program->shape,
                           .input_count = program->input_count,
                           .array_count = program->input_count + program->output_count,
                           .lag = pipeline->reach[ALONG_ROWS],
                           .halo = pipeline->halo,
                           .unroll = pipeline->unroll,
                           .reach = pipeline->reach[rows],
                           .wraps = pipeline->wraps[rows]};
    memcpy(compiled->arrays, program->arrays, compiled->array_count * sizeof *compiled->arrays);
    return true;
}

bool compiled_plan(Compiled *compiled, const Program *program, double runs, bool roomy, const Context *context)
{
    Pipeline pipeline;
    return lay_out(compiled, &pipeline, program, runs, context) && (!roomy || pipeline_is_roomy(&pipeline));
}

/* Loads the kernel, and returns its image. */
static char *find_or_compile(Known *known, const Device *device, const char *source, size_t *bytes, Arena *arena)
{
    const Compiler *compiler = device->backend->compiler;
    char *image = cache_read(known->key, bytes, arena);
    if (image && compiler->load(device, image, *bytes, &known->kernel, &(Error){0}))
        return image;
    image = compiler->compile(device, source, bytes, arena);
    if (!image || !compiler->load(device, image, *bytes, &known->kernel, arena->error))
        return NULL;
    cache_write(known->key, image, *bytes, arena);
    return image;
}

/* A rank whose GPU is of another model than that of the node's first has to see to its own. */
static void obtain(Known *known, const Context *context, const char *source, Arena *arena)
{
    const Device *device = context->device;
    Team node = context->one_node ? *context->team : team_on_node(context->team);
    size_t bytes = 0;
    char *image = node.rank == 0 ? find_or_compile(known, device, source, &bytes, arena) : NULL;
    uint64_t name = known->key.name;
    team_broadcast(&node, 0, &name, sizeof name);
    image = team_share(&node, image, &bytes, arena);
    if (image && node.rank > 0 && name == known->key.name)
        device->backend->compiler->load(device, image, bytes, &known->kernel, arena->error);
    else if (image && node.rank > 0)
        find_or_compile(known, device, source, &bytes, arena);
    if (!context->one_node)
        team_release(&node);
}

static void tell_failure(const Context *context, const Error *why)
{
    static bool told;
    if (context->compiling == COMPILE_ALL)
        error_set(context->error, STATUS_FAILED, "compile = yes, but %s", why->message);
    else if (!told)
        log_note(context->log, "formulas are interpreted, which is slower, since %s", why->message);
    told = true;
}

/* Workers that are threads wait for the one that compiles. Their teams are of one rank. */
static LoadedKernel get_kernel(const Context *context, const char *source)
{
    const Device *device = context->device;
    Known wanted = {cache_key(device->backend->compiler->target(device).text, source)}, *known = NULL;
    pthread_mutex_lock(&known_mutex);
    for (known = known_kernels; known; known = known->next)
        if (known->key.name == wanted.key.name && known->key.check == wanted.key.check)
            break;
    bool settled = known && (known->kernel.handle || context->compiling != COMPILE_ALL);
    if (team_reduce_one(context->team, REDUCE_MIN, settled) && known) {
        wanted = *known;
    } else {
        Error why = {0};
        Arena arena = {.error = &why};
        obtain(&wanted, context, source, &arena);
        arena_release(&arena);
        if (!team_agree(context->team, &why)) {
            wanted.kernel.handle = NULL;
            tell_failure(context, &why);
        }
        wanted.next = known_kernels;
        if ((known = malloc(sizeof *known))) {
            *known = wanted;
            known_kernels = known;
        }
    }
    pthread_mutex_unlock(&known_mutex);
    return wanted.kernel;
}

bool compiled_make(Compiled *compiled, const Program *program, double runs, Context *context)
{
    Pipeline pipeline;
    if (!lay_out(compiled, &pipeline, program, runs, context))
        return false;
    /* Or the time of the work that is queued would pass for compiling. */
    DEVICE_CALL(context->device, finish);
    double start = clock_now();
    char *source = source_generate(&pipeline);
    if (!source)
        error_set(context->error, STATUS_FAILED, "out of host memory");
    if (team_agree(context->team, context->error) && source)
        compiled->kernel = get_kernel(context, source);
    free(source);
    context_charge(context, PHASE_COMPILE, start);
    return compiled->kernel.handle != NULL;
}

static void put_rect(const ArrayInfo *shape, Rect rect, int32_t first[DIRECTIONS], int32_t count[DIRECTIONS])
{
    rect = program_is_turned(shape) ? rect_transposed(rect) : rect;
    const int64_t firsts[] = {rect.frame, rect.row, rect.column}, counts[] = {rect.frames, rect.rows, rect.columns};
    for (int d = 0; d < DIRECTIONS; d++) {
        first[d] = (int32_t)firsts[d];
        count[d] = (int32_t)counts[d];
    }
}

static StripArray describe_array(const Compiled *compiled, const ProgramArray *array, const View *view)
{
    ArrayInfo result = compiled->shape;
    result.layout = array->result;
    BroadcastView seen = broadcast_view(array->info, &result, view);
    StripArray described = {view->data, seen.frame_stride, program_is_turned(&result) ? 0 : (int32_t)seen.pitch};
    put_rect(&result, broadcast_cover(array->info, &result, view->rect), described.first, described.count);
    return described;
}

/*
 * A strip works through its halo of rows before it yields one, so tall ones waste less, but they must fill whole waves.
 * Fewer warps than keep a multiprocessor busy take as long as that many.
 */
static int choose_height(const Compiled *compiled, const StripLaunch *launch, int multiprocessors)
{
    int rows = launch->count[ALONG_ROWS], halo = 2 * compiled->lag, resident = compiled->kernel.resident_warps;
    int best = compiled->unroll;
    if (halo == 0)
        return best;
    double least_time = INFINITY;
    for (int64_t walked = round_up(halo + 1, compiled->unroll); walked <= TALLEST_STRIP; walked += compiled->unroll) {
        int64_t strips =
            ((int64_t)launch->across + launch->halves) * launch->count[ALONG_FRAMES] * divide_up(rows, walked - halo);
        int64_t each = divide_up(strips, greatest(multiprocessors, 1)), last = each % resident;
        double time =
            (double)(walked + STARTING_ROWS) * (double)(each - last + (last ? greatest(last, BUSY_WARPS) : 0));
        if (time < least_time) {
            least_time = time;
            best = (int)walked - halo;
        }
    }
    return best;
}

void compiled_run(const Compiled *compiled, Device *device, const View *views, Rect rect, int64_t iteration)
{
    const ArrayInfo *shape = &compiled->shape;
    StripLaunch launch = {.kernel = compiled->kernel.handle, .iteration = iteration};
    put_rect(shape, array_rect(shape), launch.first, launch.lengths);
    put_rect(shape, rect, launch.first, launch.count);
    for (int i = 0; i < compiled->array_count; i++)
        launch.arrays[i] = describe_array(compiled, &compiled->arrays[i], &views[i]);
    int64_t samples = (int64_t)launch.count[ALONG_COLUMNS] * shape->channels +
                      modulo((int64_t)launch.first[ALONG_COLUMNS] * shape->channels, RUN_SAMPLES);
    launch.across = (int32_t)divide_up(samples, STRIP_SAMPLES - 2 * compiled->halo);
    bool slow_sides = launch.lengths[ALONG_COLUMNS] * shape->channels % RUN_SAMPLES != 0;
    launch.halves = slow_sides && compiled->lag > 0 && launch.across >= HALVED_STRIPS ? HALVED_STRIPS : 0;
    launch.height = choose_height(compiled, &launch, device->info.multiprocessors);
    launch.down = (int32_t)divide_up(launch.count[ALONG_ROWS], launch.height);
    if (strip_blocks(&launch) > INT32_MAX)
        error_set(device->error, STATUS_FAILED, "a tile is too large for one launch; set device_memory lower");
    DEVICE_CALL(device, run_strips, &launch);
}
