#include "formats/png/huffman.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { SYMBOL_BITS = 9, LONGEST_CODE = 15 };

static int compare_keys(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

/* `keys` are sorted by count, and counts are raised to `rarest`. Returns the depth of the tree. */
static int find_lengths(Huffman *code, const uint32_t *keys, int leaves, uint32_t rarest)
{
    uint32_t weights[2 * HUFFMAN_SYMBOLS];
    int parents[2 * HUFFMAN_SYMBOLS], depths[2 * HUFFMAN_SYMBOLS], root = 2 * leaves - 2;
    for (int i = 0; i < leaves; i++)
        weights[i] = (uint32_t)greatest(keys[i] >> SYMBOL_BITS, rarest);
    /* Nodes are made in the order of their weights, so the lightest is the next leaf or the next node. */
    for (int made = leaves, leaf = 0, node = leaves; made <= root; made++) {
        weights[made] = 0;
        for (int i = 0; i < 2; i++) {
            int child = leaf < leaves && (node == made || weights[leaf] <= weights[node]) ? leaf++ : node++;
            weights[made] += weights[child];
            parents[child] = made;
        }
    }
    depths[root] = 0;
    for (int i = root - 1; i >= 0; i--)
        depths[i] = depths[parents[i]] + 1;
    for (int i = 0; i < leaves; i++)
        code->lengths[keys[i] % (1 << SYMBOL_BITS)] = (unsigned char)depths[i];
    return depths[0];
}

static uint16_t reversed(unsigned bits, int length)
{
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0F0F) << 4 | (bits >> 4 & 0x0F0F);
    return (uint16_t)(__builtin_bswap16((uint16_t)bits) >> (16 - length));
}

/* As in RFC 1951, 3.2.2. */
static void assign_bits(Huffman *code, int symbols)
{
    unsigned of_length[LONGEST_CODE + 1] = {0}, next[LONGEST_CODE + 1] = {0};
    for (int i = 0; i < symbols; i++)
        of_length[code->lengths[i]]++;
    for (int length = 2; length <= LONGEST_CODE; length++)
        next[length] = (next[length - 1] + of_length[length - 1]) << 1;
    for (int i = 0; i < symbols; i++)
        code->bits[i] = reversed(next[code->lengths[i]]++, code->lengths[i]);
}

void huffman_make(Huffman *code, const uint32_t *counts, int symbols, int longest)
{
    uint32_t keys[HUFFMAN_SYMBOLS];
    int leaves = 0;
    for (int i = 0; i < symbols; i++)
        if (counts[i] > 0)
            keys[leaves++] = counts[i] << SYMBOL_BITS | i;
    assert(leaves >= 2 && leaves <= 1 << longest);
    qsort(keys, leaves, sizeof *keys, compare_keys);
    memset(code->lengths, 0, sizeof code->lengths);
    for (uint32_t rarest = 1; find_lengths(code, keys, leaves, rarest) > longest;)
        rarest *= 2;
    assign_bits(code, symbols);
}
