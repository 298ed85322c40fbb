/* The int8 LSTM of a .tflite file, with TFLite Micro's bytes. The gates are input, forget, new and output. */
#ifndef AAR_FUSED_LSTM_H
#define AAR_FUSED_LSTM_H

#include "aar_dense.h"

typedef struct {
    const aar_dense_params *recurrent;
    const aar_filter *products; /* the scales of what the cell keeps, admits and shows */
    const uint16_t *logistic;   /* 2^16 / (1 + e^-x), for x from 0 in steps of 1/24 */
    int32_t width, zero_point;
    int32_t cell_bits, cell_low, cell_high;
    int32_t dense_offset; /* scratch holds the recurrent layer's output, and from here on that layer's own scratch */
} aar_fused_lstm_params;

/* Rows [first, end), in order from row 0. `state` holds the int16 cell, then the int8 hidden vector. */
void aar_fused_lstm(const aar_fused_lstm_params *lstm, const int16_t *in, int8_t *out, int32_t first, int32_t end,
                    void *scratch, void *state);

#endif
