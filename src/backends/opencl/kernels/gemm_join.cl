// Adds up the partial sums of a split GEMM, in a fixed order, and finishes them; see gemm.cl.

KERNEL(gemm_join) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * 4;
  if (index >= count) {
    return;
  }
  int batch = index;
  const int column = take(&batch, partial_columns);
  const int row = take(&batch, partial_rows);
  if (column >= columns) {
    return;
  }
  Sum4 sums = 0;
#pragma unroll 4
  for (int split = 0; split < split_count; ++split) {
    sums += READ4(partial, split * count + index);
  }
  finish_sums(sums, batch, row, column, ARGUMENTS);
}
