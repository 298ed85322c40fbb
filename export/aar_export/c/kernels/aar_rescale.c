#include "aar_rescale.h"

#include "aar_rescale_loops.h"

#if !AAR_DSP && !AAR_THUMB1
/* A negative value becomes the zero point however it rounds, so both roundings fit in one multiply. */
AAR_INLINE void relu(const aar_rescale *rescale, const int32_t *sums, int8_t *out, int pool) {
    const int32_t stride = rescale->filters, rows = AAR_BLOCK / pool;
    const aar_filter *filter = rescale->filter;
    int8_t *const end = out + stride;
    do {
        const aar_filter f = *filter++;
        const int64_t halves = f.rounding * (1ll << 32) + (1ll << 31);
        AAR_UNROLL_ANYWHERE(6)
        for (int row = 0; row < rows; row++) {
            int32_t sum = *sums++;
            for (int i = 1; i < pool; i++) {
                sum = aar_max(sum, *sums++);
            }
            const int32_t y =
                (int32_t)(((int64_t)aar_max(f.bias + 2 * sum, 0) * f.multiplier + halves) >> 32) >> f.shift;
            out[row * stride] = (int8_t)aar_min(y, 127);
        }
    } while (++out != end);
}

#define AAR_RELU(name, pool)                                                                                           \
    void name(const aar_rescale *rescale, const int32_t *sums, void *out) {                                            \
        relu(rescale, sums, out, pool);                                                                                \
    }
#endif
AAR_RELU(aar_rescale_relu, 1)
AAR_RELU(aar_rescale_relu_pool2, 2)
AAR_RELU(aar_rescale_relu_pool3, 3)

/* A tie rounds away from zero, so a negative value takes 1 less before the shift. The sum's sign is the value's, but
 * for a value of 0, which the shift treats alike either way. */
AAR_INLINE void clamped(const aar_rescale *rescale, const int32_t *sums, char *out, int32_t element_bytes) {
    const int32_t stride = rescale->filters, low = rescale->low;
    const uint32_t range = (uint32_t)(rescale->high - low);
    const aar_filter *filter = rescale->filter;
    char *const end = out + stride * element_bytes;
    do {
        const aar_filter f = *filter++;
        char *place = out;
        AAR_UNROLL(6)
        for (int row = 0; row < AAR_BLOCK; row++) {
            int32_t sum = f.bias + 2 * *sums++;
            int32_t y = aar_high_add(sum, f.multiplier, f.rounding + (sum >> 31)) >> f.shift;
            if (AAR_RARELY((uint32_t)(y - low) > range)) {
                y = y < low ? low : low + (int32_t)range;
            }
            AAR_OPAQUE(y);
            AAR_OPAQUE(place);
            aar_store_integer(place, 0, y, element_bytes);
            place += stride * element_bytes;
        }
    } while ((out += element_bytes) != end);
}

#define CLAMPED(name, bytes)                                                                                           \
    void name(const aar_rescale *rescale, const int32_t *sums, void *out) {                                            \
        clamped(rescale, sums, out, bytes);                                                                            \
    }
CLAMPED(aar_rescale_clamped_s8, 1)
CLAMPED(aar_rescale_clamped_s16, 2)

#if !AAR_DSP
#define AAR_SATURATED CLAMPED
#endif
AAR_SATURATED(aar_rescale_s8, 1)
AAR_SATURATED(aar_rescale_s16, 2)

AAR_INLINE void row(const aar_rescale *rescale, const int32_t *sums, char *out, int32_t element_bytes) {
    const int32_t low = rescale->low;
    const uint32_t range = (uint32_t)(rescale->high - low);
    const aar_filter *filter = rescale->filter;
    char *const end = out + rescale->filters * element_bytes;
    do {
        const aar_filter f = *filter++;
        const int32_t sum = f.bias + 2 * *sums++;
        int32_t y = f.shift > 0 ? aar_high_add(sum, f.multiplier, f.rounding + (sum >> 31)) >> f.shift
                                : aar_high_add(sum * (1 << -f.shift), f.multiplier, f.rounding);
        if (AAR_RARELY((uint32_t)(y - low) > range)) {
            y = y < low ? low : low + (int32_t)range;
        }
        AAR_OPAQUE(y);
        aar_store_integer(out, 0, y, element_bytes);
    } while ((out += element_bytes) != end);
}

void aar_rescale_row_s8(const aar_rescale *rescale, const int32_t *sums, void *out) {
    row(rescale, sums, out, 1);
}

void aar_rescale_row_s16(const aar_rescale *rescale, const int32_t *sums, void *out) {
    row(rescale, sums, out, 2);
}

AAR_NOT_INLINE void any(const aar_rescale *rescale, const int32_t *sums, void *out, int32_t steps) {
    const aar_rescale r = *rescale;
    for (int32_t f = 0; f < r.filters; f++) {
        for (int32_t step = 0; step < steps; step++) {
            aar_store_integer(out, step * r.filters + f, aar_rescaled(&r, &r.filter[f], *sums++), r.element_bytes);
        }
    }
}

void aar_rescale_any(const aar_rescale *rescale, const int32_t *sums, void *out) {
    any(rescale, sums, out, AAR_BLOCK);
}

void aar_rescale_row_any(const aar_rescale *rescale, const int32_t *sums, void *out) {
    any(rescale, sums, out, 1);
}
