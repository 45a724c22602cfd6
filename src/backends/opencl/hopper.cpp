#include "backends/opencl/hopper.hpp"

#include <array>
#include <set>

#include "backends/opencl/kernel.hpp"

namespace ulna::opencl {
namespace {

/// The trap keeps the first form from ever passing for the kernel. It also spares the assembler all
/// that comes after it.
constexpr std::string_view hopper_mark = "trap; // For sm_90a: ";

void replace_all(std::string& text, std::string_view old, std::string_view with) {
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size())) {
    text.replace(at, old.size(), with);
  }
}

/// "%4, %5, %6"
std::string asm_operands(int64_t first, int64_t count) {
  std::vector<std::string> operands;
  for (int64_t i = first; i < first + count; ++i) {
    operands.push_back(format("%{}", i));
  }
  return join(operands);
}

}  // namespace

Parameters warpgroup_parameters(std::initializer_list<int64_t> columns) {
  Parameters parameters;
  parameters.define("HOPPER", format("\"{}\"", hopper_mark));
  for (const int64_t n : std::set(columns)) {
    const int64_t count = n / 2;
    std::vector<std::string> outputs;
    outputs.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      outputs.push_back(format("\"+f\"((sums)[{}])", i));
    }
    const std::string sums = asm_operands(0, count);
    parameters.define(format("SUMS_{}(sums)", n), join(outputs))
        .define(format("LOCAL_OPERANDS_{}", n),
                format("\"{{{}}}, {}\"", sums, asm_operands(count, 2)))
        .define(format("REGISTER_OPERANDS_{}", n),
                format("\"{{{}}}, {{{}}}, %{}\"", sums, asm_operands(count, 4), count + 4));
  }
  return parameters;
}

bool is_for_hopper(std::string_view source) {
  return source.find(hopper_mark) != std::string_view::npos;
}

std::string retarget_to_hopper(std::string ptx) {
  replace_all(ptx, hopper_mark, "");
  replace_all(ptx, ".target sm_90", ".target sm_90a");
  return ptx;
}

bool runs_warpgroups(const Device& device, Programs& programs, const DiskCache& cache) {
  try {
    std::array<int32_t, warpgroup_size> results{};
    const auto buffer = std::make_shared<Buffer>(device.allocate(sizeof(results), results.data()));
    Launch launch("hopper_check", {"warpgroups", "hopper_check"}, 1, warpgroup_size);
    launch.append(warpgroup_parameters({}))
        .define("ROOM", hopper_local_bytes)
        .writes("y", {DataType::int32, -1, buffer});
    Kernel kernel(launch, programs.build({&launch, 1}, device.traits(), cache)[0], device);
    kernel.bind({});
    Commands commands(device);
    kernel.enqueue(commands);
    commands.read(*buffer, 0, sizeof(results), results.data(), true);
    commands.finish();
    return results[0] == 1;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace ulna::opencl
