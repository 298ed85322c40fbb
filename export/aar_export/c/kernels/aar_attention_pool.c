#include "aar_attention_pool.h"

AAR_INLINE int32_t score_of(const int16_t *score, const int8_t *x, int32_t channels, int bytes) {
    int32_t sum = 0;
    AAR_UNROLL(4)
    for (int32_t i = 0; i < channels; i++) {
        sum += aar_integer_at(x, i, bytes) * score[i];
    }
    return sum;
}

/*
 * Two passes over int8 rows. `score_rows` writes the scores of the first rows, and returns how many it did.
 * `weigh_lanes` gives the weighted sums of LANES neighbouring channels.
 */
#if AAR_HELIUM
#define LANES 8
// clang-format off
AAR_INLINE int32_t score_rows(const aar_attention_pool_params *pool, const int8_t *x, int32_t rows, int32_t *scores) {
    for (int32_t i = 0, channels = pool->channels; i < rows; i++, x += channels) {
        const int16_t *score = pool->score;
        const int8_t *row = x;
        register int32_t sum __asm__("r12") = 0; /* it must be an even register */
        __asm__("dlstp.16 lr, %3\n 1: vldrb.s16 q0, [%1], #8\n vldrh.u16 q1, [%2], #16\n"
                "vmlava.s16 %0, q0, q1\n letp lr, 1b"
                : "+r"(sum), "+l"(row), "+r"(score) : "r"(channels) : "q0", "q1", "lr", "memory");
        scores[i] = sum;
    }
    return rows;
}

AAR_INLINE void weigh_lanes(const int8_t *x, int32_t rows, int32_t channels, const int16_t *weights, int32_t *sums) {
    int32_t w;
    __asm__ volatile("vmov.i32 q0, #0\n vmov.i32 q1, #0\n dls lr, %3\n 1: ldrsh %0, [%2], #2\n"
                     "vldrb.s32 q2, [%1]\n vmla.s32 q0, q2, %0\n vldrb.s32 q2, [%1, #4]\n vmla.s32 q1, q2, %0\n"
                     "add %1, %4\n le lr, 1b\n vstrw.32 q0, [%5]\n vstrw.32 q1, [%5, #16]"
                     : "=&r"(w), "+&l"(x), "+&r"(weights) : "r"(rows), "r"(channels), "r"(sums)
                     : "q0", "q1", "q2", "lr", "memory");
}
// clang-format on
#elif AAR_DSP
#define LANES 4
// clang-format off
/* r4 to r7 are the sums of four rows, which lie r2 apart from r1 on. r8 and r9 are the score's next four weights. */
#define QUAD(sum, address) \
    "ldr r10, " address "\n sxtb16 r11, r10\n smlad " sum ", r11, r8, " sum "\n sxtb16 r10, r10, ror #8\n smlad " sum ", r10, r9, " sum "\n"

AAR_NAKED static void score_four(AAR_UNUSED const int16_t *score, AAR_UNUSED const int8_t *x, AAR_UNUSED int32_t channels,
                                 AAR_UNUSED int32_t *scores) {
    __asm__("push {r4-r11, lr}\n add r12, r1, r2\n add lr, r2, r2, lsl #1\n .irp x, r4, r5, r6, r7\n movs \\x, #0\n .endr\n"
            "1: ldrd r10, r9, [r0], #8\n pkhbt r8, r10, r9, lsl #16\n pkhtb r9, r9, r10, asr #16\n"
            QUAD("r7", "[r1, lr]") QUAD("r6", "[r1, r2, lsl #1]") QUAD("r5", "[r1, r2]") QUAD("r4", "[r1], #4")
            "cmp r1, r12\n bne 1b\n stm r3, {r4-r7}\n pop {r4-r11, pc}\n");
}

/* Rows lie anywhere, so a core that loads only aligned words does none. */
AAR_INLINE int32_t score_rows(const aar_attention_pool_params *pool, const int8_t *x, int32_t rows, int32_t *scores) {
    const int32_t channels = pool->channels, done = channels & 3 || !AAR_UNALIGNED ? 0 : rows & ~3;
    for (int32_t row = 0; row < done; row += 4) {
        score_four(pool->score, x + row * channels, channels, scores + row);
    }
    return done;
}
// clang-format on

