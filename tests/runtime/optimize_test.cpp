#include <functional>

#include "backends/reference/reference_backend.hpp"
#include "base/error.hpp"
#include "builder/builder.hpp"
#include "helpers/testing.hpp"
#include "planner/partition.hpp"
#include "planner/plan.hpp"

namespace ulna::test {
namespace {

using op::UnaryKind;
using testing::ElementsAre;
using testing::HasSubstr;

bool is_unary(const Node& node, UnaryKind kind) {
  const auto* unary = node.op.as<op::Unary>();
  return unary != nullptr && unary->kind == kind;
}

/// Claims every Unary. It compiles a chain of negations into one node, runs `abs` untouched, fails
/// `exp` when it is offered, and fails the rest when their workloads are made.
class TestBackend final : public Backend {
 public:
  const BackendInfo& info() const override { return info_; }

  std::optional<std::string> objection(const Node& node) const override {
    return node.op.as<op::Unary>() != nullptr ? std::nullopt : std::optional("not unary");
  }

  SubgraphAnswer optimize(const Subgraph& subgraph, const CompileContext&) const override {
    SubgraphAnswer answer;
    for (const Node* node : subgraph.nodes) {
      if (is_unary(*node, UnaryKind::negate)) {
        add_negation(*node, subgraph, answer);
      } else if (is_unary(*node, UnaryKind::exp)) {
        answer.failures.push_back({{node}, "exp would not compile"});
      } else {
        answer.untouched.push_back(node);
      }
    }
    for (SubgraphAnswer::Substitution& part : answer.substitutions) {
      const float sign = part.nodes.size() % 2 == 0 ? 1 : -1;
      part.compiled = {
          {part.inputs[0].type()}, {part.outputs[0].type()}, std::make_shared<float>(sign)};
    }
    spoil(answer);
    return answer;
  }

  WorkloadPtr create_workload(const Node& node, const CompileContext&) const override {
    if (const auto* compiled = node.op.as<op::PreCompiled>()) {
      const float sign = *static_cast<const float*>(compiled->object.get());
      return std::make_shared<Map>(node, [sign](float x) { return sign * x; });
    }
    if (!is_unary(node, UnaryKind::abs)) {
      unsupported("no workload");
    }
    return std::make_shared<Map>(node, [](float x) { return std::abs(x); });
  }

  std::function<void(SubgraphAnswer&)> spoil = [](SubgraphAnswer&) {};

 private:
  struct Map final : Workload {
    Map(const Node& node, std::function<float(float)> function)
        : count(node.output().count()), function(std::move(function)) {}
    void run(const Invocation& call) const override {
      std::transform(call.input<float>(0), call.input<float>(0) + count, call.output<float>(),
                     function);
    }
    int64_t count;
    std::function<float(float)> function;
  };

  static void add_negation(const Node& node, const Subgraph& subgraph, SubgraphAnswer& answer) {
    for (SubgraphAnswer::Substitution& part : answer.substitutions) {
      if (part.outputs[0] == node.input(0) && subgraph.readers[node.input(0).id()] == 1) {
        part.nodes.push_back(&node);
        part.outputs = node.outputs;
        return;
      }
    }
    answer.substitutions.push_back({{&node}, node.inputs, node.outputs, {}});
  }

  BackendInfo info_{.name = "test", .device = "", .instruction_set = "", .precisions = {}};
};

class Optimize : public testing::Test {
 protected:
  /// Plans the graph, checks its results against the plain evaluation, and gives each node's
  /// backend.
  std::vector<std::string> backends_used() {
    const Tensor input = Random(0).tensor(x.type());
    const std::vector<Tensor> expected = evaluate(graph, {input});
    const Plan plan(graph, backends, {weights, threads});

    std::vector<Tensor> results;
    std::vector<void*> outputs;
    for (const TensorType& type : plan.output_types()) {
      outputs.push_back(results.emplace_back(type.dtype, type.shape).data());
    }
    const void* inputs[] = {input.data()};
    std::vector<void*> operands(plan.most_operands());
    const std::shared_ptr<void> arena = allocate(plan.arena_bytes());
    plan.run({inputs, outputs, static_cast<std::byte*>(arena.get()), operands.data()}, threads);
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(agree(results[i], expected[i]));
    }

    std::vector<std::string> names;
    for (const NodePlacement& placement : plan.placements()) {
      names.push_back(placement.backend->info().name);
      reasons.push_back(placement.reason);
    }
    return names;
  }

