#include "backends/opencl/relay.hpp"

#include <algorithm>
#include <utility>

#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

/// Each leg adds to the time for compiling.
constexpr size_t most_legs = 10;

/// A leg with more groups than this for each compute unit runs for about as long as a launch takes.
constexpr int64_t most_leg_groups_per_unit = 4;

/// A prompt runs too seldom to be worth the time for compiling a relay.
constexpr int64_t most_relayed_tokens = 4;

/// NVIDIA's driver takes 4 KiB, of which the relay needs a little itself.
constexpr size_t most_relayed_argument_bytes = 3800;

}  // namespace

/// Joins the legs' sources and parameters.
class RelayWriter {
 public:
  RelayWriter(std::span<const Launch> legs, const RelayMemory& memory)
      : memory_(memory), relay_("relay", {"relay"}, 0, legs[0].group_size) {
    std::string calls;
    std::string approach = "0";
    std::string turn = "0";
    for (const Launch& leg : legs) {
      const std::string name = format("leg{}", &leg - legs.data());
      add_source(leg, name);
      relay_.groups += leg.groups;
      relay_.board = std::max(relay_.board, leg.board);
      relay_.size(name + "_end", relay_.groups);
      calls += format(
          "if (ticket < {0}_end) {{ const Baton baton = {{ended, {1}, {2}}}; "
          "{0}(ticket - {1}, board, baton, {3}); }} else ",
          name, turn, approach, pass_parameters(leg, name));
      approach = std::exchange(turn, name + "_end");
    }
    relay_.writes("counters", memory.counters)
        .define("LEGS", calls + "{}")
        .define("BOARD", relay_.board);
  }

  Launch take() { return std::move(relay_); }

  static bool have_one_source(const Launch& a, const Launch& b) {
    return a.files == b.files && a.prelude() == b.prelude();
  }

 private:
  void add_source(Launch leg, const std::string& name) {
    leg.files.pop_back();
    leg.define("leg", name).define("finish", name + "_finish");
    relay_.embedded_source_ += leg.own_source() + leg.postlude();
  }

  /// Each buffer is one argument, however many legs use it. Gives its name.
  std::string pass_buffer(Operand operand) {
    operand.storage = DataType::uint8;
    operand.start = 0;
    const std::vector<Operand>& known = relay_.tensors();
    const auto found = std::ranges::find_if(known, [&](const Operand& other) {
      return other.tensor == operand.tensor && other.buffer == operand.buffer;
    });
    std::string name = format("b{}", found - known.begin());
    if (found == known.end()) {
      relay_.writes(name, operand);
    }
    return name;
  }

  /// Gives the arguments of the call.
  std::string pass_parameters(const Launch& leg, const std::string& name) {
    std::vector<std::string> arguments;
    for (size_t i = 0; i < leg.tensors_.size(); ++i) {
      const Operand& operand = leg.tensors_[i];
      const int64_t offset = operand.buffer ? -1 : memory_.offsets[operand.tensor];
      arguments.push_back(format("({})ADDRESS({}, 0)", leg.buffers_[i].type,
                                 pass_buffer(offset < 0 ? operand : memory_.arena)));
      const auto element_bytes = static_cast<int64_t>(size_of(operand.storage));
      relay_.size(format("{}_{}_offset", name, leg.buffers_[i].name),
                  std::max<int64_t>(offset, 0) / element_bytes + operand.start);
    }
    for (const auto& field : leg.fields()) {
      arguments.push_back(format("{}_{}", name, field.name));
    }
    for (const auto& number : leg.numbers_) {
      relay_.numbers_.push_back({number.type, format("{}_{}", name, number.name)});
    }
    relay_.words_.insert(relay_.words_.end(), leg.words_.begin(), leg.words_.end());
    return join(arguments);
  }

  const RelayMemory& memory_;
  Launch relay_;
};

int leg_group_size(const Traits& traits) {
  // Fewer groups have fewer tickets to take, and fewer copies of their input to read.
  return traits.has_inline_ptx ? std::min(256, traits.group_size) : traits.usual_group_size();
}

Launch leg_launch(std::vector<std::string_view> files, int64_t groups, int64_t board,
                  int64_t tokens, const Traits& traits) {
  const std::string_view name = files.back();
  files.insert(files.begin(), "leg");
  files.emplace_back("leg_alone");
  Launch launch(name, std::move(files), groups, leg_group_size(traits));
  const int64_t vectors = std::max<int64_t>(ceil_div(board, 4), 1);
  if (tokens <= most_relayed_tokens && groups <= most_leg_groups_per_unit * traits.compute_units) {
    launch.board = vectors;
  }
  launch.define("NAME", name)
      .define("BOARD", vectors)
      .define("IN_WARPS", traits.has_inline_ptx && launch.group_size >= 32);
  return launch;
}

size_t relay_length(std::span<const Launch> launches) {
  size_t length = 0;
  size_t bytes = 0;
  for (const Launch& launch : launches.first(std::min(launches.size(), most_legs))) {
    bytes += launch.argument_bytes();
    // It ends where its first leg comes again, so that layers which are alike share a program.
    if (launch.board == 0 || bytes > most_relayed_argument_bytes ||
        (length > 0 && RelayWriter::have_one_source(launch, launches[0]))) {
      break;
    }
    ++length;
  }
  return std::max<size_t>(length, 1);
}

Launch relay_of(std::span<const Launch> legs, std::span<const Launch> earlier,
                const RelayMemory& memory) {
  Launches all(legs.begin(), legs.end());
  if (std::ranges::mismatch(legs, earlier, RelayWriter::have_one_source).in1 == legs.end()) {
    for (const Launch& leg : earlier.subspan(legs.size())) {
      all.emplace_back(leg).groups = 0;
    }
  }
  return RelayWriter(all, memory).take();
}

}  // namespace ulna::opencl
