#include "comm/node.h"

#include "core/text.h"

#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int node_pick_device(int node_rank, int visible)
{
    return node_rank % visible;
}

int node_thread_share(const int64_t *users, int cores)
{
    double share = 1e-6;
    for (int i = 0; i < cores; i++)
        share += 1.0 / (double)users[i];
    return (int)greatest(1, (int64_t)share);
}

/* Reads the rest of the first line that starts with `label`. */
static bool read_line(const char *path, const char *label, char *rest, int capacity)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    while (!found && fgets(rest, capacity, file))
        found = strstr(rest, label) != NULL;
    fclose(file);
    if (found) {
        rest[strcspn(rest, "\n")] = '\0';
        const char *after = strstr(rest, label) + strlen(label);
        memmove(rest, after, strlen(after) + 1);
    }
    return found;
}

/* The number in a cgroup's file, divided by a second one if it has two. Infinite for "max". */
static double read_limit(const char *root, const char *group, const char *name)
{
    char path[PATH_MAX] = "", line[64], *end = NULL;
    text_append(path, sizeof path, "%s%s/%s", root, group, name);
    if (!read_line(path, "", line, sizeof line))
        return INFINITY;
    double limit = strtod(line, &end);
    if (end == line)
        return INFINITY;
    return *end ? limit / strtod(end, NULL) : limit;
}

/* The tightest limit on this process's cgroup and those above it. */
static double cgroup_limit(const char *root, const char *label, const char *name)
{
    char group[PATH_MAX];
    if (!read_line("/proc/self/cgroup", label, group, sizeof group))
        return INFINITY;
    double limit = read_limit(root, group, name);
    for (char *slash = strrchr(group, '/'); slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        limit = fmin(limit, read_limit(root, group, name));
    }
    return limit;
}

static double environment_number(const char *name)
{
    const char *text = getenv(name);
    double number = text ? strtod(text, NULL) : 0;
    return number > 0 ? number : INFINITY;
}

static double node_free_bytes(void)
{
    char line[128];
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    if (read_line("/proc/meminfo", "MemAvailable:", line, sizeof line))
        bytes = strtod(line, NULL) * KIB;
    bytes = fmin(bytes, cgroup_limit("/sys/fs/cgroup", "0::", "memory.max"));
    bytes = fmin(bytes, cgroup_limit("/sys/fs/cgroup/memory", ":memory:", "memory.limit_in_bytes"));
    bytes = fmin(bytes, environment_number("SLURM_MEM_PER_NODE") * MIB);
    return fmin(bytes, environment_number("SLURM_MEM_PER_CPU") * environment_number("SLURM_CPUS_ON_NODE") * MIB);
}

/* Hardware threads of one core count as one. */
static bool share_core(int first, int second)
{
    char paths[2][96] = {"", ""}, siblings[2][64];
    text_append(paths[0], sizeof paths[0], "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", first);
    text_append(paths[1], sizeof paths[1], "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", second);
    return first == second ||
           (read_line(paths[0], "", siblings[0], sizeof siblings[0]) &&
            read_line(paths[1], "", siblings[1], sizeof siblings[1]) && strcmp(siblings[0], siblings[1]) == 0);
}

/* Outside Slurm, every GPU with a device file counts as the job's. */
static int count_gpus(void)
{
    double granted = environment_number("SLURM_GPUS_ON_NODE");
    if (getenv("SLURM_JOB_ID"))
        return granted < INT_MAX ? (int)granted : 0;
    glob_t found = {0};
    int count = glob("/dev/nvidia[0-9]*", GLOB_NOSORT, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static void survey_cores(Node *node, const Team *neighbours)
{
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0) {
        CPU_ZERO(&mask);
        for (long core = 0; core < least(sysconf(_SC_NPROCESSORS_ONLN), CPU_SETSIZE); core++)
            CPU_SET(core, &mask);
    }
    int64_t users[CPU_SETSIZE], mine[CPU_SETSIZE];
    for (int core = 0; core < CPU_SETSIZE; core++)
        users[core] = CPU_ISSET(core, &mask) != 0;
    team_reduce(neighbours, REDUCE_SUM, users, CPU_SETSIZE);

    int count = 0, used = 0, first = 0;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        used += users[core] > 0;
        if (!CPU_ISSET(core, &mask))
            continue;
        if (core == 0 || !CPU_ISSET(core - 1, &mask))
            text_append(node->core_list, sizeof node->core_list, "%s%d", count ? "," : "", core);
        else if (core + 1 == CPU_SETSIZE || !CPU_ISSET(core + 1, &mask))
            text_append(node->core_list, sizeof node->core_list, "-%d", core);
        first = count ? first : core;
        node->on_one_core = !count || (node->on_one_core && share_core(first, core));
        mine[count++] = users[core];
    }
    double quota = cgroup_limit("/sys/fs/cgroup", "0::", "cpu.max");
    double granted = fmin(fmin(quota, environment_number("SLURM_CPUS_ON_NODE")), (double)sysconf(_SC_NPROCESSORS_ONLN));
    node->threads = (int)fmax(1, fmin(node_thread_share(mine, count), quota / node->size));
    node->idle_cores = (int)fmax(0, granted - used);
}

Node node_survey(const Team *team)
{
    Team neighbours = team_on_node(team);
    Node node = {.rank = neighbours.rank, .size = neighbours.size, .gpus = count_gpus()};
    gethostname(node.host, sizeof node.host - 1);
    survey_cores(&node, &neighbours);
    double asked = environment_number("OMP_NUM_THREADS"); /* the first of a list */
    node.asked_threads = isfinite(asked) ? (int)fmin(asked, MAX_THREADS) : 0;
    node.free_bytes = (int64_t)(node_free_bytes() / node.size);
    team_release(&neighbours);
    return node;
}
