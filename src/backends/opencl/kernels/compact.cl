// Reads a matrix in the layout of compact_matrix.hpp, from a tensor of words.
//
//   BITS, SPAN     the bits of an element, and the elements of a span
//   ELEMENT        level, entry (a level that is looked up in a table), half, bfloat or float
//   ZEROS          0 if the number `zero` is all blocks' zero point, 1 if each block has a whole
//                  number for one, and 2 if each has any number
//
// The numbers row_words and row_blocks are a row's, and block_spans is a divisor. scales_at,
// zeros_at and table_at count words.
#ifndef HAS_COMPACT
#define HAS_COMPACT

// Converting an integer is slow on a GPU. So the level stays where it is in its half of the word,
// under an exponent that gives its lowest bit the value 1.
INLINE float level_less(uint word, int bit, int bits, float whole_number) {
  const uint exponent = (uint)(150 - bit % 16) << 23;
  const uint level = word >> (bit / 16 * 16) & ((1u << bits) - 1) << bit % 16;
  return as_float(level | exponent) - (as_float(exponent) + whole_number);
}

INLINE float half_in(uint word, int bit) {
#if INLINE_PTX
  return bit == 0 ? unpack_halves(word).x : unpack_halves(word).y;
#else
  const ushort bits = word >> bit;
  return vload_half(0, (const half*)&bits);
#endif
}

#define WORDS (SPAN * BITS / 32)
#define HAS_SCALES (BITS <= 8)

// Where a span starts, and its scale and zero point.
#define SPAN_AT(row, span) ((row) * row_words + (span) * WORDS)
#define OF_BLOCK(t, at, row, span) \
  as_float(READ(t, at + (row) * row_blocks + quotient(span, block_spans)))
#define SCALE_OF(t, row, span) (HAS_SCALES ? OF_BLOCK(t, scales_at, row, span) : 1.0f)
#define ZERO_OF(t, row, span) (ZEROS ? OF_BLOCK(t, zeros_at, row, span) : zero)

// The element that starts at a bit of a word, not yet scaled.
#define UNSCALED(t, word, bit, zero) JOIN(UNSCALED_, ELEMENT)(t, word, (bit), zero)
#define UNSCALED_level(t, word, bit, zero) \
  (ZEROS == 2 ? level_less(word, bit, BITS, 0) - zero : level_less(word, bit, BITS, zero))
#define UNSCALED_entry(t, word, bit, zero) (as_float(READ(t, table_at + (word >> bit & 15))) - zero)
#define UNSCALED_half(t, word, bit, zero) half_in(word, bit)
#define UNSCALED_bfloat(t, word, bit, zero) as_float(word >> bit << 16)
#define UNSCALED_float(t, word, bit, zero) as_float(word)

// Four real weights of a row, from a multiple of four on.
#define WIDEN4(t, row, first, to)                                              \
  UNROLL for (int i = 0; i < 4; ++i) {                                         \
    const uint bit = ((first) + i) * BITS;                                     \
    const uint word = READ(t, (row) * row_words + bit / 32);                   \
    const float zero_point = ZERO_OF(t, row, (first) / SPAN);                  \
    (to)[i] = UNSCALED(t, word, bit % 32, zero_point) * SCALE_OF(t, row, (first) / SPAN); \
  }
#endif
