// Version 1 is these lines, in this order (docs/tuning.md):
//
//   vknorm tuning 1
//   device VENDOR_ID DEVICE_ID NAME
//   driver DRIVER_ID DRIVER
//   FIELD=VALUE, any number of times
//   checksum CRC

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

#include "base/errors.h"
#include "vknorm/profile.h"

namespace vknorm {
namespace {

constexpr std::string_view kSignature = "vknorm tuning ";
constexpr std::string_view kVersion = "1";
constexpr size_t kHeaderLines = 3;
constexpr size_t kMaxFileBytes = 1 << 16;

/// The CRC-32 of zlib, over the lines with a line feed after each.
std::string checksum_line(const std::vector<std::string>& lines) {
  uint32_t crc = ~0U;
  for (const std::string& line : lines) {
    for (const char byte : line + '\n') {
      crc ^= static_cast<uint8_t>(byte);
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320U);
    }
  }
  return concat("checksum ", std::hex, ~crc);
}

/// Without what an editor may add: a byte order mark, spaces, carriage returns and empty lines.
std::vector<std::string> lines_of(const std::string& text) {
  std::istringstream stream(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream >> std::ws, line);)
    lines.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
  return lines;
}

Status check_device(const std::string& device_line, const std::string& driver_line,
                    const DeviceProfile& profile) {
  std::string label;
  DeviceProfile named;
  std::istringstream device(device_line);
  std::istringstream driver(driver_line);
  std::getline(device >> label >> std::hex >> named.vendor_id >> named.device_id >> std::ws, named.name);
  std::getline(driver >> label >> named.driver_id >> std::ws, named.driver);
  // An update changes the name with some drivers, and the id with others.
  if (named.vendor_id != profile.vendor_id ||
      (named.device_id != profile.device_id && named.name != profile.name))
    return invalid("it is for ", named.name, ", but this device is ", profile.name);
  // Through Vulkan 1.0, a driver has no id.
  if (named.driver_id != profile.driver_id && named.driver_id != 0 && profile.driver_id != 0)
    return invalid("it is for the driver ", named.driver, ", but this one is ", profile.driver);
  return {};
}

Result<Tuning> read_tuning(const std::string& path, const DeviceProfile& profile) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes, '\0');
  if (!file || file.read(text.data(), kMaxFileBytes).bad()) return invalid("it cannot be read");
  text.resize(static_cast<size_t>(file.gcount()));
  std::vector<std::string> lines = lines_of(text);
  if (lines.empty() || !lines[0].starts_with(kSignature))
    return invalid("it does not begin with '", kSignature, kVersion,
                   "' in UTF-8, as those of `vknorm tune` do");
  if (const std::string version = lines[0].substr(kSignature.size()); version != kVersion)
    return invalid("its version is ", version, ", and this vknorm reads version ", kVersion);
  const std::string last = lines.back();
  lines.pop_back();
  if (lines.size() < kHeaderLines || !last.starts_with("checksum "))
    return invalid("it is damaged: its end is missing");
  if (last != checksum_line(lines))
    return invalid("it is damaged or edited: these lines would end with '", checksum_line(lines), "'");
  VKNORM_TRY(check_device(lines[1], lines[2], profile));
  std::string settings;
  for (size_t index = kHeaderLines; index < lines.size(); ++index) settings += lines[index] + ',';
  return parse_tuning(settings, default_tuning(profile));
}

}  // namespace

std::string tuning_file_text(const DeviceProfile& profile) {
  std::string settings = to_string(profile.tuning);
  std::ranges::replace(settings, ',', '\n');
  const std::string text = concat(kSignature, kVersion, "\ndevice ", std::hex, profile.vendor_id, " ",
                                  profile.device_id, " ", profile.name, "\ndriver ", std::dec,
                                  profile.driver_id, " ", profile.driver, "\n", settings, "\n");
  return text + checksum_line(lines_of(text)) + '\n';
}

Result<Tuning> load_tuning_file(const std::string& path, const DeviceProfile& profile) {
  Result<Tuning> tuning = read_tuning(path, profile);
  return tuning.ok() ? tuning : invalid("tuning file ", path, ": ", tuning.status().message());
}

}  // namespace vknorm
