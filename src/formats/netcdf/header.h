/* The header of a classic netCDF file: CDF-1, CDF-2 with its long offsets, or CDF-5. */
#ifndef FORMATS_NETCDF_HEADER_H
#define FORMATS_NETCDF_HEADER_H

#include "formats/source.h"

typedef struct ClassicVariable {
    const char *name;
    int count;
    const int *dimensions; /* places among the header's */
    Attributes attributes;
    NumberType type;
    int64_t offset;
    bool has_records; /* its first dimension is the unlimited one */
} ClassicVariable;

typedef struct ClassicHeader {
    Dimension *dimensions;
    ClassicVariable *variables;
    int dimension_count, variable_count;
    int64_t record_bytes; /* from one record to the next */
} ClassicHeader;

/* All of it lies in the arena, which also gets the failure. */
bool classic_read_header(ClassicHeader *header, const Source *source, Arena *arena);

#endif
