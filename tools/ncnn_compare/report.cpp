#include "report.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "base/errors.h"
#include "timing.h"

namespace vknorm::compare {
namespace {

std::string fixed(double value, int decimals = 2) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

std::string scientific(double value) {
  return concat(std::scientific, std::setprecision(1), value);
}

std::string left(const auto& value, int width) {
  return concat(std::left, std::setw(width), value);
}

/// With at least one space before it.
std::string right(const auto& value, int width) {
  return concat(" ", std::setw(width - 1), value);
}

std::string csv_field(const std::string& text) {
  return text.find_first_of(",\"\n") == std::string::npos ? text : concat(std::quoted(text, '"', '"'));
}

std::string csv_row(const auto&... fields) {
  std::string row = ((csv_field(concat(fields)) + ",") + ...);
  row.back() = '\n';
  return row;
}

/// A member of a figure that may not have been measured, or else nothing.
template <typename Figures>
std::string part(const std::optional<Figures>& figures, double Figures::*member) {
  return figures ? concat((*figures).*member) : "";
}

std::string listed(const Census& census) {
  std::string text;
  for (const auto& [type, count] : census) text += concat(text.empty() ? "" : ", ", count, " ", type);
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
  return request.precision.computes_in_f16() ? "f16" : "f32";
}

/// Of figure number `index` of each model.
std::string median_and_range(const std::vector<std::vector<double>>& figures, size_t index) {
  std::vector<double> values;
  for (const std::vector<double>& model : figures) values.push_back(model[index]);
  return concat("median ", fixed(median(values)), ", from ", fixed(std::ranges::min(values)), " to ",
                fixed(std::ranges::max(values)));
}

std::string introduction(const ModelFiles& files, const Request& request, const Findings& findings) {
  std::string text =
      concat("Device:   ", findings.device, "\nStorage:  ", to_string(request.precision.storage), ", with ",
             arithmetic(request), " arithmetic in ncnn's layers\nWeights:  ",
             files.bin_path.empty() ? concat("random, seed ", request.seed) : files.bin_path,
             "\nLayers:   ", listed(findings.norms), "\n");
  std::istringstream fusions(findings.fusions.empty() ? "none" : findings.fusions);
  const char* heading = "Fusions:  ";
  for (std::string line; std::getline(fusions, line); heading = "          ") text += heading + line + "\n";
  return text;
}

std::string comparison_table(const ModelFiles& files, const Request& request, const Findings& findings) {
  constexpr int kLabelWidth = 36;
  constexpr int kColumnWidth = 12;
  std::string text = left("", kLabelWidth);
  for (const Column& column : findings.columns) text += right(name_of(column.variant), kColumnWidth);
  const auto row = [&](const std::string& label, const auto& figure) {
    text += "\n" + left(label, kLabelWidth);
    for (const Column& column : findings.columns)
      text += right(column.failure.ok() ? concat(figure(column)) : "failed", kColumnWidth);
  };
  const auto error_rows = [&](const std::string& reference, std::optional<Distance> Column::*error) {
    row("largest error against " + reference,
        [&](const Column& of) { return scientific((of.*error)->largest); });
    row("relative error against " + reference,
        [&](const Column& of) { return scientific((of.*error)->relative); });
  };
  row("dispatches", [](const Column& of) { return dispatches(of, "unknown"); });
  row("layers on the CPU", [](const Column& of) { return total(of.on_cpu); });
  if (request.with_start_up) {
    row("load (ms)", [](const Column& of) { return fixed(of.start_up->load_ms); });
    row("first inference (ms)", [](const Column& of) { return fixed(of.start_up->first_run_ms); });
    row("second inference (ms)", [](const Column& of) { return fixed(of.start_up->second_run_ms); });
  }
  row("inference (ms, median)", [](const Column& of) { return fixed(of.run_ms); });
  row("the same, without transfers", [](const Column& of) { return fixed(of.gpu_ms); });
  if (request.with_reference) {
    error_rows("fp32 CPU", &Column::from_cpu);
  } else if (findings.columns.front().from_stock) {
    error_rows("stock", &Column::from_stock);
  }
  if (!files.expected.empty()) error_rows("--expect", &Column::from_expected);
  return text + "\n";
}

bool is_wrong(const Column& column, const Request& request) {
  const auto is_far = [&](const std::optional<Distance>& error) {
    return error && !(error->relative <= request.tolerance);
  };
  return column.failure.ok() && (is_far(column.from_cpu) || is_far(column.from_expected));
}

std::string total_start_up(const Column& column) {
  const std::optional<StartUp>& times = column.start_up;
  return times ? fixed(times->load_ms + times->first_run_ms + times->second_run_ms, 0) : "";
}

std::string gains_line(const std::string& model, const std::vector<std::string>& figures) {
  std::string line = left(model, 30);
  for (const std::string& figure : figures) line += right(figure, 9);
  return line + "\n";
}

std::string call_line(const auto& count, const auto& dispatches, const std::string& us,
                      const std::string& copy_us, const std::string& copies, const std::string& call) {
  return right(count, 7) + right(dispatches, 12) + right(us, 10) + right(copy_us, 10) + right(copies, 8) +
         "  " + call + "\n";
}

}  // namespace

Format comparison_format() {
  return {
      .csv_header =
          "model,dtype,arithmetic,variant,load_ms,first_ms,ms,max_error,relative_error,max_error_expected,"
          "relative_error_expected,device,gpu_ms,dispatches,cpu_layers,second_ms\n"};
}

Answer report_comparison(const ModelFiles& files, const Request& request, const Findings& findings) {
  Answer answer = {.text = introduction(files, request, findings) + "\n" +
                           comparison_table(files, request, findings)};
  if (findings.cpu_from_expected) {
    answer.text += concat("\nThe fp32 CPU result against --expect: largest ",
                          scientific(findings.cpu_from_expected->largest), ", relative ",
                          scientific(findings.cpu_from_expected->relative), "\n");
  }
  for (const Column& column : findings.columns) {
    const char* variant = name_of(column.variant);
    if (!column.failure.ok()) {
      answer.text += concat("\n", variant, " failed: ", column.failure.message(), "\n");
      answer.exit_status = kFailed;
      continue;
    }
    if (!column.on_cpu.empty())
      answer.text += concat("\nOn the CPU, ", variant, ": ", listed(column.on_cpu), "\n");
    answer.csv +=
        csv_row(files.name, to_string(request.precision.storage), arithmetic(request), variant,
                part(column.start_up, &StartUp::load_ms), part(column.start_up, &StartUp::first_run_ms),
                column.run_ms, part(column.from_cpu, &Distance::largest),
                part(column.from_cpu, &Distance::relative), part(column.from_expected, &Distance::largest),
                part(column.from_expected, &Distance::relative), findings.device, column.gpu_ms,
                dispatches(column, ""), total(column.on_cpu), part(column.start_up, &StartUp::second_run_ms));
  }
  if (!findings.diagnosis.empty()) answer.text += "\n" + findings.diagnosis;
  if (is_wrong(findings.columns.back(), request)) answer.exit_status = kWrongResult;
  return answer;
}

Format gains_format() {
  const auto summarize = [](const std::vector<std::vector<double>>& gains) {
    return concat("\nGain of ", gains.size(), " models with transfers: ", median_and_range(gains, 0),
                  "\nWith inputs and outputs on the GPU: ", median_and_range(gains, 1), "\n");
  };
  return {left("", 30) + right("ms, with transfers", 27) + right("ms, on the GPU", 27) +
              right("start-up, ms", 18) + right("error", 18) + right("from", 9) + "\n" +
              gains_line("model", {"stock", "vknorm", "gain", "stock", "vknorm", "gain", "stock", "vknorm",
                                   "stock", "vknorm", "stock"}),
          "model,inputs,dtype,stock_ms,ms,gain,stock_gpu_ms,gpu_ms,gpu_gain,stock_dispatches,dispatches,"
          "stock_start_ms,start_ms,stock_error,error,distance_from_stock,device\n",
          summarize};
}

Result<Answer> report_gain(const ModelFiles& files, const Request& request, const Findings& findings) {
  for (const Column& column : findings.columns) {
    if (!column.failure.ok())
      return failure(StatusCode::device_failure, name_of(column.variant), ": ", column.failure.message());
  }
  const Column& stock = findings.columns.front();
  const Column& ours = findings.columns.back();
  const double gain = stock.run_ms / ours.run_ms;
  const double gpu_gain = stock.gpu_ms / ours.gpu_ms;
  const auto error = [](const std::optional<Distance>& known) {
    return known ? scientific(known->relative) : "";
  };
  std::string inputs;
  for (const std::string& input : files.inputs) inputs += (inputs.empty() ? "" : " ") + input;
  return Answer{
      .exit_status = is_wrong(ours, request) ? kWrongResult : 0,
      .figures = {gain, gpu_gain},
      .text = gains_line(files.name,
                         {fixed(stock.run_ms), fixed(ours.run_ms), fixed(gain), fixed(stock.gpu_ms),
                          fixed(ours.gpu_ms), fixed(gpu_gain), total_start_up(stock), total_start_up(ours),
                          error(stock.from_cpu), error(ours.from_cpu), error(ours.from_stock)}),
      .csv = csv_row(files.name, inputs, to_string(request.precision.storage), stock.run_ms, ours.run_ms,
                     gain, stock.gpu_ms, ours.gpu_ms, gpu_gain, dispatches(stock, ""), dispatches(ours, ""),
                     total_start_up(stock), total_start_up(ours), part(stock.from_cpu, &Distance::relative),
                     part(ours.from_cpu, &Distance::relative), part(ours.from_stock, &Distance::relative),
                     findings.device)};
}

Format profile_format() {
  const auto summarize = [](const std::vector<std::vector<double>>& ratios) {
    return concat("In ", ratios.size(), " models, all calls over their copies: ", median_and_range(ratios, 0),
                  "\nThe worst call over its copy: ", median_and_range(ratios, 1), "\n");
  };
  return {.csv_header =
              "model,dtype,kind,name,count,dispatches,us,copy_us,copies,read_bytes,written_bytes,norm,views,"
              "launches,device\n",
          .summarize = summarize};
}

Answer report_profile(const ModelFiles& files, const Request& request, const Profile& profile) {
  const char* dtype = to_string(request.precision.storage);
  Answer answer = {.text = concat(files.name, ", ", dtype, ", on ", profile.device, "\n\n",
                                  left("GPU time of", 28), right("dispatches", 11), right("us", 10),
                                  right("share", 8), "\n")};
  double total_us = 0;
  for (const Profile::Share& share : profile.shares) total_us += share.us;
  for (const auto& [name, count, us] : profile.shares) {
    answer.text += left(name, 28) + right(count, 11) + right(fixed(us, 1), 10) +
                   right(fixed(100 * us / total_us, 1), 7) + "%\n";
    answer.csv +=
        csv_row(files.name, dtype, "layers", name, "", count, us, "", "", "", "", "", "", "", profile.device);
  }
  if (profile.calls.empty()) {
    answer.text += "\nvknorm makes no call in this model.\n\n";
    return answer;
  }

  answer.text +=
      "\n" + call_line("calls", "dispatches", "us", "copy, us", "copies", "layers, input > output");
  Profile::Calls all;
  for (const Profile::Calls& calls : profile.calls) {
    const Call& call = calls.call;
    answer.text += call_line(calls.count, calls.dispatches, fixed(calls.us, 1), fixed(calls.copy_us, 1),
                             fixed(calls.copies()), call.layers + ", " + call.summary);
    answer.csv += csv_row(files.name, dtype, "call", call.layers, calls.count, calls.dispatches, calls.us,
                          calls.copy_us, calls.copies(), call.read_bytes, call.written_bytes, call.norm,
                          call.views, call.launches, profile.device);
    all.count += calls.count;
    all.dispatches += calls.count * calls.dispatches;
    all.us += calls.count * calls.us;
    all.copy_us += calls.count * calls.copy_us;
  }
  const Profile::Calls& worst = *std::ranges::max_element(profile.calls, {}, &Profile::Calls::copies);
  answer.text += concat("\n", files.name, ": all ", all.count, " calls take ", fixed(all.copies()),
                        " times their copies. The worst takes ", fixed(worst.copies()), ": ",
                        worst.call.layers, ", ", worst.call.summary, "\n\n");
  answer.csv += csv_row(files.name, dtype, "total", "", all.count, all.dispatches, all.us, all.copy_us,
                        all.copies(), "", "", "", "", "", profile.device);
  answer.figures = {all.copies(), worst.copies()};
  return answer;
}

}  // namespace vknorm::compare
