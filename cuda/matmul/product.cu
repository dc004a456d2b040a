// The table of product kernels, the choice among the forms of `tiled`, and the naive kernel.
#include "each.cuh"
#include "matmul/split.cuh"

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

bool is_thin(const Product &p)
{
    return least(p.m, p.n) <= THIN_SIDE;
}

// Tiles would be mostly padding, and there are enough sums to hide the time that each waits for memory.
bool is_small(const Product &p)
{
    return is_thin(p) && (p.k <= 8 || (greatest(p.m, p.n) <= 16 && p.batches * p.m * p.n >= 16384));
}

// Hopper's float64 tensor cores make the same chain, and keep up with memory where its other cores cannot.
bool suits_tensor_cores(const Device *device, const Product &p)
{
    return device->info.capabilities.warpgroups && p.type == TYPE_FLOAT64 && least(p.m, p.n) > 8 &&
           greatest(p.m, p.n) > 64 && p.k > 32;
}

int64_t chain_scratch(const Product &p)
{
    if (is_thin(p))
        return 0;
    return (p.a.transposed ? view_padded_bytes(p.type, 1, turned_rect(p, p.m, p.k)) : 0) +
           (p.b.transposed ? view_padded_bytes(p.type, 1, turned_rect(p, p.k, p.n)) : 0);
}

void run_chain(Device *device, const Product &product)
{
    if (is_small(product))
        return product_small(device, product);
    if (is_thin(product))
        return (suits_tensor_cores(device, product) ? product_tensor : product_thin)(device, product);
    Product plain = product;
    char *scratch = static_cast<char *>(product.scratch);
    plain.a = turn(device, plain, plain.a, turned_rect(plain, plain.m, plain.k), true, &scratch);
    plain.b = turn(device, plain, plain.b, turned_rect(plain, plain.k, plain.n), false, &scratch);
    product_tiled(device, plain);
}

void run_naive(Device *device, const Product &p)
{
    launch_walk(device, multiply_naive, Walk(p.batches, p.m, p.n, dim3(p.block.columns, p.block.rows), 1), p);
}

void run_split(Device *device, const Product &product)
{
    (device->info.capabilities.warpgroups ? split_on_warpgroups : split_on_warps)(device, product);
}

struct Kernel {
    ProductMethod method;
    void (*run)(Device *device, const Product &product);
    int64_t (*scratch)(const Product &product); // if it needs any
};

const Kernel KERNELS[] = {
    {PRODUCT_NAIVE, run_naive},
    {PRODUCT_TILED, run_chain, chain_scratch},
    {PRODUCT_FLOAT64, product_tensor},
    {PRODUCT_WIDENED, product_tensor},
    {PRODUCT_SPLIT, run_split, product_split_scratch},
    {PRODUCT_MODULAR, product_modular, product_modular_scratch},
    {PRODUCT_BLAS, product_blas},
};
static_assert(COUNT_OF(KERNELS) == PRODUCT_METHODS);

const Kernel &kernel_of(const Product *product)
{
    const Kernel *kernel = KERNELS;
    while (kernel->method != product->method)
        kernel++;
    return *kernel;
}

} // namespace

int64_t cuda_product_scratch(const Product *product)
{
    return kernel_of(product).scratch ? kernel_of(product).scratch(*product) : 0;
}

void cuda_product(Device *device, const Product *product)
{
    kernel_of(product).run(device, *product);
}
