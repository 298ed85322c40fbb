#include "aar_pool.h"

#define POOL(name, type, total_type, start, combine, finish)                                                           \
    void name(const aar_pool_params *pool, const void *in, void *out, int32_t first, int32_t end) {                    \
        const int32_t channels = pool->channels, in_row = aar_max(first * pool->stride - pool->padding, 0);            \
        type *y = out;                                                                                                 \
        for (int32_t row = first; row < end; row++) {                                                                  \
            const int32_t edge = row * pool->stride - pool->padding, from = aar_max(edge, 0);                          \
            const int32_t size = aar_min(edge + pool->size, pool->rows) - from;                                        \
            const type *top = (const type *)in + (from - in_row) * channels;                                           \
            for (const type *const stop = top + channels; top != stop; top++) {                                        \
                total_type total = start + *top;                                                                       \
                for (int32_t i = channels; i != size * channels; i += channels) {                                      \
                    total = combine(total, top[i]);                                                                    \
                }                                                                                                      \
                *y++ = (type)(finish);                                                                                 \
            }                                                                                                          \
        }                                                                                                              \
    }
#define LARGER(a, b) ((b) > (a) ? (b) : (a))
#define SUM(a, b) ((a) + (b))
#define ROUNDED_MEAN (total + (total > 0 ? size / 2 : -(size / 2))) / size

POOL(aar_max_pool_s8, int8_t, int32_t, , LARGER, total)
POOL(aar_max_pool_s16, int16_t, int32_t, , LARGER, total)
POOL(aar_max_pool_f32, float, float, , LARGER, total)
POOL(aar_average_pool_s8, int8_t, int32_t, , SUM, ROUNDED_MEAN)
POOL(aar_average_pool_s16, int16_t, int32_t, , SUM, ROUNDED_MEAN)
POOL(aar_average_pool_f32, float, float, 0.0f, SUM, total / (float)size)

#if AAR_HELIUM
static void add_four(const int8_t *x, int32_t rows, int32_t channels, aar_word *sums) {
    __asm__ volatile("vldrw.u32 q0, [%1]\n dls lr, %2\n 1: vldrb.s32 q1, [%0]\n add %0, %3\n vadd.i32 q0, q0, q1\n"
                     "le lr, 1b\n vstrw.32 q0, [%1]"
                     : "+&l"(x)
                     : "r"(sums), "r"(rows), "r"(channels)
                     : "q0", "q1", "lr", "cc", "memory");
}
#elif AAR_DSP
/* Four channels at once, in two pairs, which 256 rows cannot overflow. */
static void add_four(const int8_t *x, int32_t rows, int32_t channels, aar_word *sums) {
    int32_t even = 0, odd = 0;
    for (int32_t i = (rows - 1) * channels; i >= 0; i -= channels) {
        const int32_t word = aar_load(x + i);
        even = aar_add_even_bytes(even, word), odd = aar_add_odd_bytes(odd, word);
    }
    sums[0] += (int16_t)even, sums[1] += (int16_t)odd, sums[2] += even >> 16, sums[3] += odd >> 16;
}
#endif

AAR_INLINE void add_columns(const void *in, int32_t rows, int32_t channels, int32_t from, aar_word *sums, int bytes) {
    for (int32_t channel = from; channel < channels; channel++) {
        int32_t sum = sums[channel];
        for (int32_t i = channel; i < rows * channels; i += channels) {
            sum += aar_integer_at(in, i, bytes);
        }
        sums[channel] = sum;
    }
}

void aar_add_rows_s8(const int8_t *in, int32_t rows, int32_t channels, aar_word *sums) {
#if AAR_DSP
    for (int32_t done = 0; done < rows; done += 256) {
        for (int32_t channel = 0; channel + 4 <= channels; channel += 4) {
            add_four(in + done * channels + channel, aar_min(256, rows - done), channels, sums + channel);
        }
    }
#endif
    add_columns(in, rows, channels, AAR_DSP ? channels & ~3 : 0, sums, 1);
}

AAR_INLINE void integer_mean(const aar_mean_params *mean, const void *in, float *out, int32_t first, int32_t end,
                             int bytes) {
    aar_word *const sums = (aar_word *)out;
    for (int32_t i = 0; !first && i < mean->channels; i++) {
        sums[i] = -mean->rows * mean->zero_point;
    }
    if (bytes == 1) {
        aar_add_rows_s8(in, end - first, mean->channels, sums);
    } else {
        add_columns(in, end - first, mean->channels, 0, sums, 2);
    }
    for (int32_t i = 0; end == mean->rows && i < mean->channels; i++) {
        out[i] = (float)sums[i] * mean->factor[i];
    }
}

void aar_mean_s8(const aar_mean_params *mean, const void *in, float *out, int32_t first, int32_t end) {
    integer_mean(mean, in, out, first, end, 1);
}

void aar_mean_s16(const aar_mean_params *mean, const void *in, float *out, int32_t first, int32_t end) {
    integer_mean(mean, in, out, first, end, 2);
}

void aar_mean_f32(const aar_mean_params *mean, const void *in, float *out, int32_t first, int32_t end) {
    for (int32_t channel = 0; channel < mean->channels; channel++) {
        float sum = first ? out[channel] : 0.0f;
        for (int32_t row = 0; row < end - first; row++) {
            sum += ((const float *)in)[row * mean->channels + channel];
        }
        out[channel] = end == mean->rows ? sum * mean->factor[channel] : sum;
    }
}
