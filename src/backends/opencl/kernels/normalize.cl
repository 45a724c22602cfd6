// Softmax and normalisation along the middle axis of x [outer, size, inner]; see team.cl. Each
// reads its line three times, the last two from the cache. The softmax of integers has no macro.
//
//   CENTRED    defined for a normalisation: 1 if it subtracts the mean
//   LOGARITHM  defined for a softmax of floats: 1 if it gives logarithms
//   LONG_SUMS  see carry.cl
//   HELD       defined for a normalisation whose members have so few vectors of the line that they
//              read them once, all at the same time, and keep them in registers
//   FEEDS      see gemm_feed.cl

// Runs the statement for each of this member's vectors in the line, with `index` and `values` set.
#ifdef HELD
#define EACH_STRETCH(type, statement)                \
  UNROLL for (int n = 0; n < HELD; ++n) {            \
    const int i = (member.part + n * PARTS) * WIDTH; \
    if (n < HELD - 1 || i < size) {                  \
      const int index = first + i;                   \
      const type* values = held[n];                  \
      statement                                      \
    }                                                \
  }
#else
#define EACH_STRETCH(type, statement)                                          \
  _Pragma("unroll 2")                                                          \
  for (int i = member.part * WIDTH; i < size; i += PARTS * WIDTH) {            \
    const int index = first + i * inner.value;                                 \
    type values[WIDTH];                                                        \
    LOAD(WIDTH, x, index, values);                                             \
    statement                                                                  \
  }
#endif

// Sums this member's share of the line, where `next` is `sum` with one lane's term added.
#define SUM_LINE(sum, next)                           \
  do {                                                \
    float carried = 0;                                \
    EACH_STRETCH(float, {                             \
      EACH_LANE { sum = next; }                       \
      CARRY_AFTER(i / (PARTS * WIDTH), sum, carried)  \
    })                                                \
    sum = TOTAL(sum, carried);                        \
  } while (0)

#define FINISH_LINE(type, expression)            \
  if (!member.is_spare) {                        \
    EACH_STRETCH(type, {                         \
      float results[WIDTH];                      \
      EACH_LANE { results[lane] = expression; }  \
      finish(results, index, i, ARGUMENTS);      \
    })                                           \
  }

INLINE int start_of(int line, PARAMETERS) {
  const int within = take(&line, inner);
  return line * size * inner.value + within;
}

#ifdef early_scale_TYPE
// On NVIDIA's GPUs, the epilogue would wait for its scale and shift again for each vector. Copying
// a word of each sector to an idle board brings them to the first-level cache, which the prefetch
// instruction does not. They have second names here, since the compiler takes a pointer that an asm
// has seen for one that is written through.
#define FLOATS_IN_A_SECTOR 8
#define TOUCH(t, i)                                           \
  __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 4;" \
                   :: "r"((uint)(size_t)board), "l"((ulong)ADDRESS(t, i) & ~3UL))

INLINE void prefetch_factors(local float* board, PARAMETERS) {
#pragma unroll 1
  for (int i = get_local_id(0) * FLOATS_IN_A_SECTOR; i < size; i += GROUP * FLOATS_IN_A_SECTOR) {
    TOUCH(early_scale, i);
#ifdef early_shift_TYPE
    TOUCH(early_shift, i);
#endif
  }
}
#endif

#if defined(CENTRED)
// Does a group's lines, which as a feeder are the rows of a tile; see gemm_feed.cl.
INLINE void feed(int group, local float* boards, PARAMETERS) {
  local float* sums = boards;
  local float* squares = boards + GROUP;
  const Member member = join_team(group, lines);
  const int first = start_of(member.line, ARGUMENTS);
#ifdef HELD
  float held[HELD][WIDTH];
  UNROLL for (int n = 0; n < HELD; ++n) {
    LOAD(WIDTH, x, first + min((member.part + n * PARTS) * WIDTH, size - WIDTH), held[n]);
  }
#endif
#if defined(early_scale_TYPE) && PARTS <= 32 && GROUP % 32 == 0
  prefetch_factors(boards + get_local_id(0), ARGUMENTS);
#endif

  float energy = 0;
#if CENTRED
  float mean = 0;
  SUM_LINE(mean, mean + values[lane]);
  SHARE_SUM(mean, sums, member);
  mean /= size;
  // The results would magnify the mean's rounding by mean / deviation. So the mean of what is left,
  // the rest, is taken off too.
  float rest = 0, carried_rest = 0, carried_energy = 0;
  EACH_STRETCH(float, {
    EACH_LANE {
      rest += values[lane] - mean;
      energy = mad(values[lane] - mean, values[lane] - mean, energy);
    }
    CARRY_AFTER(i / (PARTS * WIDTH), rest, carried_rest)
    CARRY_AFTER(i / (PARTS * WIDTH), energy, carried_energy)
  })
  rest = TOTAL(rest, carried_rest);
  energy = TOTAL(energy, carried_energy);
  // The first one's barrier frees the board for the second.
  SHARE_SUM(energy, squares, member);
  SHARE_SUM(rest, sums, member);
  rest /= size;
  const float factor = rsqrt(LARGER(mad(-rest, rest, energy / size), 0.0f) + epsilon);
  FINISH_LINE(float, (values[lane] - mean - rest) * factor)
#else
  SUM_LINE(energy, mad(values[lane], values[lane], energy));
  SHARE_SUM(energy, squares, member);
  const float factor = rsqrt(energy / size + epsilon);
  FINISH_LINE(float, values[lane] * factor)
#endif
#ifdef early_scale_TYPE
  __asm__ volatile("cp.async.wait_all;" ::: "memory");
#endif
}

#ifndef FEEDS
KERNEL(normalize_lines) {
  UNPACK_NUMBERS
  local float boards[2 * GROUP];
  feed(get_group_id(0), boards, ARGUMENTS);
}
#endif
#elif defined(LOGARITHM)
KERNEL(softmax) {
  UNPACK_NUMBERS
  local float maxima[GROUP], sums[GROUP];
  const Member member = join_team(get_group_id(0), lines);
  const int first = start_of(member.line, ARGUMENTS);

  float highest = -INFINITY;
  EACH_STRETCH(float, EACH_LANE { highest = fmax(highest, values[lane]); })
  SHARE(fmax, highest, maxima, member);
  float total = 0;
  SUM_LINE(total, total + exp(values[lane] - highest));
  SHARE_SUM(total, sums, member);
#if LOGARITHM
  const float shift = log(total);
  FINISH_LINE(float, values[lane] - highest - shift)
#else
  FINISH_LINE(float, exp(values[lane] - highest) / total)
#endif
}
#else
KERNEL(integer_softmax) {
  UNPACK_NUMBERS
  local int maxima[GROUP];
  local long sums[GROUP];
  const Member member = join_team(get_group_id(0), lines);
  const int first = start_of(member.line, ARGUMENTS);

  int highest = INT_MIN;
  EACH_STRETCH(int, EACH_LANE { highest = max(highest, values[lane]); })
  SHARE(max, highest, maxima, member);
  long total = 0;
  EACH_STRETCH(int, EACH_LANE { total += READ(table, highest - values[lane]); })
  SHARE(PLUS, total, sums, member);
  const float factor = exact_divide(multiplier, (float)total);
  FINISH_LINE(int, (float)READ(table, highest - values[lane]) * factor)
}
#endif
