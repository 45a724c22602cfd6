// What legs share. A leg is a kernel that can be one of several in a launch; see relay.hpp. It is
//
//   INLINE void leg(int group, local float4* board, Baton baton, PARAMETERS)
//
// and has no other function that depends on its macros. `board` is all its local memory. Before
// `await_turn` it reads only what no leg writes, and writes nothing.
//
// A relay's program has a file once for each leg that uses it, so their helpers have guards.
#ifndef HAS_LEGS
#define HAS_LEGS

typedef struct {
  // Counts the groups that have ended.
  volatile global uint* ended;
  // The groups of all earlier legs, and of all but the latest of those.
  int turn;
  int approach;
} Baton;

INLINE void await_turn(Baton baton) {
  if (baton.turn > 0) {
    if (get_local_id(0) == 0) {
#if INLINE_PTX
      // Groups whose turn is far off doze, so as not to crowd the counter.
      while (*baton.ended < baton.approach) {
        __asm__ volatile("nanosleep.u32 256;");
      }
      int ended;
      do {
        __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];"
                         : "=r"(ended) : "l"(baton.ended) : "memory");
      } while (ended < baton.turn);
#else
      while (atomic_or(baton.ended, 0) < baton.turn) {
      }
#endif
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }
}

// Adds each of the values up over `team` neighbouring work-items, a power of two up to 32. Without
// `in_warps` it overwrites count * group floats of the board.
INLINE void sum_over_team(float* values, int count, int team, bool in_warps, local float* board,
                          int group) {
#if INLINE_PTX
  if (in_warps) {
    UNROLL for (int bit = 1; bit < team; bit *= 2) {
      UNROLL for (int i = 0; i < count; ++i) { values[i] += exchange(values[i], bit); }
    }
    return;
  }
#endif
  const int id = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < count; ++i) { board[i * group + id] = values[i]; }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < count; ++i) {
    values[i] = 0;
    for (int other = 0; other < team; ++other) {
      values[i] += board[i * group + id / team * team + other];
    }
  }
}
#endif
