#include "aar_depthwise_2d.h"

#define PAIRS 4

/* One output column of a group of channels. The assembly relies on the order of these fields. */
typedef struct {
    int32_t taps_before; /* bytes of weights for taps that lie on the left padding */
    int32_t taps;        /* that lie on the input */
    int32_t taps_after;  /* bytes, likewise */
    int32_t other_pairs; /* bytes of a channel's staged columns that it does not read */
    int8_t *out;
    int32_t out_bytes; /* of a row */
    int8_t *out_end;
} column_run;

/* Two rows of four channels: a pair for each column. A step of 0 repeats a word of padding. */
AAR_NOT_INLINE void stage_pair(const int8_t *a, const int8_t *b, int32_t *staged, const int32_t *steps) {
    const int32_t a_step = steps[0], b_step = steps[1], less = steps[2], channel = steps[3];
    for (int32_t *const end = staged + channel; staged != end; a += a_step, b += b_step, staged += PAIRS) {
        const int32_t earlier = aar_load(a), later = aar_load(b);
        const int32_t low = aar_low_halves(earlier, later), high = aar_high_halves(earlier, later);
        staged[0] = aar_add_even_bytes(less, low), staged[channel] = aar_add_odd_bytes(less, low);
        staged[2 * channel] = aar_add_even_bytes(less, high), staged[3 * channel] = aar_add_odd_bytes(less, high);
    }
}

/* The first `pairs` from row `top` on. Rows outside [0, end) are zero. */
static void stage(const aar_depthwise_2d_params *conv, const int8_t *in, int32_t top, int32_t end, int32_t pairs,
                  int32_t *staged) {
    const int32_t row_bytes = conv->width * conv->channels, channel = conv->width * PAIRS;
    const int32_t zeros = (int32_t)((uint8_t)conv->zero_point * 0x01010101u);
    for (int32_t pair = 0; pair < pairs; pair++, top += 2) {
        const int has_a = top >= 0 && top < end, has_b = top + 1 >= 0 && top + 1 < end;
        const int8_t *const a = has_a ? in + top * row_bytes : (const int8_t *)&zeros;
        const int8_t *const b = has_b ? in + (top + 1) * row_bytes : (const int8_t *)&zeros;
        const int32_t steps[] = {has_a * conv->channels, has_b * conv->channels,
                                 aar_pair(-conv->zero_point, -conv->zero_point), channel};
        for (int32_t i = 0; i < conv->group; i += 4) {
            stage_pair(a + has_a * i, b + has_b * i, staged + i * channel + pair, steps);
        }
    }
}

AAR_INLINE uint32_t words(int32_t bytes) {
    return (uint32_t)bytes / 4;
}

/* The first row of a pair, or with `odd` the second. */
AAR_INLINE void one_row(const aar_depthwise_2d_params *conv, const int32_t *x, const int32_t *w, const column_run *run,
                        int8_t *out, int odd) {
    const column_run r = *run;
    const int32_t low = conv->low, high = conv->high;
    for (int8_t *const end = out + conv->group; out != end; out++, x += words(r.other_pairs), w += 3) {
        int32_t sum = *w;
        w += 1 + words(r.taps_before);
        const int32_t *const last = w + 2 * r.taps;
        do {
            sum =
                aar_dot_add(x[odd], w[odd], sum) + (odd ? (x[0] >> 16) * (int16_t)w[0] : (int16_t)x[1] * (w[1] >> 16));
            x += PAIRS;
        } while ((w += 2) != last);
        w += words(r.taps_after);
        *out = (int8_t)aar_max(low, aar_min(aar_high_add(sum, w[0], w[1] + (sum >> 31)) >> w[2], high));
    }
}

AAR_NOT_INLINE void some_rows(const aar_depthwise_2d_params *conv, const int32_t *staged, const int32_t *weights,
                              const column_run *run, int32_t rows) {
    for (int32_t row = 0; row < rows; row++) {
        if (row % 2) {
            one_row(conv, staged + row / 2, weights, run, run->out + row * run->out_bytes, 1);
        } else {
            one_row(conv, staged + row / 2, weights, run, run->out + row * run->out_bytes, 0);
        }
    }
}

