// Gathers rows of a compact matrix w, as an embedding does. See indices.cl for `indices`.

KERNEL(lookup) {
  UNPACK_NUMBERS
  const int index = get_global_id(0) * 4;
  if (index < count) {
    int pick = index;
    const int first = take(&pick, depth);
    const int row = place_of_tuple(0, pick, ARGUMENTS);
    float weights[4];
    WIDEN4(w, row, first, weights)
    finish(weights, index, 0, ARGUMENTS);
  }
}
