#include "backends/plugin/plugin_backend.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "backends/plugin/compiled_part.hpp"
#include "backends/plugin/view.hpp"
#include "memory/memory_manager.hpp"

namespace ulna::plugin {
namespace {

class PluginMemoryManager final : public MemoryManager {
 public:
  PluginMemoryManager(std::shared_ptr<const Library> library, std::shared_ptr<Allocator> allocator)
      : MemoryManager(std::move(allocator)), library_(std::move(library)) {}

 private:
  std::shared_ptr<void> take(size_t bytes, size_t alignment) override {
    if (bytes == 0) {
      return allocate(0);
    }
    void* memory = library_->functions().acquire(library_->state(), bytes, alignment);
    if (memory == nullptr) {
      fail(ErrorKind::device, "the backend '{}' could not acquire {} bytes",
           library_->functions().name, bytes);
    }
    return {memory, [library = library_, bytes](void* held) {
              library->functions().release(library->state(), held, bytes);
            }};
  }

  /// Only the plug-in knows what the address stands for.
  std::shared_ptr<void> adopt(std::shared_ptr<void> memory, size_t, size_t) override {
    return memory;
  }

  std::shared_ptr<const Library> library_;
};

class PluginBackend final : public Backend {
 public:
  PluginBackend(const std::shared_ptr<Library>& library, Log log)
      : library_(library), info_(library->start()), log_(std::move(log)) {}

  const BackendInfo& info() const override { return info_; }
  const void* device() const override { return this; }

  std::unique_ptr<MemoryManager> create_memory_manager(
      std::shared_ptr<Allocator> allocator) const override {
    return std::make_unique<PluginMemoryManager>(library_, std::move(allocator));
  }

  std::optional<std::string> objection(const Node& node) const override {
    if (!is_shown(node)) {
      return format("plug-ins are not offered {}", node.op.name());
    }
    // The interface has no number for that type.
    const auto is_bfloat16 = [](Value x) { return x && x.dtype() == DataType::bfloat16; };
    if (std::ranges::any_of(node.inputs, is_bfloat16) ||
        std::ranges::any_of(node.outputs, is_bfloat16)) {
      return "plug-ins take no bfloat16";
    }
    return has_empty_tensor(node) ? std::optional("plug-ins take no empty tensors") : std::nullopt;
  }

  SubgraphAnswer optimize(const Subgraph& subgraph, const CompileContext&) const override {
    SubgraphAnswer answer;
    for (auto& [number, nodes] : claim(subgraph)) {
      if (number < 0) {
        answer.failures.push_back({std::move(nodes), "it does not claim the layer"});
        continue;
      }
      try {
        answer.substitutions.push_back(compile({nodes, subgraph.readers}));
      } catch (const Error& error) {
        log_(LogLevel::warning, "the backend '{}' failed to compile {}: {}", info_.name,
             nodes[0]->layer, error.what());
        answer.failures.push_back({std::move(nodes), error.what()});
      }
    }
    return answer;
  }

  WorkloadPtr create_workload(const Node& node, const CompileContext&) const override {
    return std::static_pointer_cast<const Workload>(node.op.as<op::PreCompiled>()->object);
  }

 private:
  /// The nodes, by the number of their part.
  std::map<int32_t, std::vector<const Node*>> claim(const Subgraph& subgraph) const {
    std::vector<int32_t> numbers(subgraph.nodes.size(), -1);
    const View view(subgraph, Boundary(subgraph));
    library_->functions().claim(library_->state(), view.get(), numbers.data());
    std::map<int32_t, std::vector<const Node*>> parts;
    for (size_t i = 0; i < numbers.size(); ++i) {
      parts[numbers[i]].push_back(subgraph.nodes[i]);
    }
    return parts;
  }

  SubgraphAnswer::Substitution compile(const Subgraph& part) const {
    const Boundary boundary(part);
    const WorkloadPtr workload = std::make_shared<CompiledPart>(library_, part, boundary);
    return {{part.nodes.begin(), part.nodes.end()},
            boundary.inputs,
            boundary.outputs,
            {types_of(boundary.inputs), types_of(boundary.outputs), workload}};
  }

  std::shared_ptr<const Library> library_;
  BackendInfo info_;
  Log log_;
};

}  // namespace

std::vector<std::string> libraries_at(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  if (error) {
    fail(ErrorKind::invalid_option, "the plug-in path '{}' is not valid: {}", path,
         error.message());
  }
  const fs::directory_iterator folder(absolute, error);
  if (error) {
    return {absolute};
  }
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : folder) {
    if (entry.path().extension() == ".so") {
      paths.push_back(entry.path());
    }
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::unique_ptr<Backend> make_backend(const std::string& path,
                                      const std::vector<std::string>& taken_names, const Log& log) {
  const auto library = std::make_shared<Library>(path);
  const std::string_view name = library->functions().name;
  if (std::find(taken_names.begin(), taken_names.end(), name) != taken_names.end()) {
    fail(ErrorKind::device, "there is a backend named '{}' already", name);
  }
  return std::make_unique<PluginBackend>(library, log);
}

}  // namespace ulna::plugin
