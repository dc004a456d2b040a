#include "formats/png/runs.h"

#include "formats/png/huffman.h"

#include <endian.h>
#include <string.h>

enum { END_OF_BLOCK = 256, SHORTEST_MATCH = 3, LONGEST_MATCH = 258 };
enum { REPEAT_LENGTH = 16, FEW_ZEROS, MANY_ZEROS, LENGTH_SYMBOLS }; /* the alphabet in which a code is described */
enum { LONGEST_CODE = 14 };                                         /* so that four fit between two flushes */
enum { MOST_LITERALS = 32768, MOST_MATCHES = 4096, LONGEST_STORED = 65535 };

typedef struct Bits {
    unsigned char *out;
    uint64_t waiting;
    unsigned count;
} Bits;

/* Some literals, and then `length` copies of the byte before. */
typedef struct Match {
    uint16_t literals, length;
} Match;

typedef struct Block {
    const unsigned char *start, *end;
    int match_count;
    Match matches[MOST_MATCHES];
    uint32_t counts[HUFFMAN_SYMBOLS];
    int64_t match_bits; /* beyond their symbols */
    Huffman code;
} Block;

/* A symbol, and the bits that follow it. */
typedef struct Symbol {
    uint16_t symbol;
    unsigned char extra, extra_bits;
} Symbol;

static inline void put_bits(Bits *bits, uint64_t value, unsigned count)
{
    bits->waiting |= value << bits->count;
    bits->count += count;
}

/* Leaves fewer than 8 bits waiting, and writes 8 bytes. */
static inline void flush(Bits *bits)
{
    uint64_t word = htole64(bits->waiting);
    memcpy(bits->out, &word, sizeof word);
    bits->out += bits->count / 8;
    bits->waiting >>= bits->count & 56;
    bits->count %= 8;
}

static inline void put_symbol(Bits *bits, const Huffman *code, Symbol symbol)
{
    put_bits(bits, code->bits[symbol.symbol], code->lengths[symbol.symbol]);
    put_bits(bits, symbol.extra, symbol.extra_bits);
    flush(bits);
}

/* The last extra bit is the code of the distance 1. */
static inline Symbol match_symbol(int length)
{
    if (length == LONGEST_MATCH)
        return (Symbol){HUFFMAN_SYMBOLS - 1, 0, 1};
    int rest = length - SHORTEST_MATCH, extra_bits = 29 - __builtin_clz(rest | 4);
    return (Symbol){END_OF_BLOCK + 1 + 4 * extra_bits + (rest >> extra_bits), rest % (1 << extra_bits), extra_bits + 1};
}

/* Has a byte of zeros for each of the eight at `at` that equals the one before it. */
static inline uint64_t changes_at(const unsigned char *at)
{
    uint64_t these, before;
    memcpy(&these, at, sizeof these);
    memcpy(&before, at - 1, sizeof before);
    return le64toh(these ^ before);
}

static inline const unsigned char *end_of_run(const unsigned char *at, const unsigned char *end)
{
    for (; end - at >= 8; at += 8)
        if (changes_at(at))
            return at + __builtin_ctzll(changes_at(at)) / 8;
    while (at < end && *at == at[-1])
        at++;
    return at;
}

/* The first byte from `at` that starts a run of 15 repeats or more, or one of some 8 to 14; or else `end`. */
static inline const unsigned char *next_long_run(const unsigned char *at, const unsigned char *end)
{
    const unsigned char *first = at;
    for (; end - at >= 8; at += 8)
        if (!changes_at(at)) {
            while (at > first && at[-1] == at[-2])
                at--;
            return at;
        }
    return end;
}

/* The first byte from `at` that starts three repeats, or `end`. */
static inline const unsigned char *next_run(const unsigned char *at, const unsigned char *end)
{
    const uint64_t lows = 0x0101010101010101;
    for (; end - at >= 10; at += 8) {
        uint64_t changes = changes_at(at) | changes_at(at + 1) | changes_at(at + 2);
        uint64_t zeros = (changes - lows) & ~changes & lows << 7;
        if (zeros)
            return at + __builtin_ctzll(zeros) / 8;
    }
    return end;
}

