#include "handles.hpp"

using namespace ulna::c;

UlnaError* ulna_cancellation_create(UlnaCancellation** cancellation) {
  return create(cancellation, "cancellation");
}

UlnaError* ulna_cancellation_request(UlnaCancellation* cancellation) {
  return guarded([&] { checked(cancellation, "cancellation").value.request_stop(); });
}

void ulna_cancellation_free(UlnaCancellation* cancellation) { destroy(cancellation); }

UlnaError* ulna_profile_create(UlnaProfile** profile) { return create(profile, "profile"); }

UlnaError* ulna_profile_event_count(const UlnaProfile* profile, size_t* count) {
  return give(count, "count", [&] { return checked(profile, "profile").value->events.size(); });
}

UlnaError* ulna_profile_event(UlnaProfile* profile, size_t index, const UlnaProfileEvent** event) {
  return give(event, "event", [&] {
    const ulna::ProfileEvent& step = item(checked(profile, "profile").value->events, index);
    profile->event = {.layer = step.layer.c_str(),
                      .op = step.op.c_str(),
                      .backend = step.backend.c_str(),
                      .kernel = step.kernel.c_str(),
                      .start_ns = std::chrono::nanoseconds(step.start.time_since_epoch()).count(),
                      .duration_ns = step.duration.count()};
    return &profile->event;
  });
}

UlnaError* ulna_profile_chrome_trace(UlnaProfile* profile, const char** json) {
  return give(json, "json", [&] {
    UlnaProfile& handle = checked(profile, "profile");
    handle.trace = handle.value->chrome_trace();
    return handle.trace.c_str();
  });
}

void ulna_profile_free(UlnaProfile* profile) { destroy(profile); }

UlnaError* ulna_run_options_create(UlnaRunOptions** options) { return create(options, "options"); }

UlnaError* ulna_run_options_set_cancellation(UlnaRunOptions* options,
                                             const UlnaCancellation* cancellation) {
  return guarded(
      [&] { settings(options).stop = checked(cancellation, "cancellation").value.get_token(); });
}

UlnaError* ulna_run_options_set_profile(UlnaRunOptions* options, UlnaProfile* profile) {
  return guarded([&] {
    UlnaRunOptions& handle = checked(options, "options");
    handle.profile = checked(profile, "profile").value;
    handle.value.profile = handle.profile.get();
  });
}

void ulna_run_options_free(UlnaRunOptions* options) { destroy(options); }
