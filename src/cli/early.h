#ifndef CLI_EARLY_H
#define CLI_EARLY_H

/* For the program's .preinit_array, which runs before any shared library starts. Little of the C library works yet. */
void early_start(int argc, char **argv, char **variables);

#endif
