/* GRU and LSTM. Values are int16 with 11 bits after the point; a gate runs from 0, shut, to 512, open. */
#ifndef AAR_RECURRENT_H
#define AAR_RECURRENT_H

#include "aar_dense.h"

typedef struct aar_recurrent_params aar_recurrent_params;

/* Updates `state` from one row of the gates' inputs and the recurrent layer's output. */
typedef void aar_cell(const aar_recurrent_params *params, const int16_t *in, const int16_t *fed_back, int16_t *state);

struct aar_recurrent_params {
    aar_cell *cell;
    const aar_dense_params *recurrent;
    const uint16_t *logistic; /* 2^15 / (1 + e^-x), for x from -16 to 16 in steps of 1/8 */
    int32_t width, gates, states;
    int32_t dense_offset; /* scratch holds the recurrent layer's output, and from here on that layer's own scratch */
};

aar_cell aar_gru_cell;  /* the state is the hidden vector */
aar_cell aar_lstm_cell; /* the hidden vector, then the cell's content */

void aar_recurrent_row(const aar_recurrent_params *params, const int16_t *in, int16_t *state, void *scratch);

/* Rows `first` to `end` of a window. The state starts from zeros at row 0. */
void aar_recurrent(const aar_recurrent_params *params, const int16_t *in, int16_t *out, int32_t first, int32_t end,
                   void *scratch, void *state);

#endif
