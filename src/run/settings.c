#include "run/settings.h"

enum { MAX_THREADS = 1024 };

const Key JOB_KEYS[] = {
    {"backend", "auto cuda cpu", "auto", "where to compute; auto takes CUDA if every rank has a GPU", false},
    {"threads", "N", NULL, "host threads a rank; by default its share of the cores", false},
    {"device_memory", "SIZE", NULL, "GPU memory a rank may use; by default a share of what is free", false},
    {"host_memory", "SIZE", NULL, "host memory a rank may use; by default a share of what is free", false},
    {"scratch", "FOLDER", NULL, "for arrays that fit in neither; by default $TMPDIR or /var/tmp", false},
    {"verify", FORM_FLAG, "no", "check each step's result by an independent method", false},
    {"report", "FILE", NULL, "write a JSON report here", false},
    {0},
};

bool settings_read(Settings *settings, const Section *section)
{
    settings->report = section_text(section, "report");
    settings->backend = section_word(section, "backend");
    settings->threads = (int)section_integer(section, "threads", 1, MAX_THREADS);
    settings->device_bytes = section_bytes(section, "device_memory");
    settings->host_bytes = section_bytes(section, "host_memory");
    settings->verify = section_flag(section, "verify");
    settings->scratch = section_text(section, "scratch");
    return error_ok(section->arena->error);
}
