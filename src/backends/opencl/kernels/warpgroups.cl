// The matrix instructions of NVIDIA's Hopper GPUs, wgmma. Four warps, a warp-group, multiply 64 x
// 16 halves by 16 x N together. The tensor cores read local memory themselves, and work on while
// the warps do something else. Each warp has 16 rows of the sums, laid out as in tensor_cores.cl.
//
// OpenCL's compiler refuses these instructions, and more than 48 KiB of local memory. So both hide
// in comments, which the host takes the marks off in the compiled PTX; see hopper.hpp. It defines:
//
//   HOPPER               the mark
//   SUMS_N(sums)         for each N in use: the array's N / 2 floats, as the outputs of an asm
//   LOCAL_OPERANDS_N     the text of the instruction's operands, with the left matrix in local
//                        memory
//   REGISTER_OPERANDS_N  the same with that in four registers

#define WARPGROUP 128
#define QUOTE(text) #text
#define QUOTED(macro) QUOTE(macro)

// Declares the kernel's local memory.
#define WARPGROUP_ROOM(bytes)                                                                  \
  size_t room_address;                                                                         \
  __asm__ volatile(HOPPER ".shared .align 1024 .b8 room[%1]; mov.u64 %0, room;"                \
                   : "=l"(room_address) : "n"(bytes));                                         \
  local ushort* const room = (local ushort*)room_address

// A matrix of halves lies in local memory as panels, which are PANEL columns of all its rows. The
// rows are SHUFFLED, and a panel starts at a multiple of 1024 bytes.
#define PANEL 64
#define PANELS_SIZE(rows, columns) (CEIL_DIV(columns, PANEL) * PANEL * (rows))
#define PANEL_PLACE(rows, row, column) \
  ((uint)(column) / PANEL * PANEL * (rows) + SHUFFLED((uint)(row), (uint)(column) % PANEL, PANEL))

// The descriptor that the instructions take for such a matrix. It counts in 16 bytes.
INLINE ulong describe_panels(const local ushort* start, int rows) {
  const ulong address = ((uint)(size_t)start & 0x3ffff) / 16;
  const ulong to_next_panel = rows * PANEL / 8;
  const ulong to_next_eight_rows = PANEL;
  const ulong shuffled_in_128_bytes = 1;
  return address | to_next_panel << 16 | to_next_eight_rows << 32 | shuffled_in_128_bytes << 62;
}

// That of its part from a row and a column on, which are multiples of 16.
#define PART_OF(descriptor, rows, row, column) \
  ((descriptor) + ((column) / PANEL * PANEL * (rows) + (row) * PANEL + (column) % PANEL) / 8)

// Starts on sums = left * right, plus the old sums if `keeps` is 1. The right matrix is stored as
// [depth, n] if `is_plain` is 1, and as [n, depth] if it is 0.
#define WGMMA(n) HOPPER "wgmma.mma_async.sync.aligned.m64n" QUOTED(n) "k16.f32.f16.f16 "
#define START_PRODUCT(n, sums, left, right, keeps, is_plain)                                    \
  __asm__ volatile(WGMMA(n) JOIN(LOCAL_OPERANDS_, n) ", " #keeps ", 1, 1, 0, " #is_plain ";"    \
                   : JOIN(SUMS_, n)(sums) : "l"(left), "l"(right))

// Starts on sums += left * right, where `left` is a uint4 as from load_matrix, and `right` is
// plain.
#define START_PRODUCT_OF_REGISTERS(n, sums, left, right)              \
  __asm__ volatile(WGMMA(n) JOIN(REGISTER_OPERANDS_, n) ", 1, 1, 1, 1;" \
                   : JOIN(SUMS_, n)(sums)                             \
                   : "r"((left).x), "r"((left).y), "r"((left).z), "r"((left).w), "l"(right))

// Products go in batches, like copies. Their registers may not be touched until they are waited
// for.
#define BEGIN_PRODUCTS() __asm__ volatile(HOPPER "wgmma.fence.sync.aligned;" ::: "memory")
#define END_PRODUCTS() __asm__ volatile(HOPPER "wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_PRODUCTS(left) \
  __asm__ volatile(HOPPER "wgmma.wait_group.sync.aligned %0;" :: "n"(left) : "memory")

// Keeps the compiler from moving any use of the sums across this place.
#define PIN_SUMS(n, sums) __asm__ volatile("" : JOIN(SUMS_, n)(sums) :: "memory")

// Before a barrier, it lets the tensor cores see what this work-item has put in local memory.
#define SHOW_TENSOR_CORES() __asm__ volatile(HOPPER "fence.proxy.async.shared::cta;" ::: "memory")
