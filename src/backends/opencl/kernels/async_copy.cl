// NVIDIA's copies from global to local memory, which go past the registers and are not waited for.

#if INLINE_PTX
// `cache` is "ca" to go through the first-level cache, or "cg". Unless `wanted`, it writes zeros
// and reads nothing.
#define COPY_ASYNC(cache, bytes, to, from, wanted)                                \
  __asm__ volatile("cp.async." cache ".shared.global [%0], [%1], " #bytes ", %2;" \
                   :: "r"((uint)(size_t)(to)), "l"(from), "r"((wanted) ? bytes : 0) : "memory")

// A work-item waits for its copies in batches: for all but the last `left` that it has ended.
#define END_BATCH() __asm__ volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_BATCHES(left) __asm__ volatile("cp.async.wait_group %0;" :: "n"(left) : "memory")
#else
#define END_BATCH()
#define AWAIT_BATCHES(left)
#endif
