#include "cpu/kernels/common.h"

#define QUOTE(word) QUOTE_EXPANDED(word)
#define QUOTE_EXPANDED(word) #word

const CpuKernels KERNEL(kernels) = {
    .name = QUOTE(INSTRUCTION_SET),
    .generate = KERNEL(generate),
    .convert = KERNEL(convert),
    .transpose = KERNEL(transpose),
    .rearrange = KERNEL(rearrange),
    .resize = KERNEL(resize),
    .compare = KERNEL(compare),
    .product = KERNEL(product),
    .fold = KERNEL(fold),
    .scale = KERNEL(scale),
    .filter = KERNEL(filter),
    .weigh = KERNEL(weigh),
    .evaluate = KERNEL(evaluate),
    .histogram = KERNEL(histogram),
    .paint = KERNEL(paint),
    .reduce = KERNEL(reduce),
    .quantile = KERNEL(quantile),
};
