#include "report.h"

#include <filesystem>
#include <iomanip>
#include <sstream>

namespace vknorm::compare {
namespace {

constexpr int kLabelWidth = 36;
constexpr int kColumnWidth = 12;

std::string listed(const Census& census) {
  std::string text;
  for (const auto& [kind, count] : census)
    text += (text.empty() ? "" : ", ") + std::to_string(count) + " " + kind;
  return text.empty() ? "none" : text;
}

int total(const Census& census) {
  int sum = 0;
  for (const auto& entry : census) sum += entry.second;
  return sum;
}

std::string dispatches(const Column& column, const char* unknown) {
  return column.dispatches ? std::to_string(*column.dispatches) : unknown;
}

const char* arithmetic(const Request& request) {
  return request.storage == DType::f16 && request.fp16_arithmetic ? "f16" : "f32";
}

}  // namespace

void print_table(const Request& request, const Findings& findings, std::ostream& out) {
  out << "Device:   " << findings.device << "\nStorage:  " << to_string(request.storage) << ", with "
      << arithmetic(request) << " arithmetic in ncnn's layers\nWeights:  "
      << (request.bin_path.empty() ? "random, seed " + std::to_string(request.seed) : request.bin_path)
      << "\nLayers:   " << listed(findings.norms) << '\n';
  std::istringstream fusions(findings.fusions.empty() ? "none" : findings.fusions);
  const char* heading = "Fusions:  ";
  for (std::string line; std::getline(fusions, line); heading = "          ") out << heading << line << '\n';
  out << '\n';

  const auto row = [&](const std::string& label, const auto& figure) {
    out << std::left << std::setw(kLabelWidth) << label << std::right;
    for (const Column& column : findings.columns) {
      if (column.failure.empty()) {
        out << std::setw(kColumnWidth) << figure(column);
      } else {
        out << std::setw(kColumnWidth) << (label.empty() ? column.name : "failed");
      }
    }
    out << '\n';
  };
  row("", [](const Column& column) { return column.name; });
  row("dispatches", [](const Column& column) { return dispatches(column, "unknown"); });
  row("layers on the CPU", [](const Column& column) { return total(column.on_cpu); });
  out << std::fixed << std::setprecision(2);
  row("load (ms)", [](const Column& column) { return column.load_ms; });
  row("first inference (ms)", [](const Column& column) { return column.first_run_ms; });
  row("inference (ms, median of " + std::to_string(request.runs) + ")",
      [](const Column& column) { return column.run_ms; });
  row("the same, without transfers", [](const Column& column) { return column.gpu_ms; });
  out << std::scientific << std::setprecision(1);
  row("largest error against fp32 CPU", [](const Column& column) { return column.from_cpu.largest; });
  row("relative error against fp32 CPU", [](const Column& column) { return column.from_cpu.relative; });
  if (findings.cpu_from_expected) {
    row("largest error against --expect", [](const Column& column) { return column.from_expected->largest; });
    row("relative error against --expect",
        [](const Column& column) { return column.from_expected->relative; });
    out << "\nThe fp32 CPU result against --expect: largest " << findings.cpu_from_expected->largest
        << ", relative " << findings.cpu_from_expected->relative << '\n';
  }
  for (const Column& column : findings.columns) {
    if (!column.failure.empty()) out << '\n' << column.name << " failed: " << column.failure << '\n';
    if (!column.on_cpu.empty())
      out << "\nOn the CPU, " << column.name << ": " << listed(column.on_cpu) << '\n';
  }
  const auto is_wrong = [](const Column& column) {
    return column.failure.empty() && !(column.from_cpu.relative < 0.5);
  };
  if (request.storage != DType::f32 && std::ranges::all_of(findings.columns, is_wrong)) {
    out << "\nIn 16 bits this model is wrong, with or without vknorm. A value may overflow, or token ids "
           "may\n"
           "pass through a layer on the GPU. Try --dtype f32.\n";
  }
}

void print_csv(const Request& request, const Findings& findings, std::ostream& out) {
  out << "model,dtype,arithmetic,variant,load_ms,first_ms,ms,max_error,relative_error,max_error_expected,"
         "relative_error_expected,device,gpu_ms,dispatches,cpu_layers\n";
  for (const Column& column : findings.columns) {
    if (!column.failure.empty()) continue;
    out << std::quoted(std::filesystem::path(request.param_path).stem().string(), '"', '"') << ','
        << to_string(request.storage) << ',' << arithmetic(request) << ',' << column.name << ','
        << column.load_ms << ',' << column.first_run_ms << ',' << column.run_ms << ','
        << column.from_cpu.largest << ',' << column.from_cpu.relative << ',';
    if (column.from_expected) {
      out << column.from_expected->largest << ',' << column.from_expected->relative;
    } else {
      out << ',';
    }
    out << ',' << std::quoted(findings.device, '"', '"') << ',' << column.gpu_ms << ','
        << dispatches(column, "") << ',' << total(column.on_cpu) << '\n';
  }
}

}  // namespace vknorm::compare
