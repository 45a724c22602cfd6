// Transposes, slices, broadcasts, pads, joins, and packs weights.
//
// It walks `extents`. Along an axis, it moves by `from_strides` in x and `to_strides` in the
// result.
//
//   RANK        the number of axes
//   CONTIGUOUS  1 if the lanes lie side by side in x, and are all inside it or all outside
//   PAD         defined, as the mode, if x covers only `sizes` of each axis, from `before` on
//   FILL        defined if `fill` holds the value outside x, which is otherwise zero
//   ZEROS       defined if `zeros`, walked by `zero_strides`, is subtracted inside x

#ifdef PAD
// The place in an axis that stands for a position, or -1.
INLINE int pad_constant(int i, int size) { return i < size ? max(i, -1) : -1; }

INLINE int pad_edge(int i, int size) { return clamp(i, 0, size - 1); }

INLINE int pad_wrap(int i, int size) { return (i % size + size) % size; }

INLINE int pad_reflect(int i, int size) {
  const int period = max(2 * size - 2, 1);
  const int phase = abs(i) % period;
  return phase < size ? phase : period - phase;
}

INLINE int pad_symmetric(int i, int size) {
  const int phase = (i < 0 ? -1 - i : i) % (2 * size);
  return phase < size ? phase : 2 * size - 1 - phase;
}
#endif

// Where an element comes from, or -1.
INLINE int source_of(const int* position, int lane, PARAMETERS) {
  int offset = from_start;
  bool inside = true;
  UNROLL for (int axis = 0; axis < RANK; ++axis) {
    int i = position[axis] + (axis == RANK - 1 ? lane : 0);
#ifdef PAD
    i = JOIN(pad_, PAD)(i - before.at[axis], sizes.at[axis]);
    inside &= i >= 0;
#endif
    offset += i * from_strides.at[axis];
  }
  return inside ? offset : -1;
}

KERNEL(copy) {
  UNPACK_NUMBERS
  int rest = get_global_id(0) * WIDTH;
  if (rest >= count) {
    return;
  }
  int position[RANK];
  int index = to_start;
  UNROLL for (int axis = RANK - 1; axis >= 0; --axis) {
    position[axis] = axis == 0 ? rest : take(&rest, extents.at[axis]);
    index += position[axis] * to_strides.at[axis];
  }

  ANCHOR values[WIDTH];
#ifdef FILL
  EACH_LANE { values[lane] = READ(fill, 0); }
#else
  EACH_LANE { values[lane] = 0; }
#endif
#if CONTIGUOUS
  const int source = source_of(position, 0, ARGUMENTS);
  if (source >= 0) {
    LOAD(WIDTH, x, source, values);
  }
#else
  EACH_LANE {
    const int source = source_of(position, lane, ARGUMENTS);
    if (source >= 0) {
      values[lane] = READ(x, source);
#ifdef ZEROS
      int zero = lane * zero_strides.at[RANK - 1];
      UNROLL for (int axis = 0; axis < RANK; ++axis) {
        zero += position[axis] * zero_strides.at[axis];
      }
      values[lane] -= READ(zeros, zero);
#endif
    }
  }
#endif
  finish(values, index, 0, ARGUMENTS);
}
