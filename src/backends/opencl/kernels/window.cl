// Finds the element of x that a tap of a sliding window meets.
//
//   SPATIAL     the number of spatial axes; with none, x is a matrix
//   TRANSPOSED  defined if the window runs the other way, from the result to x
//
// x has `input` sizes, and `x_stride` elements in a pixel. The result has `output` sizes, and the
// window `window`, `strides`, `dilations` and `pads`.
//
// Offsets are unsigned, because those of the padding may wrap round.

// A pixel of the result, or a tap. The two add up to a place in x.
typedef struct {
  uint offset;
  int at[MOST(SPATIAL, 1)];
} Place;

INLINE Place pixel_at(int pixel, PARAMETERS) {
  Place place = {0};
  uint pitch = x_stride;
#if SPATIAL > 0
  UNROLL for (int axis = SPATIAL - 1; axis >= 0; --axis) {
    const int position = take(&pixel, output.at[axis]);
#ifdef TRANSPOSED
    place.at[axis] = position + pads.at[axis];
#else
    place.at[axis] = position * strides.at[axis] - pads.at[axis];
    place.offset += place.at[axis] * pitch;
#endif
    pitch *= input.at[axis];
  }
#endif
  place.offset += pixel * pitch;
  return place;
}

INLINE Place tap_at(int tap, int channel, PARAMETERS) {
  Place place = {channel};
#if SPATIAL > 0
  uint pitch = x_stride;
  UNROLL for (int axis = SPATIAL - 1; axis >= 0; --axis) {
    place.at[axis] = (axis == 0 ? tap : take(&tap, window.at[axis])) * dilations.at[axis];
#ifndef TRANSPOSED
    place.offset += place.at[axis] * pitch;
#endif
    pitch *= input.at[axis];
  }
#endif
  return place;
}

// Gives false for the padding.
INLINE bool locate(Place pixel, Place tap, int* offset, PARAMETERS) {
  bool inside = true;
  uint sum = pixel.offset + tap.offset;
#ifdef TRANSPOSED
  uint pitch = x_stride;
  UNROLL for (int axis = SPATIAL - 1; axis >= 0; --axis) {
    const int reach = pixel.at[axis] - tap.at[axis];
    const int position = reach / strides.at[axis];
    inside &= reach >= 0 && position * strides.at[axis] == reach && position < input.at[axis];
    sum += position * pitch;
    pitch *= input.at[axis];
  }
#elif SPATIAL > 0
  UNROLL for (int axis = 0; axis < SPATIAL; ++axis) {
    inside &= (uint)(pixel.at[axis] + tap.at[axis]) < (uint)input.at[axis];
  }
#endif
  *offset = inside ? sum : 0;
  return inside;
}
