#include "memory/layout.hpp"

#include <algorithm>
#include <bit>

#include "base/arithmetic.hpp"
#include "base/error.hpp"

namespace ulna {
namespace {

using Space = Location::Space;

/// Memory that one or more values share.
struct Storage {
  Location location;
  MemoryBlock block;
  /// The storage that this one was written over, and is now a part of.
  int merged_into = -1;
};

class Planner {
 public:
  Planner(const Graph& graph, std::span<const std::vector<MemoryInfo>> needs)
      : graph_(graph), needs_(needs), storage_of_(graph.value_count(), -1) {
    storages_.reserve(graph.inputs.size() + 2 * graph.nodes.size());
  }

  MemoryLayout plan(const PackingStrategy* strategy) {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      storage_of_[graph_.inputs[i].id()] = add_storage({{Space::input, i}, {}});
    }
    for (int step = 0; step < std::ssize(graph_.nodes); ++step) {
      find_lifetimes(step);
    }
    place_outputs();
    for (int step = 0; step < std::ssize(graph_.nodes); ++step) {
      share_in_place(step);
    }
    MemoryLayout layout = pack_arena(strategy);
    layout.updates = std::move(updates_);
    layout.values = locations_of(storage_of_);
    layout.scratch = locations_of(scratch_of_);
    return layout;
  }

 private:
  int add_storage(const Storage& storage) {
    storages_.push_back(storage);
    return static_cast<int>(storages_.size()) - 1;
  }

  int add_block(const MemoryInfo& need, int step) {
    if (!std::has_single_bit(need.alignment)) {
      fail(ErrorKind::internal, "a workload asks for an alignment of {}", need.alignment);
    }
    const size_t size = round_up(need.size, need.alignment);
    return add_storage({{Space::arena, 0}, {size, need.alignment, step, step}});
  }

  int resolve(int index) const {
    return storages_[index].merged_into < 0 ? index : storages_[index].merged_into;
  }

  int storage_index(Value value) {
    int& index = storage_of_[value.id()];
    if (index < 0) {
      index = add_storage({{Space::constant, static_cast<size_t>(value.id())}, {}});
    }
    return resolve(index);
  }

  MemoryInfo need_of(int step, int slot) const {
    MemoryInfo need{slot, 0};
    for (const MemoryInfo& stated : needs_[step]) {
      if (stated.output_slot == slot) {
        need = stated;
      }
    }
    if (slot != MemoryInfo::scratch) {
      need.size = std::max(need.size, graph_.nodes[step]->outputs[slot].type().byte_size());
    }
    return need;
  }

  void find_lifetimes(int step) {
    const Node& node = *graph_.nodes[step];
    for (const Value input : node.inputs) {
      if (input) {
        storages_[storage_index(input)].block.last_step = step;
      }
    }
    for (int slot = 0; slot < std::ssize(node.outputs); ++slot) {
      const MemoryInfo need = need_of(step, slot);
      storage_of_[node.outputs[slot].id()] =
          need.sharing == Sharing::view
              ? storage_index(node.input(std::countr_zero(need.shared_inputs)))
              : add_block(need, step);
    }
    const MemoryInfo scratch = need_of(step, MemoryInfo::scratch);
    scratch_of_.push_back(scratch.size > 0 ? add_block(scratch, step) : -1);
  }

  /// An output is written straight into the caller's memory, unless it has a place elsewhere
  /// already or its workload wants more room than the caller gives.
  void place_outputs() {
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const Value output = graph_.outputs[i];
      Storage& storage = storages_[storage_index(output)];
      storage.block.last_step = static_cast<int>(graph_.nodes.size());
      if (storage.location.space == Space::arena && storage.block.alignment <= default_alignment &&
          storage.block.size == round_up(output.type().byte_size(), storage.block.alignment)) {
        storage.location = {Space::output, i};
      }
    }
  }

  /// Whether this step reads the storage for the last time, and only through the shared inputs.
  bool may_overwrite(int step, int index, uint32_t shared_inputs) {
    const Values& inputs = graph_.nodes[step]->inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool shared = i < 32 && (shared_inputs >> i & 1) != 0;
      if (inputs[i] && !shared && storage_index(inputs[i]) == index) {
        return false;
      }
    }
    return storages_[index].block.last_step == step;
  }

  void share_in_place(int step) {
    const Node& node = *graph_.nodes[step];
    for (const MemoryInfo& need : needs_[step]) {
      if (need.sharing != Sharing::in_place && need.sharing != Sharing::update) {
        continue;
      }
      const int output = storage_index(node.outputs[need.output_slot]);
      for (uint32_t bits = need.shared_inputs; bits != 0; bits &= bits - 1) {
        const int input = storage_index(node.input(std::countr_zero(bits)));
        if (!may_overwrite(step, input, need.shared_inputs)) {
          continue;
        }
        const Location& from = storages_[input].location;
        const Location& to = storages_[output].location;
        if (need.sharing == Sharing::update && from.space == Space::input &&
            to.space == Space::output) {
          updates_.push_back({static_cast<size_t>(step), from.position, to.position});
        } else if (from.space == Space::arena && try_merge(output, input)) {
          return;
        }
      }
    }
  }

  bool try_merge(int output, int input) {
    Storage& written = storages_[output];
    MemoryBlock& reused = storages_[input].block;
    if (written.location.space != Space::arena || written.block.size != reused.size ||
        written.block.alignment > reused.alignment) {
      return false;
    }
    reused.last_step = written.block.last_step;
    written.merged_into = input;
    return true;
  }

  MemoryLayout pack_arena(const PackingStrategy* strategy) {
    MemoryLayout layout;
    std::vector<MemoryBlock> blocks;
    std::vector<Storage*> owners;
    for (Storage& storage : storages_) {
      if (storage.location.space == Space::arena && storage.merged_into < 0) {
        blocks.push_back(storage.block);
        owners.push_back(&storage);
        layout.arena_alignment = std::max(layout.arena_alignment, storage.block.alignment);
      }
    }
    const std::vector<size_t> offsets = pack(blocks, strategy);
    layout.blocks.reserve(blocks.size());
    for (size_t i = 0; i < owners.size(); ++i) {
      owners[i]->location.position = offsets[i];
      layout.blocks.push_back({blocks[i], offsets[i]});
    }
    layout.arena_bytes = arena_size(blocks, offsets);
    layout.lower_bound_bytes = peak_live_bytes(blocks);
    return layout;
  }

  std::vector<Location> locations_of(const std::vector<int>& indices) const {
    std::vector<Location> locations;
    locations.reserve(indices.size());
    for (const int index : indices) {
      locations.push_back(index < 0 ? Location() : storages_[resolve(index)].location);
    }
    return locations;
  }

  const Graph& graph_;
  std::span<const std::vector<MemoryInfo>> needs_;
  std::vector<Storage> storages_;
  std::vector<int> storage_of_;
  std::vector<int> scratch_of_;
  std::vector<Update> updates_;
};

}  // namespace

MemoryLayout plan_memory(const Graph& graph, std::span<const std::vector<MemoryInfo>> needs,
                         const PackingStrategy* strategy) {
  return Planner(graph, needs).plan(strategy);
}

}  // namespace ulna
