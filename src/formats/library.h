#ifndef FORMATS_LIBRARY_H
#define FORMATS_LIBRARY_H

/* Sets up the file libraries. Call it once, before MPI or any thread starts: it changes the environment. */
void io_start(void);

#endif
