/* Measures one call of the model: the board's ticks, and the depth of the stack. */
#ifndef METER_H
#define METER_H

#include "aar_model.h"

typedef struct {
    int32_t label;
    uint32_t ticks;
    uint32_t stack_bytes; /* below the caller's own */
} meter_reading;

/* Ticks of three known calls. From them the host tells cycles from instructions, and takes off the meter's own. */
typedef struct {
    uint32_t empty;     /* 1 instruction */
    uint32_t moves;     /* 30,002 instructions, a third of them moves */
    uint32_t divisions; /* the same with divisions, which only silicon finds slower */
} meter_calibration;

meter_reading meter_run(const aar_input *window, aar_answer *answer);
meter_calibration meter_calibrate(void);

#ifdef AAR_PENDING
meter_reading meter_step(aar_state *state, const aar_input *window, aar_decision *decision);
meter_reading meter_flush(aar_state *state, aar_decision *decision);
#endif

/* The deepest that the stack has been in any of these, from its top. */
uint32_t meter_peak_stack(void);

#endif
