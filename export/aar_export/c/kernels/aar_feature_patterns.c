#include "aar_feature_patterns.h"

#include "aar_feature_math.h"
#include "aar_sort.h"

float aar_feature_median_abs_change(const aar_series *s) {
    int16_t *const changes = s->work; /* from INT16_MIN up, since a step may be as large as 65,535 */
    const int32_t count = s->steps - 1;
    for (int32_t t = 0; t < count; t++) {
        changes[t] = (int16_t)(INT16_MIN + abs(s->values[t + 1] - s->values[t]));
    }
    aar_sort(changes, count, INT16_MIN, INT16_MIN + s->highest - s->lowest, changes);
    return (float)(aar_twice_median(changes, count) - 2 * INT16_MIN) / 2;
}

static uint16_t *empty_table(const aar_series *s, int32_t entries) {
    return memset(s->work, 0, (size_t)entries * sizeof(uint16_t));
}

static float entropy_of(const uint16_t *counts, int32_t kinds, int32_t total) {
    const float each = aar_over(1, total);
    float entropy = 0;
    for (int32_t kind = 0; kind < kinds; kind++) {
        if (counts[kind]) {
            entropy += aar_surprise((float)counts[kind] * each);
        }
    }
    return entropy;
}

float aar_feature_binned_entropy(const aar_series *s) {
    const int32_t bins = s->arguments[0], width = aar_max(s->highest - s->lowest, 1);
    uint16_t *const counts = empty_table(s, bins + 1);
    for (int32_t t = 0; t < s->steps; t++) {
        counts[(s->values[t] - s->lowest) * bins / width]++;
    }
    counts[bins - 1] += counts[bins]; /* the last bin includes the highest sample */
    return entropy_of(counts, bins, s->steps);
}

/* An order's number is its Lehmer code: each member's digit counts the later members that are lower. */
AAR_INLINE float order_entropy(const aar_series *s, int32_t length, int32_t orders) {
    uint16_t *const counts = empty_table(s, orders);
    const int32_t runs = s->steps - length + 1;
    for (const int16_t *x = s->values, *end = x + runs; x < end; x++) {
        uint32_t code = 0;
        AAR_UNROLL(4)
        for (int32_t place = 0; place < length - 1; place++) {
            code *= (uint32_t)(length - place);
            AAR_UNROLL(4)
            for (int32_t later = place + 1; later < length; later++) {
                code += (uint32_t)(x[later] - x[place]) >> 31;
            }
        }
        counts[code]++;
    }
    return entropy_of(counts, orders, runs);
}

float aar_feature_permutation_entropy(const aar_series *s) {
    switch (s->arguments[0]) { /* a constant length lets the compiler unroll the comparisons */
    case 3:
        return order_entropy(s, 3, 6);
    case 4:
        return order_entropy(s, 4, 24);
    default:
        return order_entropy(s, 5, 120);
    }
}

float aar_feature_lempel_ziv(const aar_series *s) {
    uint16_t *const longer = empty_table(s, 2); /* a trie: each phrase's number, extended by a bit */
    const int32_t twice_middle = s->lowest + s->highest;
    int32_t phrase = 0, phrases = 0;
    for (int32_t t = 0; t < s->steps; t++) {
        uint16_t *const known = &longer[2 * phrase + (2 * s->values[t] > twice_middle)];
        phrase = *known;
        if (!phrase) {
            *known = (uint16_t)++phrases;
            longer[2 * phrases] = longer[2 * phrases + 1] = 0;
        }
    }
    return aar_over((float)phrases, s->steps);
}