/* Neighbours are often equal, and one table would make each count wait for the last. */
static inline void count_literals(uint32_t counts[4][256], const unsigned char *at, const unsigned char *end)
{
    for (; end - at >= 4; at += 4)
        for (int i = 0; i < 4; i++)
            counts[i][at[i]]++;
    for (; at < end; at++)
        counts[0][*at]++;
}

static void gather_block(Block *block, const unsigned char *start, const unsigned char *end, bool short_runs)
{
    uint32_t literal_counts[4][256] = {0};
    memset(block->counts, 0, sizeof block->counts);
    block->match_bits = block->match_count = 0;
    const unsigned char *at = start;
    for (int64_t room = MOST_LITERALS; at < end && room > 0 && block->match_count < MOST_MATCHES;) {
        const unsigned char *limit = at + least(end - at, room), *from = at + (at == start);
        const unsigned char *run = short_runs ? next_run(from, limit) : next_long_run(from, limit);
        count_literals(literal_counts, at, run);
        room -= run - at;
        if (run == limit) {
            at = limit;
            break;
        }
        for (int64_t left = end_of_run(run, end) - run; left >= SHORTEST_MATCH && block->match_count < MOST_MATCHES;) {
            int length = (int)least(left, LONGEST_MATCH);
            Symbol symbol = match_symbol(length);
            block->counts[symbol.symbol]++;
            block->match_bits += symbol.extra_bits;
            block->matches[block->match_count++] = (Match){(uint16_t)(run - at), (uint16_t)length};
            at = run += length;
            left -= length;
        }
    }
    for (int i = 0; i < 256; i++)
        block->counts[i] = literal_counts[0][i] + literal_counts[1][i] + literal_counts[2][i] + literal_counts[3][i];
    block->counts[END_OF_BLOCK] = 1;
    huffman_make(&block->code, block->counts, HUFFMAN_SYMBOLS, LONGEST_CODE);
    block->start = start;
    block->end = at;
}

/* Returns how many symbols describe the lengths. */
static int describe_lengths(Symbol *out, const unsigned char *lengths, int count)
{
    int made = 0;
    for (int i = 0, same = 0; i < count; i += same) {
        for (same = 1; i + same < count && lengths[i + same] == lengths[i] && same < 138;)
            same++;
        if (same >= 3 && lengths[i] == 0) {
            out[made++] = same > 10 ? (Symbol){MANY_ZEROS, same - 11, 7} : (Symbol){FEW_ZEROS, same - 3, 3};
        } else if (same >= 3 && i > 0 && lengths[i - 1] == lengths[i]) {
            same = (int)least(same, 6);
            out[made++] = (Symbol){REPEAT_LENGTH, same - 3, 2};
        } else {
            same = 1;
            out[made++] = (Symbol){lengths[i]};
        }
    }
    return made;
}

