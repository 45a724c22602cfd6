// What the attention kernels share.

// Each tensor has a start, and strides for its batch, head, row and last axes.
#define ROW_START(t, head, row) \
  (t##_start + batch * t##_strides.at[0] + (head) * t##_strides.at[1] + (row) * t##_strides.at[2])

// What to subtract from scores. If all are -infinity, that leaves every weight zero.
INLINE float shift_for(float highest) { return highest == -INFINITY ? 0.0f : highest; }
