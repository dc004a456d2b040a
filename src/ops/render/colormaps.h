#ifndef OPS_RENDER_COLORMAPS_H
#define OPS_RENDER_COLORMAPS_H

#include <stdint.h>

typedef enum Colormap { COLORMAP_GRAY, COLORMAP_VIRIDIS, COLORMAP_DIVERGING } Colormap;

/* From low to high, as 0xRRGGBB. */
void colormap_fill(Colormap colormap, uint32_t palette[256]);

#endif
