#include "aar_conv_crossed.h"

#include "aar_lanes.h"

/* Three steps of four filters at a time. With the run's `option` the sums are added to those of an earlier group. */
#if AAR_DSP
// clang-format off
#define START AAR_START_LANES "mov r8, r2\n mov r9, r3\n"
/* Four single loads in a row take a cycle less than two LDMs. */
#define STEP                                                                                 \
    "ldr r10, [r0], #4\n ldr r11, [r0], #4\n ldr r12, [r1], #4\n ldr lr, [r1], #4\n"         \
    "smlal r2, r3, r10, r12\n smlal r4, r5, r11, r12\n smlal r6, r7, r10, lr\n smlal r8, r9, r11, lr\n"
#define LANES(low, high, a, b, c) \
    "ubfx " a ", " low ", #0, #21\n lsr " b ", " low ", #21\n bfi " b ", " high ", #11, #10\n asr " c ", " high ", #10\n"
#define SET(sum, offset) "str " sum ", [r8, #" offset "]\n"
#define ADD(sum, offset) "ldr r0, [r8, #" offset "]\n add " sum ", r0\n" SET(sum, offset)
/* The lanes of a pair of filters are in (pf, pg, qg) and (qf, rf, rg). */
#define SIX(put, at, pf, pg, qg, qf, rf, rg)                                                 \
    "sub " pg ", " qf "\n sub " rf ", " qg "\n"                                              \
    put(pf, at " + 0") put(qf, at " + 4") put(rf, at " + 8") put(pg, at " + 24") put(qg, at " + 28") put(rg, at " + 32")
#define TWELVE(put)                                                                          \
    SIX(put, "48", "lr", "r6", "r7", "r10", "r11", "r12")                                    \
    LANES("r2", "r3", "lr", "r2", "r3") LANES("r4", "r5", "r6", "r4", "r5")                  \
    SIX(put, "0", "lr", "r2", "r3", "r6", "r4", "r5")

AAR_FOR_EACH_FILTER(multiply, AAR_ENTRY("2", "5", "r4"), START,
    AAR_LOOP("2", "5", STEP, AAR_STAGED_END) LANES("r8", "r9", "r10", "r11", "r12") LANES("r6", "r7", "lr", "r6", "r7"),
    "ldr r0, " AAR_OPTION "\n cmp r0, #0\n bne 4f\n" TWELVE(SET)
    "adds r8, #96\n str r8, [sp, #12]\n cmp r8, r9\n bne 1b\n b 5f\n"
    "4:\n" TWELVE(ADD) "adds r8, #96\n 5:\n")
// clang-format on
#else
static void multiply(const int32_t *staged, const int32_t *weights, int32_t *out, const aar_unrolled_run *run) {
    const uint32_t mask = (1u << AAR_LANE) - 1;
    for (; out != run->out_end; out += 4 * AAR_BLOCK, weights += 2 * run->steps) {
        for (int pair = 0; pair < 2; pair++) {
            uint64_t pq = AAR_EMPTY_LANES, qr = AAR_EMPTY_LANES;
            for (int32_t i = 0; i < 2 * run->steps; i += 2) {
                pq += (uint64_t)((int64_t)staged[i] * weights[i + pair]);
                qr += (uint64_t)((int64_t)staged[i + 1] * weights[i + pair]);
            }
            const int32_t qf = (int32_t)(qr & mask), qg = (int32_t)((int64_t)pq >> 2 * AAR_LANE);
            const int32_t sums[2][3] = {
                {(int32_t)(pq & mask), qf, (int32_t)(qr >> AAR_LANE & mask) - qg},
                {(int32_t)(pq >> AAR_LANE & mask) - qf, qg, (int32_t)((int64_t)qr >> 2 * AAR_LANE)}};
            for (int i = 0; i < 6; i++) {
                int32_t *const sum = out + (2 * pair + i / 3) * AAR_BLOCK + i % 3;
                *sum = (run->option ? *sum : 0) + sums[i / 3][i % 3];
            }
        }
    }
}
#endif

AAR_INLINE void stage_value(int32_t p, int32_t q, int32_t r, int32_t *staged) {
    volatile int32_t *const words = staged; /* two stores take a cycle less than the STRD that they would become */
    words[0] = p + q * (1 << AAR_LANE);
    words[1] = q + r * (1 << AAR_LANE);
}

AAR_NOT_INLINE void stage(const aar_conv_params *conv, const int8_t *rows, int32_t *staged) {
    const int32_t stride = conv->stride_bytes, length = conv->part_length, part_bytes = conv->part_bytes;
    const int32_t bytes = conv->parts * part_bytes;
    if (length == 1) {
        for (int32_t i = 0; i != bytes; i += part_bytes, staged += 2) {
            stage_value(rows[i], rows[i + stride], rows[i + 2 * stride], staged);
        }
        return;
    }
    for (int32_t part = 0; part != bytes; part += part_bytes) {
        const int8_t *p = rows + part, *q = p + stride, *r = q + stride, *const end = p + length;
        for (const int8_t *const fours = p + (length & ~3); p != fours; p += 4, q += 4, r += 4, staged += 8) {
            AAR_UNROLL(4)
            for (int i = 0; i < 4; i++) {
                stage_value(p[i], q[i], r[i], staged + 2 * i);
            }
        }
        for (; p != end; staged += 2) {
            stage_value(*p++, *q++, *r++, staged);
        }
    }
}

void aar_conv_crossed(const aar_conv_params *conv, const void *rows, void *out, void *scratch, int32_t *state) {
    (void)state;
    const int32_t filters = (conv->rescale.filters + 3) & ~3, values = conv->parts * conv->part_length;
    int32_t *const sums = aar_conv_sums(conv, scratch), *const staged = scratch;
    for (int32_t step = 0; step < AAR_BLOCK; step += 3) {
        stage(conv, (const int8_t *)rows + step * conv->stride_bytes, staged);
        for (int32_t done = 0; done < values; done += conv->group) {
            const int32_t count = aar_min(conv->group, values - done);
            const aar_unrolled_run run = {count, staged + 2 * (done + count), sums + step + filters * AAR_BLOCK, done,
                                          NULL};
            multiply(staged + 2 * done, (const int32_t *)conv->weights + done * filters / 2, sums + step, &run);
        }
    }
    conv->finish(&conv->rescale, sums, out);
}
