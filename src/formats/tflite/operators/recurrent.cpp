// Recurrent operators: which of their inputs are which, and how their sequences are laid out.

#include "formats/tflite/cells.hpp"
#include "formats/tflite/definition.hpp"

namespace ulna::tflite {
namespace {

constexpr CellInputs rnn_inputs{.weights = 1, .state = 4};
constexpr CellInputs lstm_inputs{.weights = 1, .state = 18, .norms = 20};

/// From the operator's layout to [time, batch, features], or back.
Value swap_layout(Value sequence, bool time_major) {
  require_rank(sequence, 3, "the sequence");
  return time_major ? sequence : transpose(sequence, {1, 0, 2});
}

Sequence sequence_at(const Call& call, size_t index, bool time_major) {
  return {index, swap_layout(call.stored(index), time_major)};
}

Sequence single_step(const Call& call) {
  require_rank(call.stored(0), 2, "the input");
  return {0, unsqueeze(call.stored(0), {0})};
}

/// A second input with weights feeds both directions. One without is the backward one's input.
template <class Options, class Run>
void run_both_ways(const Call& call, const CellInputs& forward, const CellInputs& backward,
                   size_t second_input, const Run& run) {
  const bool time_major = call.options<Options>().time_major();
  const Sequence x = sequence_at(call, 0, time_major);
  const bool has_second =
      call.source.has_input(second_input) && call.stored(second_input).count() > 0;
  const Sequence second = has_second ? sequence_at(call, second_input, time_major) : Sequence();
  // The forward direction's last such weights tell, since an LSTM may lack its first.
  const bool weighted = call.source.has_input(backward.auxiliary_weights - 1);
  const Sequence auxiliary = weighted ? second : Sequence();
  const Values outputs = run(
      {{forward, x, auxiliary}, {backward, has_second && !weighted ? second : x, auxiliary, true}});
  const Value ahead = swap_layout(outputs[0], time_major);
  const Value back = swap_layout(outputs[1], time_major);
  if (call.options<Options>().merge_outputs()) {
    call.set_stored(concat({ahead, back}, -1));
  } else {
    call.set_stored(ahead, 0);
    call.set_stored(back, 1);
  }
}

void rnn(const Call& call) {
  const Activation activation = call.options<schema::RNNOptions>().fused_activation_function();
  call.set_stored(squeeze(run_rnn(call, {{rnn_inputs, single_step(call)}}, activation)[0], {0}));
}

void sequence_rnn(const Call& call) {
  const auto& options = call.options<schema::SequenceRNNOptions>();
  const Direction direction{rnn_inputs, sequence_at(call, 0, options.time_major())};
  const Values outputs = run_rnn(call, {direction}, options.fused_activation_function());
  call.set_stored(swap_layout(outputs[0], options.time_major()));
}

void bidirectional_rnn(const Call& call) {
  using Options = schema::BidirectionalSequenceRNNOptions;
  const Activation activation = call.options<Options>().fused_activation_function();
  run_both_ways<Options>(
      call, {.weights = 1, .state = 4, .auxiliary_weights = 10},
      {.weights = 5, .state = 8, .auxiliary_weights = 11}, 9,
      [&](const std::vector<Direction>& both) { return run_rnn(call, both, activation); });
}

template <class Options>
LstmOptions lstm_options(const Call& call) {
  const auto& options = call.options<Options>();
  return {options.fused_activation_function(), options.cell_clip(), options.proj_clip()};
}

void check_lstm(const Operator& source) {
  check_fused<schema::LSTMOptions>(source);
  if (source.options<schema::LSTMOptions>().kernel_type() != schema::LSTMKernelType::FULL) {
    unsupported("the kernel is BASIC; only FULL is supported");
  }
}

void lstm(const Call& call) {
  const LstmOptions options = lstm_options<schema::LSTMOptions>(call);
  call.set_stored(squeeze(run_lstm(call, {{lstm_inputs, single_step(call)}}, options)[0], {0}));
}

void sequence_lstm(const Call& call) {
  using Options = schema::UnidirectionalSequenceLSTMOptions;
  const bool time_major = call.options<Options>().time_major();
  const Direction direction{lstm_inputs, sequence_at(call, 0, time_major)};
  call.set_stored(
      swap_layout(run_lstm(call, {direction}, lstm_options<Options>(call))[0], time_major));
}

void bidirectional_lstm(const Call& call) {
  using Options = schema::BidirectionalSequenceLSTMOptions;
  const LstmOptions options = lstm_options<Options>(call);
  run_both_ways<Options>(
      call, {.weights = 1, .state = 35, .auxiliary_weights = 40},
      {.weights = 18, .state = 37, .auxiliary_weights = 44}, 39,
      [&](const std::vector<Direction>& both) { return run_lstm(call, both, options); });
}

/// Each filter remembers its last responses and weighs them over time. A unit sums `rank` filters.
void svdf(const Call& call) {
  enum Input : size_t { data, feature_weights, time_weights, bias, state };
  const Value over_time = call.weights(time_weights, data);
  require_rank(over_time, 2, "the matrix of time weights");
  const Value response = linear(call.input(data), call.matrix(feature_weights, data));
  const int64_t batch = response.dim(0);
  const Declaration& tensor = call.source.input(state);
  const Value old = reshape(call.stored(state), concatenate({batch}, over_time.shape()));
  const Value memory =
      concat({slice(old, 2, 1, old.dim(2) - 1), unsqueeze(to_stored(response, tensor), {2})}, 2);
  call.update_variable(state, memory);

  const int64_t rank = call.options<schema::SVDFOptions>().rank();
  require(rank > 0, "the rank is {}, but must be positive", rank);
  const Value terms = reshape(to_real(memory, tensor) * over_time, {batch, -1, rank, old.dim(2)});
  const Value sum = reduce(op::ReduceKind::sum, terms, {2, 3}, false);
  const Value offset = call.bias(bias, state, time_weights);
  call.set_activated<schema::SVDFOptions>(offset ? sum + offset : sum);
}

constexpr Definition recurrent_table[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm,
     check_fused<schema::BidirectionalSequenceLSTMOptions>},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn,
     check_fused<schema::BidirectionalSequenceRNNOptions>},
    {"LSTM", lstm, check_lstm, "The FULL kernel: float, hybrid, or int8 with int16 gates."},
    {"RNN", rnn, check_fused<schema::RNNOptions>},
    {"SVDF", svdf, check_fused<schema::SVDFOptions>},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm,
     check_fused<schema::UnidirectionalSequenceLSTMOptions>},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn, check_fused<schema::SequenceRNNOptions>},
};

}  // namespace

Family recurrent_operators() { return recurrent_table; }

}  // namespace ulna::tflite
