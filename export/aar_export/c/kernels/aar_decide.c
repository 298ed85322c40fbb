#include "aar_decide.h"

#define HISTORY 15
#define SPAN 7

void aar_sequence_add(aar_sequence *sequence, int32_t odd) {
    sequence->held++;
    sequence->seen = (int16_t)aar_min(sequence->seen + 1, HISTORY);
    for (int32_t i = 0; i < 3; i++) {
        sequence->odd[i] = (int16_t)((sequence->odd[i] << 1 | (odd >> i & 1)) & INT16_MAX);
    }
}

int32_t aar_sequence_flag(const aar_sequence *sequence, int32_t lag) {
    if (sequence->odd[0] >> lag & 1) {
        return 1;
    }
    const int32_t newest = aar_max(lag - SPAN / 2, 0), voters = aar_min(sequence->seen - newest, SPAN);
    for (int32_t i = 1; i < 3; i++) {
        int32_t votes = 0;
        for (int32_t bits = sequence->odd[i] >> newest & ((1 << SPAN) - 1); bits; bits >>= 1) {
            votes += bits & 1;
        }
        if (2 * votes > voters) {
            return i + 1;
        }
    }
    return 0;
}

static float value_at(const void *values, aar_element_type element, int32_t index) {
    return element == AAR_ELEMENT_INT32 ? (float)((const int32_t *)values)[index]
                                        : aar_element_at(values, element, (uint32_t)index);
}

void aar_evidence(const aar_decide_params *params, const void *values, aar_element_type element, float gain,
                  int16_t *scores) {
    float best = params->multi_label ? 0 : value_at(values, element, 0);
    for (int32_t i = 1; !params->multi_label && i < params->classes; i++) {
        const float value = value_at(values, element, i);
        best = value > best || best != best ? value : best;
    }
    for (int32_t i = 0; i < params->classes; i++) {
        const float score = (value_at(values, element, i) - best) * gain;
        scores[i] = (int16_t)(score > AAR_FLOOR ? (score < -AAR_FLOOR ? score : -AAR_FLOOR) : AAR_FLOOR);
    }
}

void aar_amend(int16_t *scores, const int16_t *amendments, int32_t classes, int32_t delay) {
    for (int32_t i = (delay + 1) * classes - 1; i >= 0; i--) {
        const int32_t sum = amendments[i] + (i < classes ? 0 : scores[i - classes]);
        scores[i] = (int16_t)aar_max(aar_min(sum, INT16_MAX), -INT16_MAX);
    }
}

int32_t aar_choose(const aar_decide_params *params, const int16_t *scores) {
    int32_t label = 0, best = INT32_MIN;
    for (int32_t i = 0; i < params->classes; i++) {
        const int32_t score = scores[i] + (params->bias ? params->bias[i] : 0);
        if (params->multi_label) {
            label |= (int32_t)(score > 0) << i;
        } else if (score > best) {
            label = i, best = score;
        }
    }
    return label;
}

int32_t aar_confidence(const aar_decide_params *params, const int16_t *scores, int32_t label) {
    if (!params->confidence) {
        return 0;
    }
    int32_t margin = INT16_MAX;
    for (int32_t i = 0; i < params->classes; i++) {
        if (params->multi_label) {
            margin = aar_min(margin, label >> i & 1 ? scores[i] : -scores[i]);
        } else if (i != label) {
            margin = aar_min(margin, scores[label] - scores[i]);
        }
    }
    return params->confidence[aar_min(aar_max((margin >> 6) + 16, 0), 63)];
}
