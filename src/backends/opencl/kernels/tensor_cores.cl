// NVIDIA's warp-wide matrix instructions. Lane l of a warp holds, of a 16 x 8 tile of sums, columns
// 2 * (l % 4) and the next, in rows l / 4 and 8 + l / 4.

// Where a half lies in a matrix of that width in local memory. The 16-byte pieces of a row are
// shuffled, so that any eight rows under each other cover all the banks.
#define TURN(row, width) ((width) < 64 ? (row) % 8 * (width) / 64 : (row) % 8)
#define SHUFFLED(row, column, width) ((row) * (width) + ((column) ^ TURN(row, width) * 8))

// Loads 16 x 16 halves. Lane l points at row l % 16 and column l / 16 * 8.
INLINE uint4 load_matrix(const local ushort* from) {
  uint a, b, c, d;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"((uint)(size_t)from) : "memory");
  return (uint4)(a, b, c, d);
}

// The same for a right-hand matrix that is stored [depth, columns]. Each half of the result is
// eight columns.
INLINE uint4 load_matrix_transposed(const local ushort* from) {
  uint a, b, c, d;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"((uint)(size_t)from) : "memory");
  return (uint4)(a, b, c, d);
}

// sums [16 x 8, float] += left [16 x 16, half] x right [16 x 8, half]
INLINE void multiply_matrices(uint4 left, uint2 right, float* sums) {
  __asm__ volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
}
