/* What the reader and the writer of JPEG share. */
#ifndef FORMATS_JPEG_LIBRARY_H
#define FORMATS_JPEG_LIBRARY_H

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#define EXIF_MARKER (JPEG_APP0 + 1)
#define EXIF_LEAD "Exif\0"
enum { EXIF_ORIENTATION = 0x112 };

/* The library reports a failure by jumping back here. */
typedef struct JpegErrors {
    struct jpeg_error_mgr manager;
    jmp_buf back;
} JpegErrors;

static inline void jpeg_jump_back(j_common_ptr jpeg)
{
    longjmp(((JpegErrors *)jpeg->err)->back, 1);
}

static inline struct jpeg_error_mgr *jpeg_catch_errors(JpegErrors *errors)
{
    jpeg_std_error(&errors->manager)->error_exit = jpeg_jump_back;
    return &errors->manager;
}

#endif
