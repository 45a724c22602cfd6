#pragma once

#include <vector>

#include "hosts/onnxruntime/nodes.hpp"

namespace ulna::ort {

/// The nodes that Ulna takes of a graph, in groups that can each become one node: no path leaves a
/// group and enters it again. The log gets the reason for each node that stays with the host.
std::vector<HostNodes> claim_nodes(const Host& host, const OrtGraph* graph,
                                   const OrtLogger* logger);

}  // namespace ulna::ort
