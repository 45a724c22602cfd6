// The end of every kernel: the elementwise ops that follow it in the model, and the store.
//
//   WIDTH       the elements that are finished at once, 1 or 4
//   HEAD        the type of the kernel's own results
//   TAIL_LOADS  statements that read the ops' other operands
//   TAIL_STEPS  statements that lead from head[lane] to result[lane]

// `index` is that of the first lane in the result, and `channel` its place along the last axis.
INLINE void finish(const HEAD* head, int index, int channel, PARAMETERS) {
  TAIL_LOADS
  y_TYPE result[WIDTH];
  EACH_LANE {
    TAIL_STEPS
  }
  STORE(WIDTH, y, index, result);
}
