#pragma once

#include <armnn/IRuntime.hpp>

#include <ulna/runtime.hpp>

namespace ulna::compat {

/// Has the runtime take a backend's working memory from the application's allocator.
void use_allocator(const armnn::BackendId& backend,
                   const std::shared_ptr<armnn::ICustomAllocator>& allocator,
                   RuntimeOptions& options);

/// Whether it is CpuRef or CpuAcc, which are always there.
bool is_on_host(const armnn::BackendId& backend);

}  // namespace ulna::compat
