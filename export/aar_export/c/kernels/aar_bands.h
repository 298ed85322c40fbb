/* The strength and shape of a window's movement in each octave, in integers. aar/graph/ops/bands.py defines them. */
#ifndef AAR_BANDS_H
#define AAR_BANDS_H

#include "aar_rows.h"

typedef struct {
    const int8_t *axes; /* each sensor's x, y and z as channels of the window; one that is negative reads zero */
    const int16_t *lags;
    int32_t sensors, channels, pool, rows, octaves, lag_count, posture;
} aar_bands_params;

/* Scratch: 8 * rows + 11 * AAR_ROWS_MARGIN int16 values. */
void aar_bands(const aar_bands_params *params, const int16_t *window, int8_t *out, void *scratch);

#endif
