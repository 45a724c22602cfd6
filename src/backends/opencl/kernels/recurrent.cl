// One direction of op::Recurrent, whose formula it follows operation by operation. A work-group
// takes one row of the batch through all its steps, with the state in the results that are to hold
// its last value. An optional tensor t is there if t_TYPE is defined.
//
//   IS_rnn, IS_gru, ...  defined for the cell, by its name in op::Cell
//   gate_KIND, candidate_KIND, shown_KIND  the activations, as the macros below
//   DIAGONAL             1 if the weights are the diagonals of their matrices
//   NORM_WAYS            see op::Recurrence
//   LONG_SUMS            see carry.cl

#define WITHIN(x, limit) bounded(x, -(limit), limit)

INLINE float rational_tanh(float x) {
  const float s = x * x;
  return exact_divide(
      x * ((((s + 990.0f) * s + 135135.0f) * s + 4729725.0f) * s + 34459425.0f),
      (((s * 45.0f + 13860.0f) * s + 945945.0f) * s + 16216200.0f) * s + 34459425.0f);
}

// By the names of op::ActivationKind.
#define cell_sigmoid(x, a, b) sigmoid_for_plain(x)
#define cell_tanh(x, a, b) tanh(x)
#define cell_rational_sigmoid(x, a, b) (rational_tanh(WITHIN(x * 0.5f, tanh_reach)) * 0.5f + 0.5f)
#define cell_rational_tanh(x, a, b) rational_tanh(WITHIN(x, tanh_reach))
#define cell_clamp(x, a, b) bounded(x, a, b)
#define cell_affine(x, a, b) (a * x + b)
#define cell_elu(x, a, b) op_elu(x, a)
#define cell_hard_sigmoid(x, a, b) op_hard_sigmoid(x, a, b)
#define cell_leaky_relu(x, a, b) op_leaky_relu(x, a)
#define cell_scaled_tanh(x, a, b) (a * tanh(b * x))
#define cell_softplus(x, a, b) op_softplus(x)
#define cell_softsign(x, a, b) (x / (1.0f + fabs(x)))
#define cell_thresholded_relu(x, a, b) (x > a ? x : 0.0f)

#define ACTIVATION(name)                                   \
  INLINE float activate_##name(float sum, PARAMETERS) {    \
    const float x = WITHIN(sum, name##_limit);             \
    return name##_KIND(x, name##_alpha, name##_beta);      \
  }
ACTIVATION(gate)
ACTIVATION(candidate)
ACTIVATION(shown)

INLINE float in_steps(float x, float scale, float low, float high, float shift) {
  return scale == 0 ? x : bounded(quantize(x, scale, 0.0f), low, high) + shift;
}
#define ROUNDED(x, grid) in_steps(x, grid##_scale, grid##_low, grid##_high, grid##_shift)

// What one work-item writes and another reads after a barrier. The kernel's buffers are restricted,
// so without `volatile` a compiler could keep their values in registers across it.
typedef volatile global float* Shared;
#define MEET() barrier(CLK_GLOBAL_MEM_FENCE)
#define EACH(i, count) for (int i = get_local_id(0); i < (count); i += GROUP)

// Define `sum` as a row of a matrix times x.
#define FLOAT_DOT(matrix, row, x, depth)                 \
  float sum = 0, carried = 0;                            \
  for (int k = 0; k < depth; ++k) {                      \
    sum = mad(READ(matrix, row * depth + k), x[k], sum); \
    CARRY_AFTER(k, sum, carried)                         \
  }                                                      \
  sum = TOTAL(sum, carried);
#define INTEGER_DOT(matrix, scales, row, x, depth)      \
  int whole = 0;                                        \
  for (int k = 0; k < depth; ++k) {                     \
    whole += READ(matrix, row * depth + k) * (int)x[k]; \
  }                                                     \
  float sum = (float)whole * READ(scales, row);

INLINE float recur(int row, Shared x, PARAMETERS) {
#if DIAGONAL
  float sum = READ(weights, row) * x[row % units];
#elif defined(weight_scales_TYPE)
  INTEGER_DOT(weights, weight_scales, row, x, state)
#else
  FLOAT_DOT(weights, row, x, state)
#endif
#ifdef bias_TYPE
  sum += READ(bias, row);
#endif
  return sum;
}

// One step, whose sums start at `at`. `gates` and `inner` are room for `width` and `units` values.
#define STEP_PARAMETERS int at, Shared hidden, Shared cell, Shared gates, Shared inner, PARAMETERS

#if defined(IS_rnn)
INLINE void advance(STEP_PARAMETERS) {
  EACH(i, units) { gates[i] = WITHIN(READ(sums, at + i) + recur(i, hidden, ARGUMENTS), sum_limit); }
  MEET();
  EACH(i, units) { hidden[i] = ROUNDED(activate_candidate(gates[i], ARGUMENTS), output_grid); }
}
#elif defined(IS_gru) || defined(IS_gru_reset_after)
INLINE void advance(STEP_PARAMETERS) {
  EACH(i, units) {
    gates[i] = activate_gate(READ(sums, at + i) + recur(i, hidden, ARGUMENTS), ARGUMENTS);
    const int reset = units + i;
    gates[reset] = activate_gate(READ(sums, at + reset) + recur(reset, hidden, ARGUMENTS), ARGUMENTS);
#ifdef IS_gru
    inner[i] = gates[reset] * hidden[i];
#else
    inner[i] = hidden[i];
#endif
  }
  MEET();
  EACH(i, units) {
    float recalled = recur(2 * units + i, inner, ARGUMENTS);
#ifdef IS_gru_reset_after
    recalled *= gates[units + i];
#endif
    const float news = activate_candidate(READ(sums, at + 2 * units + i) + recalled, ARGUMENTS);
    hidden[i] = news + gates[i] * (hidden[i] - news);
  }
}
#else
#ifdef norm_scale_TYPE
// The square root, correctly rounded. OpenCL allows its own an error of 3 ulp.
INLINE float exact_root(float x) {
  const float rough = sqrt(x);
  const float near = fma(fma(-rough, rough, x), 0.5f / rough, rough);
  if (!isnormal(near)) {
    return rough;
  }
  const float rest = fma(-near, near, x);
  const float other = as_float(as_int(near) + (rest > 0 ? 1 : -1));
  return fabs(fma(-other, other, x)) < fabs(rest) ? other : near;
}

