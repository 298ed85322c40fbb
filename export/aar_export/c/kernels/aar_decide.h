/* From a window's scores to its label, confidence and flag. Scores are log odds, 256 to a nat. */
#ifndef AAR_DECIDE_H
#define AAR_DECIDE_H

#include <stdbool.h>

#include "aar_element.h"
#include "aar_math.h"

#define AAR_FLOOR (-8192)
#define AAR_ELEMENT_INT32 ((aar_element_type)3) /* which scores can be, and no vector */

/* How an aar_state starts. */
typedef struct {
    int32_t held;   /* windows that have come and are not yet judged */
    int16_t seen;   /* since the reset, up to 15 */
    int16_t odd[3]; /* for each flag: bit k says that the window k back was odd */
} aar_sequence;

typedef struct {
    const int16_t *bias;       /* for each class, or NULL */
    const uint8_t *confidence; /* 64 entries, for margins from -4 nats up in quarters; or NULL */
    int32_t classes;
    bool multi_label;
} aar_decide_params;

/* Counts a new window. `odd` is what aar_guard gave for it. */
void aar_sequence_add(aar_sequence *sequence, int32_t odd);

/* The flag of the window `lag` back: frozen if it is, or else the first way in which most windows around it are odd. */
int32_t aar_sequence_flag(const aar_sequence *sequence, int32_t lag);

/* A head's scores, or the vector that stands for them, times `gain`: against the best, or with multi_label as they are.
 */
void aar_evidence(const aar_decide_params *params, const void *values, aar_element_type element, float gain,
                  int16_t *scores);

/* Moves `scores`, [delay + 1][classes], one window back, and adds the newest window's `amendments` to them. */
void aar_amend(int16_t *scores, const int16_t *amendments, int32_t classes, int32_t delay);

int32_t aar_choose(const aar_decide_params *params, const int16_t *scores);

/* Of 255. */
int32_t aar_confidence(const aar_decide_params *params, const int16_t *scores, int32_t label);

#endif
