#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/common/backend.hpp"
#include "base/log.hpp"

namespace ulna::plugin {

/// The shared libraries that a path stands for: itself, or those in it if it is a folder. The paths
/// are absolute, so that the loader searches nowhere.
std::vector<std::string> libraries_at(const std::string& path);

/// Opens a plug-in and starts its device. Refuses one whose name is taken.
std::unique_ptr<Backend> make_backend(const std::string& path,
                                      const std::vector<std::string>& taken_names, const Log& log);

}  // namespace ulna::plugin
