#include "profile.h"

#include <algorithm>

#include "base/errors.h"
#include "gpu_clock.h"
#include "timing.h"
#include "worker.h"

namespace vknorm::compare {
namespace {

uint64_t traffic_of(const Call& call) {
  return call.read_bytes + call.written_bytes;
}

std::vector<Profile::Share> share_out(const Attribution& attribution, const CommandTimes& times) {
  std::map<std::string, Profile::Share> by_name;
  for (size_t index = 0; const Attribution::Owner& owner : attribution.owners) {
    const char* otherwise = owner.call >= 0 ? "vknorm's calls" : "repacking and casts";
    Profile::Share& share = by_name[owner.layer_type.empty() ? otherwise : owner.layer_type];
    ++share.dispatches;
    share.us += times.dispatches[index++];
  }
  if (times.buffer_copies > 0) by_name["buffer copies"].us = times.buffer_copies;
  std::vector<Profile::Share> shares;
  for (const auto& [name, share] : by_name) shares.push_back({name, share.dispatches, share.us});
  std::ranges::sort(shares, std::greater(), &Profile::Share::us);
  return shares;
}

std::vector<Profile::Calls> group_calls(const Attribution& attribution, const CommandTimes& times) {
  std::map<Call, Profile::Calls> sums;
  for (const Call& call : attribution.calls) ++sums[call].count;
  for (size_t index = 0; index < attribution.owners.size(); ++index) {
    const int call = attribution.owners[index].call;
    if (call < 0) continue;
    Profile::Calls& sum = sums[attribution.calls[call]];
    ++sum.dispatches;
    sum.us += times.dispatches[index];
  }
  std::vector<Profile::Calls> groups;
  for (const auto& [call, sum] : sums)
    groups.push_back({call, sum.count, sum.dispatches / sum.count, sum.us / sum.count});
  std::ranges::sort(groups, std::greater(),
                    [](const Profile::Calls& calls) { return calls.count * calls.us; });
  return groups;
}

}  // namespace

Status Profiler::prepare() {
  VKNORM_LET(device, open_device(request_));
  device_ = device;
  VKNORM_LET(model, read_model(files_, request_));
  model_ = std::move(model);
  announce(name_of(Variant::fused));
  VKNORM_LET(net, LoadedNet::on_gpu(model_, request_, Variant::fused, *device));
  net_ = std::move(net);
  // From the third inference on, the plugin compiles nothing more.
  for (int run = 0; run < 2; ++run) VKNORM_TRY(net_->infer_without_transfers());
  VKNORM_LET(attribution, attribute_dispatches(*net_));
  attribution_ = std::move(attribution);

  uint64_t most_traffic = 0;
  for (const Call& call : attribution_.calls) most_traffic = std::max(most_traffic, traffic_of(call));
  VKNORM_LET(copies, CopyTimer::create(*device, most_traffic));
  copies_ = std::move(copies);
  return {};
}

Result<Profile> Profiler::measure() {
  announce("timed");
  const Inference inference = [&] { return net_->infer_without_transfers(); };
  VKNORM_TRY(warm_up(inference, device_->info));
  VKNORM_LET(times, time_commands(*device_, inference, request_.runs, request_.seconds));
  if (times.dispatches.size() != attribution_.owners.size())
    return unsupported("the model's dispatches differ from one inference to the next");

  Profile profile = {device_->info.device_name(), share_out(attribution_, times),
                     group_calls(attribution_, times)};
  std::map<uint64_t, double> copy_us;  // By traffic.
  for (Profile::Calls& calls : profile.calls) {
    const uint64_t traffic = traffic_of(calls.call);
    if (!copy_us.contains(traffic)) {
      VKNORM_LET(us, copies_->time(traffic));
      copy_us[traffic] = us;
    }
    calls.copy_us = copy_us[traffic];
  }
  return profile;
}

}  // namespace vknorm::compare
