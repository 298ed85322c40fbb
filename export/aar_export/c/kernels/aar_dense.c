#include "aar_dense.h"

#include "aar_copy.h"
#include "aar_unrolled.h"

/* Six filters at a time. Whatever lies past the last input meets a weight of zero. */
#if AAR_DSP
// clang-format off
#define QUAD(sum, w) \
    "sxtb16 lr, " w "\n sxtb16 " w ", " w ", ror #8\n smlad " sum ", r8, lr, " sum "\n smlad " sum ", r9, " w ", " sum "\n"
#define THREE(a, b, c) "ldm r1!, {r10-r12}\n" QUAD(a, "r10") QUAD(b, "r11") QUAD(c, "r12")

AAR_UNROLLED(multiply, AAR_ZERO_SUMS, "ldm r0!, {r8, r9}\n" THREE("r2", "r3", "r4") THREE("r5", "r6", "r7"),
    AAR_STORE_SUMS)
// clang-format on
#else
static void multiply(const aar_word *staged, const aar_word *weights, int32_t *out, const aar_unrolled_run *run) {
    for (; out != run->out_end; out += 6) {
        memset(out, 0, 6 * sizeof *out);
        for (const aar_word *x = staged; x != run->staged_end; x += 2) {
            for (int i = 0; i < 6; i++, weights++) {
                out[i] =
                    aar_dot_add(x[1], aar_odd_bytes(*weights), aar_dot_add(x[0], aar_even_bytes(*weights), out[i]));
            }
        }
    }
}
#endif

static void widen(const int8_t *in, int32_t count, aar_word *staged) {
    for (const int8_t *const end = in + (count & ~3); in != end; in += 4) {
        *staged++ = aar_even_bytes(aar_load(in));
        *staged++ = aar_odd_bytes(aar_load(in));
    }
    if (count &= 3) {
        staged[0] = aar_pair(in[0], count > 2 ? in[2] : 0), staged[1] = aar_pair(count > 1 ? in[1] : 0, 0);
    }
}

void aar_dense(const aar_dense_params *dense, const void *in, void *out, int32_t rows, void *scratch) {
    const aar_rescale *rescale = &dense->rescale;
    const int32_t quads = (dense->inputs + 3) / 4, row_bytes = dense->inputs * dense->input_bytes;
    int32_t *const sums = (int32_t *)scratch + 2 * quads;
    const aar_unrolled_run run = {quads, sums, sums + (rescale->filters + 5) / 6 * 6, 0, NULL};
    for (int32_t row = 0; row < rows; row++) {
        if (dense->input_bytes == 1) {
            widen((const int8_t *)in + row * row_bytes, row_bytes, scratch);
        } else {
            aar_copy(scratch, (const char *)in + row * row_bytes, row_bytes);
        }
        multiply(scratch, dense->weights, sums, &run);
        aar_rescale_row(rescale, sums, 1, (char *)out + row * rescale->filters * rescale->element_bytes);
    }
}

void aar_dense_f32(const aar_dense_f32_params *dense, const float *in, float *out, int32_t rows) {
    for (; rows; rows--, in += dense->inputs) {
        const float *weight = dense->weights;
        for (int32_t output = 0; output < dense->outputs; output++) {
            float sum = *weight++;
            AAR_UNROLL(4)
            for (const float *x = in; x != in + dense->inputs; x++) {
                sum += aar_times(*x, *weight++);
            }
            *out++ = sum < dense->low ? dense->low : sum > dense->high ? dense->high : sum;
        }
    }
}
