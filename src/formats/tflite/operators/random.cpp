#include "formats/tflite/definition.hpp"
#include "formats/tflite/linker.hpp"
#include "lowering/generator.hpp"

namespace ulna::tflite {
namespace {

/// Two seeds of zero ask for fresh numbers in each session.
void link_generator(Operator& source, Linker& linker) {
  const auto& options = source.options<schema::RandomOptions>();
  std::optional<uint32_t> seed;
  if (options.seed() != 0 || options.seed2() != 0) {
    seed = static_cast<uint32_t>(Hash::Bucket()(Hash().add(options.seed()).add(options.seed2())));
  }
  source.state = linker.add_generator(seed);
}

template <op::Distribution distribution>
void draw_numbers(const Call& call) {
  call.set_output(Generator(call.lowering, call.source.state).draw(distribution, call.dims(0)));
}

void multinomial(const Call& call) {
  const Generator generator(call.lowering, call.source.state);
  call.set_stored(generator.draw_classes(call.input(0), call.integer(1), call.output_type()));
}

constexpr std::string_view generator_note = "Seeds repeat the numbers, but they are not LiteRT's.";

constexpr Definition random_table[] = {
    {"MULTINOMIAL", multinomial, nullptr, generator_note, link_generator},
    {"RANDOM_STANDARD_NORMAL", draw_numbers<op::Distribution::normal>, nullptr, generator_note,
     link_generator},
    {"RANDOM_UNIFORM", draw_numbers<op::Distribution::uniform>, nullptr, generator_note,
     link_generator},
};

}  // namespace

Family random_operators() { return random_table; }

}  // namespace ulna::tflite
