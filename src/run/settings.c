#include "run/settings.h"

#include "comm/node.h"
#include "core/text.h"

#include <limits.h>
#include <stdlib.h>

const Key JOB_KEYS[] = {
    {"backend", "auto cuda cpu", "auto", "where to compute; auto takes CUDA if every rank has a GPU", false},
    {"transport", "auto peer nccl host", "auto", "how arrays travel between ranks; auto chooses for each pair", false},
    {"threads", "N", NULL, "host threads a rank; by default $OMP_NUM_THREADS or its share of the cores", false},
    {"device_memory", "SIZE", NULL, "GPU memory a rank may use; by default a share of what is free", false},
    {"host_memory", "SIZE", NULL, "host memory a rank may use; by default a share of what is free", false},
    {"scratch", "FOLDER", NULL, "for arrays that fit in neither; by default $TMPDIR or /var/tmp", false},
    {"verify", FORM_FLAG, "no", "check each step's result by an independent method", false},
    {"fuse", FORM_FLAG, "yes", "run local steps together, tile by tile; with no, each has its own times", false},
    {"compile", "auto yes no", "auto", "compile formulas for the GPU: for large work, for any, or never", false},
    {"report", "FILE", NULL, "write a JSON report here; - is standard output", false},
    {"checkpoint", "FOLDER", NULL, "save the job's state here, at the interval and on SIGUSR1", false},
    {"checkpoint_every", "TIME", "10m", "the interval, such as 30s, 10m or 2h", false},
    {"resume", FORM_FLAG, "no", "go on from the checkpoint if there is one, and skip finished items", false},
    {"foreach", "GLOB", NULL, "run the steps for each file that matches, as ${FILE} and ${STEM}", false},
    {"ranks_per_item", "N", "1", "ranks work on items in groups of this size", false},
    {"shard", "I/N or slurm", NULL, "take every Nth item from the Ith, which is ${SHARD}; slurm asks the job array",
     false},
    {0},
};

/* A variable of the job array, or -1. */
static long array_number(Variables variables, const char *name)
{
    const char *text = value_of_variable(variables, name);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    return text && end != text && !*end && number <= INT_MAX ? number : -1;
}

static void read_array_shard(Settings *settings, const Section *section, Variables variables)
{
    long index = array_number(variables, "SLURM_ARRAY_TASK_ID"),
         first = array_number(variables, "SLURM_ARRAY_TASK_MIN"),
         last = array_number(variables, "SLURM_ARRAY_TASK_MAX"),
         count = array_number(variables, "SLURM_ARRAY_TASK_COUNT");
    /* Slurm gives a step of 1 for any list, such as 0,2,4. Of an uneven list, some task is refused. */
    long step = greatest(
        last >= 0 && count > 1 ? (last - first) / (count - 1) : array_number(variables, "SLURM_ARRAY_TASK_STEP"), 1);
    if (first < 0 || index < first || count < 1) {
        section_refuse(section, "shard",
                       "shard = slurm needs a job array; submit with sbatch --array=0-7, or give I/N");
    } else if ((index - first) % step != 0 || (index - first) / step >= count ||
               (last >= 0 && last - first != (count - 1) * step)) {
        section_refuse(section, "shard", "shard = slurm needs an array of evenly spaced indices; for others, give I/N");
    } else {
        settings->shard = (int)((index - first) / step);
        settings->shard_count = (int)count;
    }
}

static void read_shard(Settings *settings, const Section *section, Variables variables)
{
    const char *text = section_text(section, "shard");
    settings->shard = 0;
    settings->shard_count = 1;
    if (!text)
        return;
    if (text_same(text, "slurm")) {
        read_array_shard(settings, section, variables);
        return;
    }
    char *end = NULL;
    long index = strtol(text, &end, 10);
    const char *slash = end + strspn(end, " \t");
    long count = end != text && *slash == '/' ? strtol(slash + 1, &end, 10) : 0;
    if (*end || index < 0 || index >= count || count > INT_MAX) {
        section_refuse(section, "shard", "shard must be slurm, or I/N with I from 0 to N - 1, not '%.80s'", text);
        return;
    }
    settings->shard = (int)index;
    settings->shard_count = (int)count;
}

static void require(const Section *section, const char *key, const char *needed)
{
    if (section_entry(section, key) && !section_entry(section, needed))
        section_refuse(section, key, "%s has no meaning without %s", key, needed);
}

static const char *const BACKENDS[] = {
    [BACKEND_AUTO] = "auto",
    [BACKEND_CUDA] = "cuda",
    [BACKEND_CPU] = "cpu",
};

static const char *const COMPILING[] = {[COMPILE_NEVER] = "no", [COMPILE_LARGE] = "auto", [COMPILE_ALL] = "yes"};

bool settings_read(Settings *settings, const Section *section, Variables variables)
{
    settings->report = section_text(section, "report");
    settings->backend = CHOICE(BACKENDS, section_word(section, "backend"));
    settings->transport = CHOICE(TRANSPORT_NAMES, section_word(section, "transport"));
    settings->threads = (int)section_integer(section, "threads", 1, MAX_THREADS);
    settings->device_bytes = section_bytes(section, "device_memory");
    settings->host_bytes = section_bytes(section, "host_memory");
    settings->verify = section_flag(section, "verify");
    settings->fuse = section_flag(section, "fuse");
    settings->compiling = CHOICE(COMPILING, section_word(section, "compile"));
    settings->scratch = section_text(section, "scratch");
    settings->checkpoint = section_text(section, "checkpoint");
    settings->checkpoint_seconds = section_seconds(section, "checkpoint_every");
    settings->resume = section_flag(section, "resume");
    settings->foreach = section_entry(section, "foreach");
    settings->ranks_per_item = (int)section_integer(section, "ranks_per_item", 1, INT_MAX);
    require(section, "checkpoint_every", "checkpoint");
    require(section, "ranks_per_item", "foreach");
    require(section, "shard", "foreach");
    read_shard(settings, section, variables);
    return error_ok(section->arena->error);
}
