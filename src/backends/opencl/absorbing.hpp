#pragma once

#include "backends/common/neighbours.hpp"
#include "backends/opencl/chains.hpp"

// The nodes before an anchor that its kernel does too. With a few rows, as when a language model
// makes a token, repeating their work in each group costs less than a launch.

namespace ulna::opencl {

/// Up to here, a product reads compact weights as they are. With more, it widens them for a GEMM.
constexpr int64_t most_matvec_rows = 32;

/// Whether an Append can write into its cache: one with spare capacity, that comes from outside the
/// graph and leaves the part, and that nothing else reads.
bool appends_in_place(const Node& append, std::span<const int> readers, const Values& outputs);

/// What a BoundedAttention absorbs: the widening of 16-bit caches, and with one query, the Appends
/// to them and what computes the query and the new rows alone.
std::vector<const Node*> absorbed_by_attention(const Node& attention, const Subgraph& subgraph,
                                               const Values& outputs, const Neighbours& neighbours);

/// Says which chains read compact weights. Products of few rows among them absorb the normalisation
/// before them, and take a partner.
void fuse_compact_chains(std::vector<Chain>& chains, const Subgraph& subgraph);

}  // namespace ulna::opencl
