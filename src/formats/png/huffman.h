/* The prefix codes of deflate. */
#ifndef FORMATS_PNG_HUFFMAN_H
#define FORMATS_PNG_HUFFMAN_H

#include "core/shared.h"

enum { HUFFMAN_SYMBOLS = 286 };

/* A symbol's first bit is the lowest. One that never occurs has no length. */
typedef struct Huffman {
    uint16_t bits[HUFFMAN_SYMBOLS];
    unsigned char lengths[HUFFMAN_SYMBOLS];
} Huffman;

/* At least two symbols must occur, and none 2^23 times. No code is longer than `longest`, which is at most 15. */
void huffman_make(Huffman *code, const uint32_t *counts, int symbols, int longest);

#endif
