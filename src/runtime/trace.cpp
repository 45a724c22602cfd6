#include <algorithm>
#include <nlohmann/json.hpp>

#include <ulna/profile.hpp>

#include "base/error_context.hpp"

namespace ulna {
namespace {

std::string trace_of(const std::vector<ProfileEvent>& events) {
  using nlohmann::json;
  using Microseconds = std::chrono::duration<double, std::micro>;
  auto origin = std::chrono::steady_clock::time_point::max();
  for (const ProfileEvent& event : events) {
    origin = std::min(origin, event.start);
  }

  // Each backend gets a track, which the format takes for a thread.
  std::map<std::string, size_t> tracks;
  json list = json::array();
  for (const ProfileEvent& event : events) {
    const auto [track, is_new] = tracks.emplace(event.backend, tracks.size() + 1);
    if (is_new) {
      list.push_back({{"ph", "M"},
                      {"name", "thread_name"},
                      {"pid", 1},
                      {"tid", track->second},
                      {"args", {{"name", event.backend}}}});
    }
    const json details{{"op", event.op},
                       {"backend", event.backend},
                       {"kernel", event.kernel},
                       {"fused_layers", event.fused_layers}};
    list.push_back({{"ph", "X"},
                    {"name", event.layer},
                    {"cat", event.op},
                    {"pid", 1},
                    {"tid", track->second},
                    {"ts", Microseconds(event.start - origin).count()},
                    {"dur", Microseconds(event.duration).count()},
                    {"args", details}});
  }
  return json{{"traceEvents", list}}.dump(-1, ' ', /*ensure_ascii=*/true,
                                          json::error_handler_t::replace);
}

}  // namespace

std::string Profile::chrome_trace() const {
  return with_one_error_type([&] { return trace_of(events); });
}

}  // namespace ulna
