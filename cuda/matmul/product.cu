// Choosing a product's kernel, and the naive one.
#include "each.cuh"
#include "matmul/product.cuh"

namespace
{

__global__ void __launch_bounds__(1024) multiply_naive(Walk walk, const __grid_constant__ Product product)
{
    walk.each([&](int64_t batch, int64_t row, int64_t column) { product_point(&product, batch, row, column); });
}

// The room for a factor of `rows` x `columns` once it has been turned the right way round.
Rect turned_rect(const Product &product, int64_t rows, int64_t columns)
{
    return {0, 0, 0, product.batches, rows, columns};
}

// Returns the factor as an untransposed copy at `*scratch`, which it moves on. `k_across` says which side is k.
Matrix turn(Device *device, const Product &product, const Matrix &matrix, Rect rect, bool k_across, char **scratch)
{
    if (!matrix.transposed)
        return matrix;
    rect.frames = matrix.batch_stride ? rect.frames : 1;
    View to = view_padded(*scratch, product.type, 1, rect);
    View from = {matrix.data, product.type, 1, rect_transposed(rect), matrix.pitch, matrix.batch_stride, true};
    *scratch += view_padded_bytes(product.type, 1, rect);
    // The last of the batch may be shorter, and end where the matrix does.
    Rect whole = rect, last = rect;
    if (product.last_k != product.k) {
        last.frame = --whole.frames;
        last.frames = 1;
        (k_across ? last.columns : last.rows) = product.last_k;
    }
    for (Rect part : {whole, last}) {
        View part_to = view_part(&to, part), part_from = view_part(&from, rect_transposed(part));
        cuda_transpose(device, &part_to, &part_from);
        if (product.last_k == product.k)
            break;
    }
    return {to.data, to.pitch, matrix.batch_stride ? to.frame_stride : 0, false};
}

bool turns_a(const Product &product)
{
    return product.a.transposed && product.method == PRODUCT_TILED;
}

} // namespace

int64_t cuda_product_scratch(const Product *product)
{
    if (product->method == PRODUCT_SPLIT)
        return product_split_scratch(*product);
    if (product->method == PRODUCT_NAIVE || product->method == PRODUCT_BLAS)
        return 0;
    return (turns_a(*product) ? view_padded_bytes(product->type, 1, turned_rect(*product, product->m, product->k))
                              : 0) +
           (product->b.transposed ? view_padded_bytes(product->type, 1, turned_rect(*product, product->k, product->n))
                                  : 0);
}

void cuda_product(Device *device, const Product *product)
{
    if (product->method == PRODUCT_NAIVE) {
        dim3 block(product->block.columns, product->block.rows);
        return launch_walk(device, multiply_naive, Walk(product->batches, product->m, product->n, block, 1), *product);
    }
    if (product->method == PRODUCT_SPLIT)
        return product_split(device, *product);
    if (product->method == PRODUCT_BLAS)
        return product_blas(device, *product);
    Product plain = *product;
    char *scratch = static_cast<char *>(product->scratch);
    if (turns_a(plain))
        plain.a = turn(device, plain, plain.a, turned_rect(plain, plain.m, plain.k), true, &scratch);
    plain.b = turn(device, plain, plain.b, turned_rect(plain, plain.k, plain.n), false, &scratch);
    (plain.method == PRODUCT_TILED ? product_tiled : product_tensor)(device, plain);
}
