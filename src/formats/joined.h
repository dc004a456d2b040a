/* Several files end to end, as one source. Only those that are being read are open. */
#ifndef FORMATS_JOINED_H
#define FORMATS_JOINED_H

#include "formats/source.h"

/* As source_probe, for a source whose `options`, `label` and `arena` are set. There is at least one name. */
bool joined_probe(Source *source, const char *const *names, int count, Axis along, Error *error);

#endif
