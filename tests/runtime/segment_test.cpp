#include "backends/cpu/cpu_backend.hpp"
#include "backends/reference/reference_backend.hpp"
#include "base/elements.hpp"
#include "base/error.hpp"
#include "builder/builder.hpp"
#include "helpers/testing.hpp"
#include "lowering/lowering.hpp"
#include "runtime/context.hpp"

namespace ulna::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tensor floats(const std::vector<double>& values) {
  return tensor_of({DataType::float32, {std::ssize(values)}}, values);
}

Tensor integer(double value) { return tensor_of({DataType::int64, {}}, {value}); }

/// Runs routines that are written by hand, without a file format.
class Segments : public testing::Test {
 protected:
  Routine& routine(std::vector<Slot> inputs, std::vector<Slot> outputs) {
    return program->routines.emplace_back(
        Routine{std::vector<SlotInfo>(10), std::move(inputs), std::move(outputs), {}});
  }

  void add_instruction(Routine& routine, std::vector<Slot> inputs, Slot output,
                       const std::function<Value(Lowering&)>& lower) {
    const auto counted = [this, lower](Lowering& lowering) {
      ++instructions_lowered;
      lowering.set_output(0, lower(lowering));
    };
    routine.instructions.push_back({{"instruction", "Test"}, std::move(inputs), {output}, counted});
  }

  std::vector<double> run(const Routine& main, const std::vector<Tensor>& inputs) {
    if (!engine) {
      program->limits.loop_iterations = 100;
      std::vector<std::unique_ptr<Backend>> backends;
      backends.push_back(cpu::make_backend());
      backends.push_back(make_reference_backend());
      engine.emplace(program, std::make_shared<Devices>(std::move(backends)),
                     SessionOptions{.threads = 1});
      state.reset();
    }
    Registers registers(inputs.begin(), inputs.end());
    Tensor result;
    Meter meter(program->limits);
    Context context(*engine, state);
    context.start(meter, {});
    context.run(main, registers, [&](size_t, const TensorType& type) {
      result = Tensor(type.dtype, type.shape);
      return result.data();
    });
    return reals_of(result);
  }

  std::shared_ptr<Program> program = std::make_shared<Program>();
  std::optional<Engine> engine;
  State state{*program};
  int instructions_lowered = 0;
};

TEST_F(Segments, ResumeWithARunTimeValueAndAreCachedByIt) {
  Routine& main = routine({0, 1}, {4});
  add_instruction(main, {0}, 2, [](Lowering& lowering) { return lowering.input(0) * 2; });
  add_instruction(main, {1}, 3, [](Lowering& lowering) { return lowering.input(0) + 1; });
  add_instruction(main, {2, 3}, 4, [](Lowering& lowering) {
    return slice(lowering.input(0), 0, 0, lowering.known(lowering.input(1)).integers()[0]);
  });
  EXPECT_THAT(run(main, {floats({1, 2, 3}), integer(1)}), ElementsAre(2, 4));
  EXPECT_EQ(instructions_lowered, 4);
  EXPECT_THAT(run(main, {floats({1, 2, 3}), integer(0)}), ElementsAre(2));
  EXPECT_EQ(instructions_lowered, 5);
  EXPECT_THAT(run(main, {floats({5, 6, 7}), integer(1)}), ElementsAre(10, 12));
  EXPECT_THAT(run(main, {floats({5, 6, 7}), integer(-1)}), ElementsAre());
  EXPECT_EQ(instructions_lowered, 6);
}

TEST_F(Segments, NeverLowerABranchThatIsNotTaken) {
  Routine& good = routine({0}, {1});
  add_instruction(good, {0}, 1, [](Lowering& lowering) { return -lowering.input(0); });
  Routine& bad = routine({0}, {1});
  add_instruction(bad, {0}, 1, [](Lowering& lowering) { return reshape(lowering.input(0), {7}); });
  Routine& main = routine({0, 1}, {2});
  add_instruction(main, {0, 1}, 2, [&](Lowering& lowering) {
    lowering.call(lowering.known(lowering.input(1)).integers()[0] != 0 ? good : bad,
                  {lowering.input(0)});
    return Value();
  });
  EXPECT_THAT(run(main, {floats({1}), integer(1)}), ElementsAre(-1));
  EXPECT_THAT(error_of([&] {
                run(main, {floats({1}), integer(0)});
              }),
              HasSubstr("layer 'instruction' (Test)"));
  EXPECT_THAT(run(main, {floats({2}), integer(1)}), ElementsAre(-2));
}

TEST_F(Segments, RunALoopFromOneBodyPlan) {
  Routine& body = routine({0, 1, 2, 3}, {1, 4});
  add_instruction(body, {2, 3}, 4,
                  [](Lowering& lowering) { return lowering.input(0) + lowering.input(1); });
  Routine& main = routine({0, 1}, {2});
  add_instruction(main, {0, 1}, 2, [&](Lowering& lowering) {
    return lowering.run_loop(
        {&body, lowering.input(1), {}, {lowering.input(0)}, {lowering.input(0)}})[0];
  });
  EXPECT_THAT(run(main, {floats({2}), integer(50)}), ElementsAre(102));
  EXPECT_THAT(run(main, {floats({2}), integer(0)}), ElementsAre(2));
  EXPECT_EQ(instructions_lowered, 3);
  EXPECT_THAT(error_of([&] {
                run(main, {floats({2}), integer(101)});
              }),
              HasSubstr("loop_iterations"));
}

TEST_F(Segments, KeepStateBetweenRuns) {
  program->states = {Constant(floats({10}))};
  Routine& main = routine({0}, {1});
  add_instruction(main, {0}, 1, [](Lowering& lowering) {
    lowering.write_state(0, lowering.read_state(0) + lowering.input(0));
    return lowering.read_state(0);
  });
  EXPECT_THAT(run(main, {floats({1})}), ElementsAre(10));
  EXPECT_THAT(run(main, {floats({1})}), ElementsAre(11));
  state.reset();
  EXPECT_THAT(run(main, {floats({1})}), ElementsAre(10));
}

TEST_F(Segments, StopARoutineThatCallsItself) {
  Routine& main = routine({0}, {1});
  add_instruction(main, {0}, 1, [&](Lowering& lowering) {
    lowering.call(main, lowering.inputs());
    return Value();
  });
  EXPECT_THAT(error_of([&] { run(main, {floats({1})}); }), HasSubstr("past the limit nesting"));
}

TEST_F(Segments, PackAWeightOnceForAllShapes) {
  Routine& main = routine({0}, {2});
  main.slots[1].constant = Constant(Random(0).tensor({DataType::float32, {64, 32}}));
  add_instruction(main, {0, 1}, 2, [](Lowering& lowering) {
    return matmul(lowering.input(0), transpose(lowering.input(1) * 2, {1, 0}));
  });
  run(main, {Random(0).tensor({DataType::float32, {1, 32}})});
  const size_t packed = engine->weights().made_bytes();
  for (int64_t rows = 2; rows < 30; ++rows) {
    run(main, {Random(0).tensor({DataType::float32, {rows, 32}})});
  }
  EXPECT_GE(packed, 64 * 32 * 4);
  EXPECT_EQ(engine->weights().made_bytes(), packed);
}

}  // namespace
}  // namespace ulna::test
