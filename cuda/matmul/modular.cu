// The float64 product on the int8 tensor cores: its scratch, and the order of its stages.
#include "matmul/modular.cuh"

#include "each.cuh"

namespace
{

constexpr int TINY_SIDE = 64;

// The stages pad a product to whole tiles, which a small budget has no room for. The sums are exact either way.
bool is_tiny(const Product &p)
{
    return p.m <= TINY_SIDE && p.n <= TINY_SIDE;
}

__global__ void __launch_bounds__(256) multiply_whole_numbers(Walk walk, const __grid_constant__ Product product)
{
    walk.each([&](int64_t batch, int64_t row, int64_t column) { modular_point(&product, batch, row, column); });
}

PackedFactor layout(char *data, int block_lines, const Lines &lines, int moduli)
{
    return {data, block_lines, int(divide_up(lines.k, LINE_BYTES)), lines.count, MODULAR_SIDE, lines.matrices * moduli};
}

int64_t residue_plane_bytes(const Product &p)
{
    return round_up(p.m, MODULAR_SIDE) * round_up(p.n, MODULAR_SIDE);
}

} // namespace

int64_t product_modular_scratch(const Product &p)
{
    int64_t lines = round_up(p.m, MODULAR_SIDE) + round_up(p.n, MODULAR_SIDE);
    return is_tiny(p) ? 0 : p.batches * p.moduli * (lines * round_up(p.k, LINE_BYTES) + residue_plane_bytes(p));
}

void product_modular(Device *device, const Product &p)
{
    assert(p.k <= DEEPEST_MODULAR_PANEL);
    if (is_tiny(p))
        return launch_walk(device, multiply_whole_numbers, Walk(Rect{0, 0, 0, p.batches, p.m, p.n}), p);
    bool warpgroups = device->info.capabilities.warpgroups;
    Lines rows = lines_of(p, true), columns = lines_of(p, false);
    PackedFactor a = layout(static_cast<char *>(p.scratch), MODULAR_SIDE / 2, rows, p.moduli);
    PackedFactor b = layout(a.data + a.bytes(), warpgroups ? MODULAR_SIDE : MODULAR_SIDE / 2, columns, p.moduli);
    Residues residues = {b.data + b.bytes(), residue_plane_bytes(p), b.padded_lines() / Residues::PATCH_COLUMNS};
    PlaneProducts planes = {a, b, residues, p.moduli};
    for (int i = 0; i < p.moduli; i++)
        planes.reducers[i] = Reducer::of(modulus_at(i));
    if (!p.same_a || p.m <= TINY_SIDE) // the last product may have been tiny
        modular_pack(device, a, rows, p.moduli);
    modular_pack(device, b, columns, p.moduli);
    (warpgroups ? modular_on_warpgroups : modular_on_warps)(device, p, planes);
    modular_rebuild(device, p, residues);
}
