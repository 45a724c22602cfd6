// Several legs in one launch; see relay.hpp.
//
//   LEGS   statements that call the leg that `ticket` belongs to
//   BOARD  the vectors of local memory that the largest needs
//
// `counters` has the tickets that have been taken and, a cache line further, the groups that have
// ended. Each goes back to zero when it has counted all groups.

// One leg reads what another has written, so no load may be moved or come from a read-only cache.
#define restrict

INLINE uint count_group(volatile global uint* counter) {
  const uint before = atomic_inc(counter);
  if (before == get_num_groups(0) - 1) {
    atomic_xchg(counter, 0);
  }
  return before;
}

KERNEL(relay) {
  UNPACK_NUMBERS
  local float4 board[BOARD];
  local int taken;
  volatile global uint* ended = ADDRESS(counters, 32);
  if (get_local_id(0) == 0) {
    taken = count_group(ADDRESS(counters, 0));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const int ticket = taken;
  LEGS
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
#if INLINE_PTX
    __asm__ volatile("red.release.gpu.global.inc.u32 [%0], %1;"
                     : : "l"(ended), "r"((uint)get_num_groups(0) - 1) : "memory");
#else
    count_group(ended);
#endif
  }
}
