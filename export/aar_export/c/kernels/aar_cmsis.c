#include "aar_cmsis.h"

#include "arm_nnfunctions.h"

/* Every call takes the same few structures. */
#define DESCRIBE(layer)                                                                                                \
    const cmsis_nn_context context = {.buf = scratch, .size = layer->scratch_bytes};                                   \
    cmsis_nn_dims input = {.n = 1, .h = layer->height.input, .w = layer->width.input, .c = layer->channels};           \
    const cmsis_nn_dims output = {.n = 1, .h = layer->height.output, .w = layer->width.output, .c = layer->filters}
#define WINDOW(layer)                                                                                                  \
    .stride = {.w = layer->width.stride, .h = layer->height.stride},                                                   \
    .padding = {.w = layer->width.padding, .h = layer->height.padding},                                                \
    .activation = {.min = layer->low, .max = layer->high}
#define FILTER(layer)                                                                                                  \
    WINDOW(layer), .dilation = {.w = layer->width.dilation, .h = layer->height.dilation},                              \
                   .input_offset = -layer->input_zero_point, .output_offset = layer->zero_point

static cmsis_nn_per_channel_quant_params rescale(const aar_cmsis_params *layer) {
    /* CMSIS-NN only reads them. */
    return (cmsis_nn_per_channel_quant_params){(int32_t *)layer->multiplier, (int32_t *)layer->shift};
}

int aar_cmsis_conv(const aar_cmsis_params *layer, const int8_t *in, int8_t *out, void *scratch) {
    DESCRIBE(layer);
    const cmsis_nn_conv_params conv = {FILTER(layer)};
    const cmsis_nn_per_channel_quant_params scales = rescale(layer);
    const cmsis_nn_dims filter = {
        .n = layer->filters, .h = layer->height.taps, .w = layer->width.taps, .c = layer->channels};
    const cmsis_nn_dims bias = {.n = 1, .h = 1, .w = 1, .c = layer->filters};
    /* A second row, which no output reads, selects arm_convolve_s8. Its own arguments differ between releases. */
    input.h += layer->general && layer->height.taps == 1 && (layer->width.taps > 1 || layer->width.padding);
    return arm_convolve_wrapper_s8_get_buffer_size(&conv, &input, &filter, &output) > context.size ||
           arm_convolve_wrapper_s8(&context, &conv, &scales, &input, in, &filter, layer->weights, &bias, layer->bias,
                                   &output, out) != ARM_CMSIS_NN_SUCCESS;
}

int aar_cmsis_depthwise(const aar_cmsis_params *layer, const int8_t *in, int8_t *out, void *scratch) {
    DESCRIBE(layer);
    const cmsis_nn_dw_conv_params conv = {FILTER(layer), .ch_mult = layer->filters / layer->channels};
    const cmsis_nn_per_channel_quant_params scales = rescale(layer);
    const cmsis_nn_dims filter = {.n = 1, .h = layer->height.taps, .w = layer->width.taps, .c = layer->filters};
    const cmsis_nn_dims bias = {.n = 1, .h = 1, .w = 1, .c = layer->filters};
    /* The plain kernel needs no scratch memory, and Helium's needs more than an export for another core has. */
    const int fits = arm_depthwise_conv_wrapper_s8_get_buffer_size(&conv, &input, &filter, &output) <= context.size;
    return (fits ? arm_depthwise_conv_wrapper_s8 : arm_depthwise_conv_s8)(&context, &conv, &scales, &input, in, &filter,
                                                                          layer->weights, &bias, layer->bias, &output,
                                                                          out) != ARM_CMSIS_NN_SUCCESS;
}

int aar_cmsis_dense(const aar_cmsis_params *layer, const int8_t *in, int8_t *out, void *scratch) {
    /*
     * With Helium, later releases read a sum for each filter from the buffer: the weights' sum, which they multiply by
     * the input's offset, or that product plus the bias. The bias here includes the offset, so it serves as either.
     */
    const cmsis_nn_context context = {.buf = (void *)layer->bias, .size = 4 * layer->filters};
    const cmsis_nn_fc_params dense = {.output_offset = layer->zero_point,
                                      .activation = {.min = layer->low, .max = layer->high}};
    const cmsis_nn_per_tensor_quant_params scale = {layer->multiplier[0], layer->shift[0]};
    const cmsis_nn_dims input = {.n = layer->width.output, .h = 1, .w = 1, .c = layer->channels};
    const cmsis_nn_dims filter = {.n = layer->channels, .h = 1, .w = 1, .c = layer->filters};
    const cmsis_nn_dims output = {.n = layer->width.output, .h = 1, .w = 1, .c = layer->filters};
    (void)scratch;
    return arm_fully_connected_s8(&context, &dense, &scale, &input, in, &filter, layer->weights, &output, layer->bias,
                                  &output, out) != ARM_CMSIS_NN_SUCCESS;
}

int aar_cmsis_max_pool(const aar_cmsis_params *layer, const int8_t *in, int8_t *out, void *scratch) {
    DESCRIBE(layer);
    const cmsis_nn_pool_params pool = {WINDOW(layer)};
    const cmsis_nn_dims filter = {.n = 1, .h = layer->height.taps, .w = layer->width.taps, .c = 1};
    return arm_max_pool_s8(&context, &pool, &input, in, &filter, &output, out) != ARM_CMSIS_NN_SUCCESS;
}

int aar_cmsis_average_pool(const aar_cmsis_params *layer, const int8_t *in, int8_t *out, void *scratch) {
    DESCRIBE(layer);
    const cmsis_nn_pool_params pool = {WINDOW(layer)};
    const cmsis_nn_dims filter = {.n = 1, .h = layer->height.taps, .w = layer->width.taps, .c = 1};
    return arm_avgpool_s8_get_buffer_size(layer->width.output, layer->channels) > context.size ||
           arm_avgpool_s8(&context, &pool, &input, in, &filter, &output, out) != ARM_CMSIS_NN_SUCCESS;
}
