#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include <ulna/model.hpp>

#include "base/limits.hpp"
#include "formats/tflite/call.hpp"
#include "lowering/generator.hpp"
#include "lowering/program.hpp"

namespace ulna::tflite {

struct Subgraph {
  const schema::SubGraph* table = nullptr;
  std::vector<Declaration> tensors;
  /// Its slots are the tensors' indices. Null until it has been read to the end.
  Routine* routine = nullptr;
};

/// Turns subgraphs into a program's routines, each when it is first named. So a subgraph that the
/// chosen signature never reaches costs nothing, and blocks nothing.
class Linker {
 public:
  Linker(const schema::Model& model, Program& program, const ModelOptions& options,
         ExternalBuffers external);

  /// Refuses a subgraph that calls itself.
  Subgraph& subgraph(int64_t index);

  /// An empty routine that lives as long as the program.
  Routine& add_routine() { return program_.routines.emplace_back(); }

  int add_generator(std::optional<uint32_t> seed) { return Generator::add_to(program_, seed); }

  /// The state that holds a resource variable.
  int variable(std::string_view container, std::string_view name);

  /// Appends an instruction to the program's initializer.
  void add_initializer(Instruction instruction);

 private:
  /// What the instructions point into.
  struct Storage {
    std::map<int64_t, Subgraph> subgraphs{};
    std::deque<Operator> operators{};
  };

  /// Returns its index in `Program::states`.
  int add_state(const Hash& key, const Constant& first_value);
  void charge(size_t bytes);
  void read_tensors(int64_t subgraph_index, Subgraph& subgraph, Routine& routine);
  Instruction read_instruction(const schema::Operator& table,
                               const std::vector<Declaration>& tensors);

  const schema::Model& model_;
  Program& program_;
  const ModelOptions& options_;
  ExternalBuffers external_;
  std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
  std::map<std::pair<std::string_view, std::string_view>, int> variables_;
  Routine* initializer_ = nullptr;
  Nesting nesting_;
  size_t bytes_read_ = 0;
};

}  // namespace ulna::tflite