AAR_INLINE void weigh_lanes(const int8_t *x, int32_t rows, int32_t channels, const int16_t *weights, int32_t *sums) {
    const aar_word *pair = (const aar_word *)weights;
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
    for (const aar_word *const end = pair + rows / 2; pair != end; x += 2 * channels) {
        AAR_OPAQUE(x);
        const int32_t w = *pair++, a = aar_load(x), b = aar_load(x + channels);
        const int32_t low = aar_low_halves(a, b), high = aar_high_halves(a, b);
        sums[0] = aar_dot_add(aar_even_bytes(low), w, sums[0]), sums[1] = aar_dot_add(aar_odd_bytes(low), w, sums[1]);
        sums[2] = aar_dot_add(aar_even_bytes(high), w, sums[2]), sums[3] = aar_dot_add(aar_odd_bytes(high), w, sums[3]);
    }
    if (rows & 1) {
        const int32_t w = weights[rows - 1];
        sums[0] += x[0] * w, sums[1] += x[1] * w, sums[2] += x[2] * w, sums[3] += x[3] * w;
    }
}
#else
#define LANES (AAR_THUMB1 ? 4 : 16) /* as many as its registers hold */
#define score_rows(...) 0

AAR_INLINE void weigh_lanes(const int8_t *x, int32_t rows, int32_t channels, const int16_t *weights, int32_t *sums) {
    for (int i = 0; i < LANES; i++) {
        sums[i] = 0;
    }
    for (const int16_t *const end = weights + rows; weights != end; x += channels, weights++) {
        AAR_UNROLL(4)
        for (int i = 0; i < LANES; i++) {
            sums[i] += x[i] * *weights;
        }
    }
}
#endif

AAR_NOT_INLINE void add_lanes(const int8_t *x, int32_t rows, int32_t channels, const int16_t *weights, float fade,
                              float *out) {
    int32_t sums[LANES];
    weigh_lanes(x, rows, channels, weights, sums);
    AAR_UNROLL(8)
    for (int i = 0; i < LANES; i++) {
        out[i] = aar_times(out[i], fade) + (float)sums[i];
    }
}

AAR_INLINE void add_block(const aar_attention_pool_params *pool, const int8_t *in, int32_t rows, float *out,
                          aar_attention_pool_state *state, int bytes) {
    const int32_t channels = pool->channels;
    const float halvings = pool->halvings;
    int32_t scores[AAR_POOL_BLOCK + 1], best = state->best, mass = 0, channel = 0;
    _Alignas(4) int16_t weights[AAR_POOL_BLOCK];
    for (int32_t row = bytes == 1 ? score_rows(pool, in, rows, scores) : 0; row < rows; row++) {
        scores[row] = score_of(pool->score, in + row * channels * bytes, channels, bytes);
    }
    for (int32_t row = 0; row < rows; row++) {
        best = aar_max(best, scores[row]);
    }
    /* The last turn of the loop weighs the best score of the blocks before. */
    float fade;
    scores[rows] = state->best;
    for (int32_t row = 0; fade = aar_exp2(aar_times((float)(scores[row] - best), halvings)), row < rows; row++) {
        mass += weights[row] = (int16_t)aar_round(fade * 32767.0f);
    }
    state->best = best;
    state->mass = aar_times(state->mass, fade) + (float)mass;
    for (; bytes == 1 && channel + LANES <= channels; channel += LANES) {
        add_lanes(in + channel, rows, channels, weights, fade, out + channel);
    }
    for (; channel < channels; channel++) {
        int64_t sum = 0;
        for (int32_t row = 0; row < rows; row++) {
            sum += aar_integer_at(in, row * channels + channel, bytes) * weights[row];
        }
        out[channel] = aar_times(out[channel], fade) + (bytes == 1 ? (float)(int32_t)sum : (float)sum);
    }
}

AAR_INLINE void attend(const aar_attention_pool_params *pool, const int8_t *in, float *out, int32_t first, int32_t end,
                       aar_attention_pool_state *state, int bytes) {
    if (!first) {
        *state = (aar_attention_pool_state){.best = -(1 << 30)};
        for (int32_t i = 0; i < pool->channels; i++) {
            ((volatile float *)out)[i] = 0; /* volatile, or it links the C library's memset */
        }
    }
    for (int32_t row = first; row < end; row += AAR_POOL_BLOCK) {
        add_block(pool, in + (row - first) * pool->channels * bytes, aar_min(AAR_POOL_BLOCK, end - row), out, state,
                  bytes);
    }
    for (int32_t i = 0; end == pool->rows && i < pool->channels; i++) {
        out[i] = (out[i] / state->mass - (float)pool->zero_point) * pool->factor[i];
    }
}

void aar_attention_pool_s8(const aar_attention_pool_params *pool, const void *in, float *out, int32_t first,
                           int32_t end, aar_attention_pool_state *state) {
    attend(pool, in, out, first, end, state, 1);
}

void aar_attention_pool_s16(const aar_attention_pool_params *pool, const void *in, float *out, int32_t first,
                            int32_t end, aar_attention_pool_state *state) {
    attend(pool, in, out, first, end, state, 2);
}
