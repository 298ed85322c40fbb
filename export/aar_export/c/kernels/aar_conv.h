/* Integer convolution over time, with its ReLU and max pooling, in blocks of a few steps. */
#ifndef AAR_CONV_H
#define AAR_CONV_H

#include "aar_rescale.h"

typedef struct aar_conv_params aar_conv_params;

/* Writes one block's output from the rows that it reads. `state` is kept from one block to the next. */
typedef void aar_conv_block(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state);

struct aar_conv_params {
    aar_conv_block *block;
    aar_rescale_block *finish;
    aar_rescale rescale;
    const void *weights; /* as `block` wants them */
    int32_t input_rows, row_bytes;
    int32_t padding;     /* input rows before the first, for output row 0 */
    int32_t stride;      /* input rows for each output row */
    int32_t block_reads; /* input rows that a block reads */
    int8_t block_writes; /* output rows that it gives */
    int8_t warm_up;      /* output rows before the first, with which the first block starts */
    int8_t pad_byte;

    /* Where in scratch the sums lie, and the padded rows of a block at an edge. */
    int32_t sums_offset, padded_offset;

    /* What `block` needs; each method's header says how it reads them. */
    int32_t stride_bytes, parts, part_bytes, part_length, group;
};

/* AAR_BLOCK sums for each filter. Before them lies what `block` stages, and later a partial block's output. */
AAR_INLINE int32_t *aar_conv_sums(const aar_conv_params *conv, void *scratch) {
    return (int32_t *)((char *)scratch + conv->sums_offset);
}

/*
 * Writes output rows [first, end). `in` points at the first input row that they read. Calls come in order from row 0,
 * and each but the last ends with a block.
 */
void aar_conv(const aar_conv_params *conv, const void *in, void *out, int32_t first, int32_t end, void *scratch,
              int32_t *state);

#endif
