// Softmax and normalisation along the middle axis of x [outer, size, inner]; see team.cl. Each
// reads its line three times, the last two from the cache.

// Runs the statement for each of this member's vectors in the line, with `index` and `values` set.
#define EACH_STRETCH(type, statement)                                          \
  _Pragma("unroll 2")                                                          \
  for (int i = member.part * WIDTH; i < size; i += PARTS * WIDTH) {            \
    const int index = first + i * inner.value;                                 \
    type values[WIDTH];                                                        \
    LOAD(WIDTH, x, index, values);                                             \
    statement                                                                  \
  }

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

#if defined(CENTRED)
// Does a group's lines, which as a feeder are the rows of a tile; see gemm_feed.cl.
INLINE void feed(int group, local float* boards, PARAMETERS) {
  local float* sums = boards;
  local float* squares = boards + GROUP;
  const Member member = join_team(group, lines);
  const int first = start_of(member.line, ARGUMENTS);

  float mean = 0;
#if CENTRED
  EACH_STRETCH(float, EACH_LANE { mean += values[lane]; })
  SHARE(PLUS, mean, sums, member);
  mean /= size;
#endif
  float energy = 0;
  EACH_STRETCH(float, EACH_LANE { energy = mad(values[lane] - mean, values[lane] - mean, energy); })
  SHARE(PLUS, energy, squares, member);
  const float factor = rsqrt(energy / size + epsilon);
  FINISH_LINE(float, (values[lane] - mean) * factor)
}

#ifndef FED_ROWS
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
  EACH_STRETCH(float, EACH_LANE { total += exp(values[lane] - highest); })
  SHARE(PLUS, total, sums, member);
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
