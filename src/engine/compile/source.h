/* A pipeline as CUDA C++. Nothing of a job's text goes into it, only numbers and generated names. */
#ifndef ENGINE_COMPILE_SOURCE_H
#define ENGINE_COMPILE_SOURCE_H

#include "engine/compile/pipeline.h"

/* The caller frees it. NULL if memory ran out. */
char *source_generate(const Pipeline *pipeline);

#endif
