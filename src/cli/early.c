/* What must be done before the shared libraries start up, which is before main. */
#include "cli/early.h"

#include "cli/signals.h"

#include <string.h>

/*
 * Asked to bind threads, OpenMP's library pins the main thread to one core as it starts, and every later thread would
 * inherit that. It would also pin the ranks of a node to the same cores. Binding ranks is the launcher's job.
 */
static void turn_off_thread_binding(char **variables)
{
    static const char *const BINDERS[] = {"OMP_PROC_BIND=", "OMP_PLACES=", "GOMP_CPU_AFFINITY="};
    static char unbound[] = "OMP_PROC_BIND=false";
    for (; *variables; variables++)
        for (size_t i = 0; i < sizeof BINDERS / sizeof *BINDERS; i++)
            if (strncmp(*variables, BINDERS[i], strlen(BINDERS[i])) == 0)
                *variables = unbound;
}

void early_start(int argc, char **argv, char **variables)
{
    (void)argc, (void)argv;
    signals_hold();
    turn_off_thread_binding(variables);
}