static void put_header(Bits *bits, const Huffman *code)
{
    static const unsigned char ORDER[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    unsigned char lengths[HUFFMAN_SYMBOLS + 2];
    int used = HUFFMAN_SYMBOLS, listed = LENGTH_SYMBOLS;
    while (code->lengths[used - 1] == 0)
        used--;
    /* Only the first distance is needed, but some readers refuse a code with a single symbol. */
    memset(mempcpy(lengths, code->lengths, used), 1, 2);
    Symbol symbols[HUFFMAN_SYMBOLS + 2];
    uint32_t counts[LENGTH_SYMBOLS] = {0};
    int count = describe_lengths(symbols, lengths, used + 2);
    for (int i = 0; i < count; i++)
        counts[symbols[i].symbol]++;
    Huffman of_lengths;
    huffman_make(&of_lengths, counts, LENGTH_SYMBOLS, 7);
    while (of_lengths.lengths[ORDER[listed - 1]] == 0)
        listed--;

    put_bits(bits, 2 << 1, 3); /* not final, with codes of its own */
    put_bits(bits, used - 257, 5);
    put_bits(bits, 2 - 1, 5);
    put_bits(bits, listed - 4, 4);
    for (int i = 0; i < listed; i++) {
        put_bits(bits, of_lengths.lengths[ORDER[i]], 3);
        flush(bits);
    }
    for (int i = 0; i < count; i++)
        put_symbol(bits, &of_lengths, symbols[i]);
}

/* A code in the form that takes the fewest instructions. A product is cheaper than a shift on many CPUs. */
typedef struct Literals {
    uint64_t bits[256], scales[256], lengths[256];
} Literals;

static inline void put_literals(Bits *bits, const Literals *code, const unsigned char *at, const unsigned char *end)
{
    for (; end - at >= 4; at += 4) {
        /* Joined first, so that only one step waits for the bits before. */
        uint64_t four = 0, length = 0;
        for (int i = 3; i >= 0; i--) {
            four = four * code->scales[at[i]] + code->bits[at[i]];
            length += code->lengths[at[i]];
        }
        put_bits(bits, four, (unsigned)length);
        flush(bits);
    }
    for (; at < end; at++)
        put_bits(bits, code->bits[*at], (unsigned)code->lengths[*at]);
    flush(bits);
}

static Bits put_coded(Bits bits, const Block *block)
{
    const Huffman *code = &block->code;
    Literals literals;
    for (int i = 0; i < 256; i++) {
        literals.bits[i] = code->bits[i];
        literals.scales[i] = 1U << code->lengths[i];
        literals.lengths[i] = code->lengths[i];
    }
    const unsigned char *at = block->start;
    for (int i = 0; i < block->match_count; i++) {
        Match match = block->matches[i];
        put_literals(&bits, &literals, at, at + match.literals);
        put_symbol(&bits, code, match_symbol(match.length));
        at += match.literals + match.length;
    }
    put_literals(&bits, &literals, at, block->end);
    put_symbol(&bits, code, (Symbol){END_OF_BLOCK});
    return bits;
}

static void put_stored(Bits *bits, const unsigned char *data, uint64_t bytes)
{
    put_bits(bits, 0, (unsigned)round_up(bits->count + 3, 8) - bits->count);
    put_bits(bits, bytes | (bytes ^ 0xFFFF) << 16, 32);
    flush(bits);
    bits->out = mempcpy(bits->out, data, bytes);
}

static int64_t coded_bits(const Block *block)
{
    int64_t total = block->match_bits;
    for (int i = 0; i < HUFFMAN_SYMBOLS; i++)
        total += (int64_t)block->counts[i] * block->code.lengths[i];
    return total;
}

static void put_block(Bits *bits, const Block *block)
{
    unsigned char header[2 * HUFFMAN_SYMBOLS];
    Bits after = {header, bits->waiting, bits->count};
    put_header(&after, &block->code);
    int64_t header_bytes = after.out - header, bytes = block->end - block->start;
    if (header_bytes + coded_bits(block) / 8 < bytes) {
        after.out = mempcpy(bits->out, header, header_bytes);
        *bits = put_coded(after, block);
        return;
    }
    for (int64_t at = 0; at < bytes; at += LONGEST_STORED)
        put_stored(bits, block->start + at, least(bytes - at, LONGEST_STORED));
}

int64_t png_count_run_bits(const unsigned char *data, int64_t bytes, bool short_runs)
{
    int64_t total = 0;
    Block block;
    for (const unsigned char *at = data; at < data + bytes; at = block.end) {
        gather_block(&block, at, data + bytes, short_runs);
        total += coded_bits(&block);
    }
    return total;
}

int64_t png_deflate_runs(unsigned char *out, const unsigned char *data, int64_t bytes, bool short_runs)
{
    Bits bits = {out};
    Block block;
    for (const unsigned char *at = data; at < data + bytes; at = block.end) {
        gather_block(&block, at, data + bytes, short_runs);
        put_block(&bits, &block);
    }
    put_stored(&bits, data, 0);
    return bits.out - out;
}