#if AAR_DSP
// clang-format off
#define TWO_ROWS(y0, y1, a, b)                                                        \
    "smlad " y0 ", " a ", r12, " y0 "\n smlabt " y0 ", " b ", lr, " y0 "\n"           \
    "smlad " y1 ", " b ", lr, " y1 "\n smlatb " y1 ", " a ", r12, " y1 "\n"
#define RESCALE(y) "smmlar " y ", " y ", r8, r9\n asr " y ", r12\n ssat " y ", #8, " y "\n"

/* A whole block with a ReLU. The run is copied to the stack, with the place to enter the five taps instead of `taps`. */
AAR_NAKED static void six_rows(AAR_UNUSED const int32_t *staged, AAR_UNUSED const int32_t *weights,
                               AAR_UNUSED const column_run *run) {
    __asm__("push {r4-r11, lr}\n ldm r2, {r3-r9}\n"
            "adr.w r10, 3f\n movs r2, #56\n mls r4, r4, r2, r10\n adds r4, #1\n push {r3-r9}\n"
            "1: ldr r8, [sp]\n ldr r9, [sp, #4]\n ldr r2, [r1], #4\n add r1, r8\n"
            "mov r3, r2\n mov r4, r2\n mov r5, r2\n mov r6, r2\n mov r7, r2\n bx r9\n"
            ".rept 5\n ldm r0!, {r8-r11}\n ldm r1!, {r12, lr}\n" /* 56 bytes a tap */
            TWO_ROWS("r2", "r3", "r8", "r9") TWO_ROWS("r4", "r5", "r9", "r10") TWO_ROWS("r6", "r7", "r10", "r11")
            ".endr\n"
            "3: ldr r8, [sp, #8]\n ldr r9, [sp, #12]\n ldr r10, [sp, #16]\n ldr r11, [sp, #20]\n"
            "add r1, r8\n add r0, r9\n ldm r1!, {r8, r9, r12}\n add lr, r10, r11, lsl #2\n"
            RESCALE("r2") RESCALE("r3") RESCALE("r4") RESCALE("r5") RESCALE("r6") RESCALE("r7")
            "strb r3, [r10, r11]\n strb r4, [r10, r11, lsl #1]\n sub r8, lr, r11\n strb r6, [lr]\n strb r5, [r8]\n"
            "strb r7, [lr, r11]\n strb r2, [r10], #1\n ldr r9, [sp, #24]\n str r10, [sp, #16]\n"
            "cmp r10, r9\n bne 1b\n add sp, #28\n pop {r4-r11, pc}\n");
}
// clang-format on
#endif

static void column(const aar_depthwise_2d_params *conv, const int32_t *staged, const int32_t *weights, int8_t *out,
                   int32_t index, int32_t rows) {
    const int32_t left = index * conv->stride - conv->left_padding, before = aar_max(-left, 0);
    const int32_t taps = aar_min(conv->taps, conv->width - left) - before;
    const column_run run = {8 * before,
                            taps,
                            8 * (conv->taps - before - taps),
                            4 * PAIRS * (conv->width - taps),
                            out,
                            conv->output_width * conv->channels,
                            out + conv->group};
    staged += (left + before) * PAIRS;
#if AAR_DSP
    if (rows == AAR_BLOCK && conv->is_relu) {
        six_rows(staged, weights, &run);
        return;
    }
#endif
    some_rows(conv, staged, weights, &run, rows);
}

void aar_depthwise_2d(const aar_depthwise_2d_params *conv, const int8_t *in, int8_t *out, int32_t first, int32_t end,
                      void *scratch) {
    const int32_t in_row = aar_max(first - conv->padding, 0);
    const int32_t in_end = aar_min(end + 2 - conv->padding, conv->rows) - in_row;
    for (int32_t row = first; row < end; row += AAR_BLOCK) {
        const int32_t rows = aar_min(end - row, AAR_BLOCK);
        for (int32_t channel = 0; channel < conv->channels; channel += conv->group) {
            const int32_t *const weights = conv->weights + channel * (4 + 2 * conv->taps);
            stage(conv, in + channel, row - conv->padding - in_row, in_end, (rows + 3) / 2, scratch);
            for (int32_t index = 0; index < conv->output_width; index++) {
                const int32_t position = (row - first) * conv->output_width + index;
                column(conv, scratch, weights, out + position * conv->channels + channel, index, rows);
            }
        }
    }
}