  TestBackend test_backend;
  std::unique_ptr<Backend> reference = make_reference_backend();
  std::vector<const Backend*> backends{&test_backend, reference.get()};
  WeightCache weights;
  ThreadPool threads{1};
  Graph graph;
  Value x = graph.add_input({DataType::float32, {5}});
  std::vector<std::string> reasons;
};

TEST_F(Optimize, SplicesOneNodeInForACompiledPart) {
  graph.outputs = {unary(UnaryKind::abs, -(-(-x))) + x};
  EXPECT_THAT(backends_used(), ElementsAre("test", "test", "test", "test", "reference"));
  ASSERT_EQ(graph.nodes.size(), 3);
  EXPECT_EQ(graph.nodes[0]->op.name(), "PreCompiled");
  EXPECT_EQ(reasons[4], "test: not unary");
}

TEST_F(Optimize, PassesWhatFailsToTheNextBackend) {
  graph.outputs = {-unary(UnaryKind::tanh, unary(UnaryKind::exp, -x))};
  EXPECT_THAT(backends_used(), ElementsAre("test", "reference", "reference", "test"));
  EXPECT_THAT(reasons, ElementsAre("", "test: exp would not compile", "test: no workload", ""));
}

TEST_F(Optimize, FollowsTheOrderOfPreference) {
  std::swap(backends[0], backends[1]);
  graph.outputs = {-x};
  EXPECT_THAT(backends_used(), ElementsAre("reference"));
}

TEST_F(Optimize, ListsEveryLayerThatNoBackendTakes) {
  backends.pop_back();
  graph.layer = {"grow", "Exp"};
  const Value grown = unary(UnaryKind::exp, x);
  graph.layer = {"sum", "Add"};
  graph.outputs = {grown + x};
  const std::string message = error_of([&] { backends_used(); });
  EXPECT_THAT(message, HasSubstr("layer 'grow' (Exp): no backend takes it: test: exp would not"));
  EXPECT_THAT(message, HasSubstr("layer 'sum' (Add)"));
}

TEST_F(Optimize, WritesOutputsThatAreInputsConstantsOrRepeats) {
  const Value y = -x;
  graph.outputs = {x, y, y, full(graph, x.type(), 2)};
  EXPECT_THAT(backends_used(), ElementsAre("test"));
}

struct BadAnswer {
  const char* reason;
  void (*spoil)(SubgraphAnswer& answer);
};

class BadAnswers : public Optimize, public testing::WithParamInterface<BadAnswer> {};

TEST_P(BadAnswers, SendTheWholePartOn) {
  test_backend.spoil = GetParam().spoil;
  graph.outputs = {-unary(UnaryKind::abs, -x)};
  EXPECT_THAT(backends_used(), testing::Each("reference"));
  EXPECT_THAT(reasons[0], HasSubstr(GetParam().reason));
}

void merge_the_two_parts(SubgraphAnswer& answer) {
  auto& [nodes, inputs, outputs, compiled] = answer.substitutions[0];
  const SubgraphAnswer::Substitution& second = answer.substitutions[1];
  nodes.push_back(second.nodes[0]);
  inputs.push_back(second.inputs[0]);
  outputs.push_back(second.outputs[0]);
  compiled.input_types.push_back(inputs[1].type());
  compiled.output_types.push_back(outputs[1].type());
  answer.substitutions.pop_back();
}

constexpr BadAnswer bad_answers[] = {
    {"0 inputs in place of 1",
     [](SubgraphAnswer& a) { a.substitutions[0].compiled.input_types = {}; }},
    {"int8[5] in place of float32[5]",
     [](SubgraphAnswer& a) { a.substitutions[0].compiled.output_types[0].dtype = DataType::int8; }},
    {"float32[6] in place of float32[5]",
     [](SubgraphAnswer& a) { a.substitutions[0].compiled.input_types[0].shape = {6}; }},
    {"accounts for 2 of 3", [](SubgraphAnswer& a) { a.untouched.clear(); }},
    {"names a node twice", [](SubgraphAnswer& a) { a.untouched.push_back(a.untouched[0]); }},
    {"leaves out an input",
     [](SubgraphAnswer& a) { a.substitutions[0].inputs = a.substitutions[1].inputs; }},
    {"hides a tensor",
     [](SubgraphAnswer& a) {
       a.substitutions[0].outputs.clear();
       a.substitutions[0].compiled.output_types.clear();
     }},
    {"cycle", merge_the_two_parts},
    {"device lost", [](SubgraphAnswer&) { fail(ErrorKind::device, "device lost"); }},
};

INSTANTIATE_TEST_SUITE_P(, BadAnswers, testing::ValuesIn(bad_answers));

TEST(Partition, NeverMakesACycle) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Random random(seed);
    Graph graph;
    Values values{graph.add_input({DataType::float32, {1}})};
    std::vector<int> owners;
    for (int i = 0; i < 30; ++i) {
      const auto any = [&] { return values[random.integer(std::max(0, i - 6), i)]; };
      values.push_back(any() + any());
      owners.push_back(static_cast<int>(random.integer(0, 2)));
    }
    // Parts can run whole, in the order given.
    std::vector<bool> done(graph.node_count());
    for (const std::vector<const Node*>& part : partition(graph, owners)) {
      for (const Node* node : part) {
        ASSERT_EQ(owners[node->id], owners[part[0]->id]);
        for (const Value input : node->inputs) {
          ASSERT_TRUE(input.producer() == nullptr || done[input.producer()->id]);
        }
        done[node->id] = true;
      }
    }
    ASSERT_THAT(done, testing::Each(true));
  }
}

}  // namespace
}  // namespace ulna::test
