#include "formats/fits/cards.h"

#include <fnmatch.h>

int fits_axis_of_keyword(const char *keyword)
{
    /* A last letter names another description of the same axes. `digits` says how many of them are axes. */
    static const struct {
        const char *pattern;
        int digits, axis;
    } KEYWORDS[] = {
        {"@(CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA|CNAME|CRDER|CSYER)[1-9]?([A-Z])", 1, 0},
        {"@(PC|CD)[1-9]_[1-9]?([A-Z])", 2, 0},
        {"@(PC|CD)?(0)0[1-9][_0]0[1-9]", 2, 0},
        {"@(PV|PS)[1-9]_+([0-9])?([A-Z])", 1, 0},
        {"@(A|B|AP|BP)_@(ORDER|DMAX|+([0-9])_+([0-9]))", 0, 2},
        {"@(LONPOLE|LATPOLE|RADESYS|EQUINOX|WCSNAME)?([A-Z])", 0, 0},
        {"@(RADECSYS|EPOCH|DATE-OBS|MJD-OBS|TIMESYS|MJDREF|DATEREF|OBSGEO-[XYZ])", 0, 0},
        {"@(RESTFRQ|RESTWAV|SPECSYS|SSYSOBS|VELOSYS|RESTFREQ|VELREF)?([A-Z])", 0, 0},
    };
    for (int i = 0; i < COUNT_OF(KEYWORDS); i++) {
        if (fnmatch(KEYWORDS[i].pattern, keyword, FNM_EXTMATCH) != 0)
            continue;
        int axis = KEYWORDS[i].axis;
        for (int found = 0; found < KEYWORDS[i].digits; found++) {
            keyword += strcspn(keyword, "123456789");
            axis = (int)greatest(axis, *keyword++ - '0');
        }
        return axis;
    }
    return NOT_OF_COORDINATES;
}
