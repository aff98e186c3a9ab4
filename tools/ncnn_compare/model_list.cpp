#include "model_list.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/errors.h"

namespace vknorm::compare {
namespace {

/// Without quotes, and without the spaces around each.
std::vector<std::string> split_fields(const std::string& line) {
  std::vector<std::string> fields(1);
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') {
      is_quoted = !is_quoted;
    } else if (letter == ',' && !is_quoted) {
      fields.emplace_back();
    } else if (letter != ' ' || !fields.back().empty()) {
      fields.back() += letter;
    }
  }
  for (std::string& field : fields) field.erase(field.find_last_not_of(" \t\r") + 1);
  return fields;
}

ModelFiles files_of(const std::filesystem::path& folder, std::string name, const std::string& inputs) {
  if (name.ends_with(".param")) name.erase(name.rfind('.'));
  const std::string stem = (folder / name).string();
  ModelFiles files = {.name = name, .param_path = stem + ".param"};
  if (std::error_code unused; std::filesystem::exists(stem + ".bin", unused)) files.bin_path = stem + ".bin";
  std::istringstream words(inputs);
  for (std::string input; words >> input;) {
    const size_t source = input.find('=') + 1;  // 0 without a name.
    if (input.ends_with(".npy")) input = input.substr(0, source) + (folder / input.substr(source)).string();
    files.inputs.push_back(input);
  }
  return files;
}

}  // namespace

Result<std::vector<ModelFiles>> read_model_list(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) return invalid("cannot read ", path, ", or it is empty");
  if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
  const std::vector<std::string> columns = split_fields(line);
  const auto model = static_cast<size_t>(std::ranges::find(columns, "model") - columns.begin());
  const auto inputs = static_cast<size_t>(std::ranges::find(columns, "inputs") - columns.begin());
  if (std::max(model, inputs) == columns.size())
    return invalid(path, " needs the columns 'model' and 'inputs' in its comma-separated first line");

  std::vector<ModelFiles> models;
  for (int number = 2; std::getline(file, line); ++number) {
    if (line.find_first_not_of(", \t\r") == std::string::npos) continue;
    std::vector<std::string> fields = split_fields(line);
    fields.resize(columns.size());
    if (fields[model].empty()) return invalid(path, ", line ", number, " names no model");
    models.push_back(files_of(std::filesystem::path(path).parent_path(), fields[model], fields[inputs]));
  }
  if (models.empty()) return invalid(path, " lists no model");
  return models;
}

}  // namespace vknorm::compare
