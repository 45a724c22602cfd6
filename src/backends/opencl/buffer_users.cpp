#include "backends/opencl/buffer_users.hpp"

#include <mutex>
#include <vector>

#include "base/error.hpp"

namespace ulna::opencl {
namespace {

struct UsersFirst {
  Handle<cl_mem> memory;
  std::vector<std::weak_ptr<BufferUser>> users{};
  /// Several sessions may read one tensor at once.
  std::unique_ptr<std::mutex> mutex = std::make_unique<std::mutex>();

  void operator()(cl_mem /*handle*/) {
    for (const std::weak_ptr<BufferUser>& user : users) {
      if (const std::shared_ptr<BufferUser> living = user.lock()) {
        living->release();
      }
    }
    memory.reset();  // A deleter lives as long as any weak pointer does.
  }
};

}  // namespace

Handle<cl_mem> tracking_users(Handle<cl_mem> memory) {
  cl_mem handle = memory.get();
  return {handle, UsersFirst{std::move(memory)}};
}

void add_user(const Handle<cl_mem>& memory, std::weak_ptr<BufferUser> user) {
  UsersFirst* deleter = std::get_deleter<UsersFirst>(memory);
  if (deleter == nullptr) {
    fail(ErrorKind::internal, "a buffer does not track its users");
  }
  const std::lock_guard lock(*deleter->mutex);
  std::erase_if(deleter->users, [](const auto& other) { return other.expired(); });
  deleter->users.push_back(std::move(user));
}

}  // namespace ulna::opencl
