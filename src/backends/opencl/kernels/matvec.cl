// A few rows x [rows, depth] times the transpose of a compact matrix w [columns, depth].
//
//   for each ROWS rows, and GROUP / PARTS columns:     a work-group; a team of PARTS has a column
//     for each tile of ROUNDS * PARTS spans:
//       each item loads its ROUNDS spans of weights    the first ones before its turn has come
//       the group stages the tile of x
//       each item widens its spans in registers, and sums their products with x
//     the team adds its sums up
//
//   MATRICES    2 if `other` is multiplied too. The epilogue has that result as anchor[1].
//   NORMALIZES  1 if x is first divided by the root of its mean square plus `epsilon`, and
//               multiplied by `gains` if there are any. The division is done last, to the sums.
//   IN_WARPS    see `sum_over_team` in leg.cl
#ifndef TILE_VECTORS
#define TILE_VECTORS (ROUNDS * PARTS * SPAN / 4)
#define STAGED CEIL_DIV(TILE_VECTORS, GROUP)
// An odd number of vectors for each span keeps a team's members on different banks.
#define SPAN_PITCH (SPAN / 4 | 1)
#define ROW_PITCH (ROUNDS * PARTS * SPAN_PITCH)
#define SUMS (MATRICES + NORMALIZES)
#define EACH(i, count) UNROLL for (int i = 0; i < (count); ++i)
#endif

INLINE void leg(int group, local float4* board, Baton baton, PARAMETERS) {
  const uint id = get_local_id(0);
  const int part = id % PARTS;
  const int wanted = take(&group, column_tiles) * (GROUP / PARTS) + id / PARTS;
  const int column = min(wanted, columns - 1);
  const int first_row = group * ROWS;
#if MATRICES == 1
  const global uint* other = w;
  const ulong other_offset = w_offset;
#endif
  const global uint* const matrices[] = {ADDRESS(w, 0), ADDRESS(other, 0)};
  // These two let READ take either, as `matrix`.
  const int matrix_offset = 0;
#define matrix_FORM plain
  local float* const squares = (local float*)(board + ROWS * ROW_PITCH);

  float sums[ROWS * SUMS] = {0};
  for (int first = 0; first < spans; first += ROUNDS * PARTS) {
    uint words[MATRICES][ROUNDS][4];
    float scales[MATRICES][ROUNDS], zeros[MATRICES][ROUNDS];
    EACH(m, MATRICES) EACH(round, ROUNDS) {
      const global uint* matrix = matrices[m];
      const int span = min(first + round * PARTS + part, spans - 1);
#if WORDS == 4
      SPREAD(uint, *(const global uint4*)(matrix + SPAN_AT(column, span)), words[m][round]);
#else
      EACH(i, WORDS) { words[m][round][i] = matrix[SPAN_AT(column, span) + i]; }
#endif
      scales[m][round] = SCALE_OF(matrix, column, span);
      zeros[m][round] = ZERO_OF(matrix, column, span);
    }
#ifdef gains_TYPE
    float4 factors[STAGED];
    EACH(i, STAGED) {
      factors[i] = READ4(gains, min(first * SPAN + (int)(i * GROUP + id) * 4, depth - 4));
    }
#endif
    if (first == 0) {
      await_turn(baton);
    }

    EACH(i, STAGED) EACH(r, ROWS) {
      const uint vector = i * GROUP + id;
      const int k = first * SPAN + vector * 4;
      if (vector < TILE_VECTORS) {
        float4 four = 0;
        if (k < depth) {
          four = READ4(x, min(first_row + r, rows - 1) * depth + k);
#if NORMALIZES
          sums[r * SUMS + MATRICES] += dot(four, four);
#endif
#ifdef gains_TYPE
          four *= factors[i];
#endif
        }
        board[r * ROW_PITCH + vector / (SPAN / 4) * SPAN_PITCH + vector % (SPAN / 4)] = four;
      }
    }
#if NORMALIZES
    EACH(r, ROWS) { squares[r * GROUP + id] = sums[r * SUMS + MATRICES]; }
#endif
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH(round, ROUNDS) {
      if (first + round * PARTS + part < spans) {
        float4 terms[ROWS][MATRICES];
        EACH(r, ROWS) EACH(m, MATRICES) { terms[r][m] = 0; }
        EACH(vector, SPAN / 4) EACH(m, MATRICES) {
          const global uint* matrix = matrices[m];
          float weights[4];
          EACH(i, 4) {
            const int bit = (vector * 4 + i) * BITS;
            weights[i] = UNSCALED(matrix, words[m][round][bit / 32], bit % 32, zeros[m][round]);
          }
          EACH(r, ROWS) {
            const float4 four = board[r * ROW_PITCH + (round * PARTS + part) * SPAN_PITCH + vector];
            terms[r][m] = mad(GATHER(float, weights), four, terms[r][m]);
          }
        }
        EACH(r, ROWS) EACH(m, MATRICES) {
          const float4 t = terms[r][m];
          sums[r * SUMS + m] = mad(t.x + t.y + (t.z + t.w), scales[m][round], sums[r * SUMS + m]);
        }
      }
    }
    if (!IN_WARPS || first + ROUNDS * PARTS < spans) {
      barrier(CLK_LOCAL_MEM_FENCE);
    }
  }

#if NORMALIZES
  EACH(r, ROWS) {
    sums[r * SUMS + MATRICES] = 0;
    EACH(i, GROUP / PARTS) { sums[r * SUMS + MATRICES] += squares[r * GROUP + i * PARTS + part]; }
  }
#endif
  sum_over_team(sums, ROWS * SUMS, PARTS, IN_WARPS, (local float*)board, GROUP);
  EACH(r, ROWS) {
    if (part == r % PARTS && wanted < columns && first_row + r < rows) {
#if NORMALIZES
      const float factor = 1.0f / sqrt(sums[r * SUMS + MATRICES] / depth + epsilon);
      EACH(m, MATRICES) { sums[r * SUMS + m] *= factor; }
#endif
      finish(sums + r * SUMS, (first_row + r) * columns + column, column, ARGUMENTS);
    }
  }
}