// The mean of x, or of its squared distances from `centre`.
INLINE float mean_of(Shared x, int size, bool is_squared, float centre) {
  float total = 0;
  for (int way = 0; way < NORM_WAYS; ++way) {
    float sum = 0;
    for (int i = way; i < size; i += NORM_WAYS) {
      const float term = x[i] - centre;
      sum += is_squared ? term * term : term;
    }
    total += sum;
  }
  return exact_divide(total, size);
}
#endif

// Adds the peephole to the sums of the gate that starts at `first`, and normalises them.
INLINE void settle(int first, Shared gates, Shared cell, PARAMETERS) {
#ifdef peepholes_TYPE
  EACH(i, first + units < width ? units : 0) {
    gates[first + i] += READ(peepholes, first + i) * cell[i];
  }
#endif
#ifdef norm_scale_TYPE
  MEET();
  const float mean = mean_of(gates + first, units, false, 0.0f);
  const float deviation = exact_root(mean_of(gates + first, units, true, mean) + norm_epsilon);
  MEET();
  EACH(i, units) {
    gates[first + i] = exact_divide(gates[first + i] - mean, deviation) * READ(norm_scale, first + i) +
                       READ(norm_bias, first + i);
  }
#endif
}

#ifdef projection_TYPE
INLINE float project(int row, Shared x, PARAMETERS) {
#ifdef projection_scales_TYPE
  INTEGER_DOT(projection, projection_scales, row, x, units)
#else
  FLOAT_DOT(projection, row, x, units)
#endif
#ifdef projection_bias_TYPE
  sum += READ(projection_bias, row);
#endif
  return WITHIN(sum, projection_limit);
}
#endif

INLINE void advance(STEP_PARAMETERS) {
  EACH(i, width) { gates[i] = WITHIN(READ(sums, at + i) + recur(i, hidden, ARGUMENTS), sum_limit); }
  MEET();
  settle(0, gates, cell, ARGUMENTS);
  settle(2 * units, gates, cell, ARGUMENTS);
#ifdef IS_lstm
  settle(3 * units, gates, cell, ARGUMENTS);
#endif
  EACH(i, units) {
    const float first = activate_gate(gates[i], ARGUMENTS);
#if defined(IS_lstm)
    const float admit = first, keep = activate_gate(gates[2 * units + i], ARGUMENTS);
#elif defined(IS_lstm_without_forget)
    const float admit = first, keep = 1.0f - first;
#else
    const float admit = 1.0f - first, keep = first;
#endif
    const float next =
        keep * cell[i] + admit * activate_candidate(gates[width - units + i], ARGUMENTS);
    cell[i] = ROUNDED(WITHIN(next, cell_limit), cell_grid) *
              (cell_grid_scale > 0 ? cell_grid_scale : 1.0f);
  }
  settle(units, gates, cell, ARGUMENTS);
  EACH(i, units) {
    const float y = activate_gate(gates[units + i], ARGUMENTS) * activate_shown(cell[i], ARGUMENTS);
#ifdef projection_TYPE
    inner[i] = ROUNDED(y, inner_grid);
#else
    hidden[i] = ROUNDED(y, output_grid);
#endif
  }
#ifdef projection_TYPE
  MEET();
  EACH(i, state) { hidden[i] = ROUNDED(project(i, inner, ARGUMENTS), output_grid); }
#endif
}
#endif

INLINE void record(int line, bool has_run, Shared hidden, Shared cell, PARAMETERS) {
  EACH(i, state) { WRITE(outputs, line * state + i, has_run ? hidden[i] : 0.0f); }
#ifdef cells_TYPE
  EACH(i, units) { WRITE(cells, line * units + i, has_run ? cell[i] : 0.0f); }
#endif
}

KERNEL(recurrent) {
  UNPACK_NUMBERS
  const int row = get_group_id(0);
  Shared gates = ADDRESS(work, row * (width + units));
  Shared hidden = ADDRESS(last_hidden, row * state);
  EACH(i, state) { hidden[i] = READ(first_hidden, row * state + i); }
#ifdef first_cell_TYPE
  Shared cell = ADDRESS(last_cell, row * units);
  EACH(i, units) { cell[i] = READ(first_cell, row * units + i); }
#else
  Shared cell = 0;
#endif
#ifdef lengths_TYPE
  const int count = clamp(READ(lengths, row), 0, steps);
#else
  const int count = steps;
#endif
  for (int time = count; time < steps; ++time) {
    record(time * batch + row, false, hidden, cell, ARGUMENTS);
  }
  for (int done = 0; done < count; ++done) {
    const int line = (backward ? count - 1 - done : done) * batch + row;
    MEET();
    advance(line * width, hidden, cell, gates, gates + width, ARGUMENTS);
    record(line, true, hidden, cell, ARGUMENTS);
  }
}
