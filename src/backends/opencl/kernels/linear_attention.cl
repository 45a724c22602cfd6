// op::LinearAttention. A work-item takes one column of one head's memory through all the steps, and
// keeps it in the result. An optional tensor t is there if t_TYPE is defined.
//
//   LONG_SUMS  see carry.cl

#define EACH_ROW for (int d = 0, at = top; d < depth; ++d, at += width)

// Defines `sum` as a line of x times the column.
#define RECALL(x, line)                                         \
  float sum = 0, carried = 0;                                   \
  EACH_ROW {                                                    \
    sum = mad(READ(x, line * depth + d), READ(memory, at), sum); \
    CARRY_AFTER(d, sum, carried)                                \
  }                                                             \
  sum = TOTAL(sum, carried);

KERNEL(linear_attention) {
  UNPACK_NUMBERS
  const int index = get_global_id(0);
  if (index >= columns) {
    return;
  }
  const int head = index / width, column = index % width;
  const int top = head * depth * width + column;
  EACH_ROW { WRITE(memory, at, READ(past, at)); }
  for (int time = 0; time < steps; ++time) {
    const int line = (head / heads * steps + time) * heads + head % heads;
    float value = READ(values, line * width + column);
#ifdef decays_TYPE
    EACH_ROW { WRITE(memory, at, READ(memory, at) * READ(decays, line * depth + d)); }
#endif
#ifdef rates_TYPE
    {
      RECALL(keys, line)
      value = READ(rates, line) * (value - sum);
    }
#endif
    EACH_ROW { WRITE(memory, at, mad(READ(keys, line * depth + d), value, READ(memory, at))); }
    for (int query = line * group; query < (line + 1) * group; ++query) {
      RECALL(queries, query)
      WRITE(y, query * width + column, sum);
    }
  }
}
