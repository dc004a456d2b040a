#include "engine/task.h"

#define STREAMED_TILE_BYTES (32 * MIB)
#define INTERRUPTIBLE_GPU_TILE_BYTES (1024 * MIB)

Stage task_stage(const Task *task, const TileOp *op, void *state)
{
    Stage stage = task->stage;
    stage.op = op;
    stage.state = state;
    memcpy((void *)stage.inputs, (const void *)task->inputs, sizeof stage.inputs);
    stage.input_count = task->input_count;
    stage.result = task->result;
    stage.step = task->step;
    stage.name = task->section->name;
    stage.clipped = &task->outcome->clipped;
    stage.kernel = &task->outcome->kernel;
    return stage;
}

Sweep *task_sweep(Task *task, int64_t tile_count, void (*locate)(const void *, int, Tile *),
                  void (*compute)(void *, const Tile *, const View *, const View *))
{
    task->sweep = (Sweep){.input_count = task->input_count,
                          .output = task->result,
                          .tile_count = tile_count,
                          .locate = locate,
                          .compute = compute,
                          .op = task};
    for (int i = 0; i < task->input_count; i++)
        task->sweep.inputs[i] = task->inputs[i];
    return &task->sweep;
}

void task_reserve(Task *task, const Sweep *sweep, int64_t times)
{
    SweepCost cost = sweep_cost(sweep, task->ranks);
    task->cost.buffer_bytes = greatest(task->cost.buffer_bytes, cost.buffer_bytes);
    task->cost.received_bytes =
        (int64_t)fmin((double)task->cost.received_bytes + (double)cost.received_bytes * (double)times, 0x1p62);
}

void task_start_sweep(Task *task)
{
    sweep_begin(&task->sweep, task->context, &task->buffers);
}

void task_begin(Task *task)
{
    if (task->action->begin)
        task->action->begin(task);
    else
        task_start_sweep(task);
}

bool task_advance(Task *task)
{
    return task->action->advance ? task->action->advance(task) : sweep_advance(&task->sweep, task->context);
}

void task_verify(Task *task)
{
    Context *context = task->context;
    if (team_agree(context->team, context->error) && context->verify && task->action->verify) {
        DEVICE_CALL(context->device, finish);
        task->action->verify(task);
    }
}

bool is_sampled(int64_t pass)
{
    return (pass & (pass - 1)) == 0;
}

double task_share_done(const Task *task)
{
    return task->action->share_done ? task->action->share_done(task) : sweep_share_done(&task->sweep);
}

const Band *task_main_band(const Task *task)
{
    return task->result ? task->result : task->inputs[0];
}

Work task_work(const Task *task)
{
    return task->work.unit ? task->work : (Work){(double)array_bytes(&task_main_band(task)->info), "B"};
}

static bool is_off_device(const Band *band)
{
    return band && band->store != STORE_DEVICE && band->store != STORE_NONE;
}

int64_t task_tile_pixels(const Task *task, int64_t limit, int64_t pixel_bytes)
{
    bool streamed = is_off_device(task->result) || is_off_device(task->spare);
    for (int i = 0; i < task->input_count; i++)
        streamed |= is_off_device(task->inputs[i]);
    /* A request to save is heard only between tiles. */
    if (task->context->pause_seconds > 0)
        limit = least(limit, device_is_gpu(task->context->device) ? INTERRUPTIBLE_GPU_TILE_BYTES : STREAMED_TILE_BYTES);
    return (streamed ? least(limit, STREAMED_TILE_BYTES) : limit) / pixel_bytes;
}

Strips task_strips(const Task *task, int64_t limit)
{
    const Band *band = task_main_band(task);
    const ArrayInfo *info = &band->info;
    int64_t pixel_bytes = array_pixel_bytes(info);
    for (int i = 0; i < task->input_count; i++)
        pixel_bytes = greatest(pixel_bytes, array_pixel_bytes(&task->inputs[i]->info));
    return strips_fit(array_rect(info), band->split, task_tile_pixels(task, limit, pixel_bytes));
}

static void move_bytes(const Task *task, void *to, const void *from, int64_t bytes, bool upward)
{
    Device *device = task->context->device;
    Rect line = {.frames = 1, .rows = 1, .columns = bytes};
    View target = view_dense(to, TYPE_UINT8, 1, line), origin = view_dense((void *)from, TYPE_UINT8, 1, line);
    target.on_device = upward;
    origin.on_device = !upward;
    if (bytes == 0)
        return;
    DEVICE_CALL(device, join);
    DEVICE_CALL(device, copy, &target, &origin);
    DEVICE_CALL(device, finish);
}

void task_upload(const Task *task, void *to, const void *from, int64_t bytes)
{
    move_bytes(task, to, from, bytes, true);
}

void task_download(const Task *task, void *to, const void *from, int64_t bytes)
{
    move_bytes(task, to, from, bytes, false);
}

void task_report_wrong(const Task *task, const ArrayInfo *info, int64_t index, double got, double want)
{
    int digits = info->type == TYPE_FLOAT32 ? 9 : 17;
    error_set(task->context->error, STATUS_DIFFERENT, "verify found %.*g at %s, where there should be %.*g", digits,
              got, array_index_label(info, index).text, digits, want);
}
