/* Slices, reverses, pads or transposes a tensor of any type, by copying runs of bytes. */
#ifndef AAR_GATHER_H
#define AAR_GATHER_H

#include <stdint.h>

/* Run i of row r starts at byte r * stride + offsets[i] of the input. A run outside the input is filled. */
typedef struct {
    const int32_t *offsets;
    int32_t runs, run_bytes;
    int32_t stride, input_bytes;
    int32_t start; /* of the first input row that row 0 reads; 0 if the rows are not made a tile at a time */
    int32_t fill;
} aar_gather_params;

/* Writes rows [first, end). `in` points at the first input row that they read. */
void aar_gather(const aar_gather_params *gather, const void *in, void *out, int32_t first, int32_t end);

#endif
