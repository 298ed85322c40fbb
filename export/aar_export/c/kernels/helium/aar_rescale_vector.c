#include "aar_rescale_vector.h"

#if AAR_HELIUM
// clang-format off
/*
 * q0 to q3 hold an aar_filter_lanes, q4 and q5 the clamp, and q6 the values. The loop's predicate leaves out the
 * filters past the last. A tie rounds away from zero, so a negative value takes 1 less before it is shifted right.
 */
#define SIGNED "vqshl.s32 q6, q6, q2\n vqrdmulh.s32 q6, q6, q1\n vand q7, q6, q3\n vshr.s32 q7, q7, #31\n vqadd.s32 q6, q6, q7\n"
#define RELU "vqrdmulh.s32 q6, q6, q1\n"
#define RESCALE(name, steps, pool, scale, store, bytes)                                                         \
    void name(const aar_rescale *rescale, const int32_t *sums, void *out) {                                     \
        const void *filter = rescale->filter;                                                                   \
        void *place;                                                                                            \
        __asm__ volatile(                                                                                       \
            "vdup.32 q4, %[low]\n vdup.32 q5, %[high]\n dlstp.32 lr, %[filters]\n"                              \
            "1: .irp q, q0, q1, q2, q3\n vldrw.u32 \\q, [%[filter]], #16\n .endr\n"                             \
            "mov %[place], %[out]\n adds %[out], #4 * " #bytes "\n"                                             \
            ".rept " #steps " / " #pool "\n vldrw.u32 q6, [%[sums]], #16\n"                                     \
            ".rept " #pool " - 1\n vldrw.u32 q7, [%[sums]], #16\n vmax.s32 q6, q6, q7\n .endr\n"                \
            "vadd.i32 q6, q6, q0\n" scale "vrshl.s32 q6, q6, q3\n vqadd.s32 q6, q6, %[zero_point]\n"            \
            "vmax.s32 q6, q6, q4\n vmin.s32 q6, q6, q5\n" store " q6, [%[place]]\n add %[place], %[stride]\n"   \
            ".endr\n letp lr, 1b\n"                                                                             \
            : [filter] "+r"(filter), [sums] "+r"(sums), [out] "+r"(out), [place] "=&l"(place)                   \
            : [filters] "r"(rescale->filters), [stride] "r"(rescale->filters * bytes), [low] "r"(+rescale->low), \
              [high] "r"(+rescale->high), [zero_point] "r"(+rescale->zero_point)                                \
            : AAR_VECTOR_REGISTERS, "lr", "cc", "memory");                                                      \
    }
// clang-format on
#else
static void rescale_lanes(const aar_rescale *rescale, const int32_t *sums, void *out, int32_t steps, int32_t pool) {
    for (int32_t f = 0; f < rescale->filters; f++) {
        const aar_filter_lanes *const lanes = (const aar_filter_lanes *)rescale->filter + f / 4;
        const int32_t i = f & 3, *sum = sums + (f - i) * steps + i;
        const aar_filter filter = {lanes->bias[i], lanes->multiplier[i], 0, -lanes->before[i] - lanes->after[i]};
        for (int32_t row = 0; row < steps / pool; row++) {
            int32_t largest = INT32_MIN;
            for (int32_t step = 0; step < pool; step++, sum += 4) {
                largest = aar_max(largest, *sum);
            }
            aar_store_integer(out, row * rescale->filters + f, aar_rescaled(rescale, &filter, largest),
                              rescale->element_bytes);
        }
    }
}

#define RESCALE(name, steps, pool, scale, store, bytes)                                                                \
    void name(const aar_rescale *rescale, const int32_t *sums, void *out) {                                            \
        rescale_lanes(rescale, sums, out, steps, pool);                                                                \
    }
#endif

RESCALE(aar_rescale_vector_relu, 6, 1, RELU, "vstrb.32", 1)
RESCALE(aar_rescale_vector_relu_pool2, 6, 2, RELU, "vstrb.32", 1)
RESCALE(aar_rescale_vector_relu_pool3, 6, 3, RELU, "vstrb.32", 1)
RESCALE(aar_rescale_vector_s8, 6, 1, SIGNED, "vstrb.32", 1)
RESCALE(aar_rescale_vector_s16, 6, 1, SIGNED, "vstrh.32", 2)
RESCALE(aar_rescale_vector_row_s8, 1, 1, SIGNED, "vstrb.32", 1)
RESCALE(aar_rescale_vector_row_s16, 1, 1, SIGNED, "vstrh.32", 2)
