#include "aar_pool_2d.h"

#include "aar_pool.h"

AAR_INLINE int32_t start_of(const aar_pool_axis *axis, int32_t index) {
    return aar_max(index * axis->stride - axis->padding, 0);
}

AAR_INLINE int32_t size_of(const aar_pool_axis *axis, int32_t index) {
    return aar_min(index * axis->stride - axis->padding + axis->size, axis->length) - start_of(axis, index);
}

/* Takes whole words of channels, and returns how many channels those were. */
AAR_INLINE int32_t largest_words(const int8_t *x, int32_t columns, int32_t channels, int8_t *y) {
    int32_t done = 0;
#if AAR_DSP
    for (; done + 4 <= channels; done += 4) {
        int32_t largest = aar_load(x + done), unused;
        for (int32_t i = done + channels; i < columns * channels; i += channels) {
            __asm__("ssub8 %1, %0, %2\n sel %0, %0, %2" : "+r"(largest), "=&r"(unused) : "r"(aar_load(x + i)) : "cc");
        }
        memcpy(y + done, &largest, sizeof largest);
    }
#endif
    (void)x, (void)columns, (void)channels, (void)y;
    return done;
}

#define MAX_POOL(name, type)                                                                                           \
    void name(const aar_pool_2d_params *pool, const void *in, void *out, int32_t first, int32_t end, void *scratch) {  \
        const int32_t channels = pool->channels, length = pool->across.length * channels;                              \
        (void)scratch;                                                                                                 \
        for (int32_t column = 0; column < pool->output_width; column++) {                                              \
            const int32_t columns = size_of(&pool->across, column);                                                    \
            for (int32_t row = 0; row < end - first; row++) {                                                          \
                const type *const x = (const type *)in + row * length + start_of(&pool->across, column) * channels;    \
                type *const y = (type *)out + (row * pool->output_width + column) * channels;                          \
                int32_t channel =                                                                                      \
                    sizeof *x == 1 ? largest_words((const int8_t *)x, columns, channels, (int8_t *)y) : 0;             \
                for (; channel < channels; channel++) {                                                                \
                    type largest = x[channel];                                                                         \
                    for (int32_t i = channel + channels; i < columns * channels; i += channels) {                      \
                        largest = x[i] > largest ? x[i] : largest;                                                     \
                    }                                                                                                  \
                    y[channel] = largest;                                                                              \
                }                                                                                                      \
            }                                                                                                          \
        }                                                                                                              \
    }

MAX_POOL(aar_max_pool_2d_s8, int8_t)
MAX_POOL(aar_max_pool_2d_s16, int16_t)
MAX_POOL(aar_max_pool_2d_f32, float)

/* Where a window is as wide as the input, its lines follow each other, and are summed as one. */
#define AVERAGE_POOL(name, type, sum_type, add, mean)                                                                  \
    void name(const aar_pool_2d_params *pool, const void *in, void *out, int32_t first, int32_t end, void *scratch) {  \
        const int32_t channels = pool->channels, length = pool->across.length * channels;                              \
        sum_type *const sums = scratch;                                                                                \
        type *y = out;                                                                                                 \
        for (int32_t row = first; row < end; row++) {                                                                  \
            const type *const top =                                                                                    \
                (const type *)in + (start_of(&pool->along, row) - start_of(&pool->along, first)) * length;             \
            for (int32_t column = 0; column < pool->output_width; column++) {                                          \
                const int32_t width = size_of(&pool->across, column), count = size_of(&pool->along, row) * width;      \
                const int32_t run = width == pool->across.length ? count : width;                                      \
                for (int32_t i = 0; i < channels; i++) {                                                               \
                    sums[i] = 0;                                                                                       \
                }                                                                                                      \
                for (int32_t line = 0; line * run < count; line++) {                                                   \
                    add(top + line * length + start_of(&pool->across, column) * channels, run, channels, sums);        \
                }                                                                                                      \
                for (int32_t i = 0; i < channels; i++) {                                                               \
                    *y++ = (type)(mean);                                                                               \
                }                                                                                                      \
            }                                                                                                          \
        }                                                                                                              \
    }
#define ADD_ROWS(x, rows, channels, sums)                                                                              \
    for (int32_t i = 0; i < (channels); i++) {                                                                         \
        for (int32_t j = i; j < (rows) * (channels); j += (channels)) {                                                \
            (sums)[i] += (x)[j];                                                                                       \
        }                                                                                                              \
    }
#define ROUNDED_MEAN (sums[i] + (sums[i] > 0 ? count / 2 : -(count / 2))) / count

AVERAGE_POOL(aar_average_pool_2d_s8, int8_t, aar_word, aar_add_rows_s8, ROUNDED_MEAN)
AVERAGE_POOL(aar_average_pool_2d_s16, int16_t, aar_word, ADD_ROWS, ROUNDED_MEAN)
AVERAGE_POOL(aar_average_pool_2d_f32, float, float, ADD_ROWS, sums[i] / (float)count)
