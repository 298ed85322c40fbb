#include "aar_conv.h"

#include "aar_copy.h"

/* A copy of a block's rows, with padding where they lie outside the input. */
static const void *pad(const aar_conv_params *conv, const char *in, int32_t in_row, int32_t top, char *copy) {
    const int32_t from = aar_max(top, 0), to = aar_min(top + conv->block_reads, conv->input_rows);
    aar_fill(copy, (int32_t)((uint8_t)conv->pad_byte * 0x01010101u), (conv->block_reads * conv->row_bytes + 3) / 4);
    if (from < to) {
        aar_copy(copy + (from - top) * conv->row_bytes, in + (from - in_row) * conv->row_bytes,
                 (to - from) * conv->row_bytes);
    }
    return copy;
}

void aar_conv(const aar_conv_params *conv, const void *in, void *out, int32_t first, int32_t end, void *scratch,
              int32_t *state) {
    const int32_t in_row = aar_max(first * conv->stride - conv->padding, 0);
    const int32_t out_bytes = conv->rescale.filters * conv->rescale.element_bytes;
    if (first == end) {
        return;
    }
    if (!first && state) {
        aar_fill(state, 0, conv->rescale.filters);
    }
    for (int32_t row = first ? first : -conv->warm_up; row < end; row += conv->block_writes) {
        const int32_t top = row * conv->stride - conv->padding;
        const void *rows;
        if (top < 0 || top + conv->block_reads > conv->input_rows) {
            rows = pad(conv, in, in_row, top, (char *)scratch + conv->padded_offset);
        } else {
            rows = (const char *)in + (top - in_row) * conv->row_bytes;
        }
        const int32_t from = aar_max(row, 0), to = aar_min(row + conv->block_writes, end);
        char *const place = (char *)out + (from - first) * out_bytes;
        if (to - from == conv->block_writes) {
            conv->block(conv, rows, place, scratch, state);
        } else {
            conv->block(conv, rows, scratch, scratch, state);
            aar_copy(place, (char *)scratch + (from - row) * out_bytes, (to - from) * out_bytes);
        }
    }
}
