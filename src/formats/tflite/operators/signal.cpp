// The Fourier transform, and the parts of its complex results, which lie along a last axis of 2.

#include "formats/tflite/definition.hpp"
#include "ops/fft.hpp"

namespace ulna::tflite {
namespace {

/// Cuts or zero-pads the last two axes to the given lengths, and transforms both. Of the last it
/// keeps the half that does not mirror the other.
void rfft_2d(const Call& call) {
  const Value x = call.input(0);
  const Dims lengths = call.dims(1);
  require(lengths.rank() == 2 && lengths[0] > 0 && lengths[1] > 0,
          "the lengths are {}, but must be two positive numbers", lengths);
  const int rows = normalize_axis(-2, x.rank());
  const Dims extra = concatenate(filled(rows, 0), {lengths[0] - x.dim(-2), lengths[1] - x.dim(-1)});
  const Value fitted = unsqueeze(pad(x, filled(x.rank(), 0), extra), {-1});
  const Value half = slice(apply(op::Fft{rows + 1}, {fitted}), rows + 1, 0, lengths[1] / 2 + 1);
  call.set_stored(lengths[0] > 1 ? apply(op::Fft{rows}, {half}) : half);
}

Value part_of(const Call& call, int part) {
  return squeeze(slice(call.stored(0), -1, part, 1), {-1});
}

template <int part>
void take_part(const Call& call) {
  call.set_stored(part_of(call, part));
}

void complex_abs(const Call& call) {
  const Value real = part_of(call, 0);
  const Value imaginary = part_of(call, 1);
  call.set_stored(unary(op::UnaryKind::sqrt, real * real + imaginary * imaginary));
}

void check_complex(const Operator& source) {
  require(source.input(0).meaning == Meaning::complex, "the input is {}, but must be COMPLEX64",
          source.input(0).type.dtype);
}

constexpr Definition signal_table[] = {
    {.name = "COMPLEX_ABS", .lower = complex_abs, .check = check_complex, .takes_complex = true},
    {.name = "IMAG", .lower = take_part<1>, .check = check_complex, .takes_complex = true},
    {.name = "REAL", .lower = take_part<0>, .check = check_complex, .takes_complex = true},
    {.name = "RFFT2D",
     .lower = rfft_2d,
     .limits = "The result can be reshaped, transposed and taken apart. As an output of the model "
               "it is float32, with a last axis of 2.",
     .takes_complex = true},
};

}  // namespace

Family signal_operators() { return signal_table; }

}  // namespace ulna::tflite
