// The end of every kernel: the elementwise ops that follow its anchor in the model, and the store.
//
//   WIDTH                the elements that are finished at once, 1 or 4
//   ANCHOR               the type of the anchor's results
//   EPILOGUE_LOADS       statements that read the ops' other operands
//   EPILOGUE_STATEMENTS  statements that lead from anchor[lane] to result[lane]
//   EPILOGUE_INDEX       where the result goes, which is `index` unless the ops transpose it
//   JOINED_INDEX         if defined, where it also goes in the tensor `joined`, if `is_joined`

// `index` is that of the first lane in the anchor's result, and `channel` its place along the last
// axis.
INLINE void finish(const ANCHOR* anchor, int index, int channel, PARAMETERS) {
  EPILOGUE_LOADS
  y_TYPE result[WIDTH];
  EACH_LANE {
    EPILOGUE_STATEMENTS
  }
  STORE(WIDTH, y, EPILOGUE_INDEX, result);
#ifdef JOINED_INDEX
  if (is_joined) {
    STORE(WIDTH, joined, JOINED_INDEX, result);
  }
#endif
}
