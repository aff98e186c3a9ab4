#include "report.h"

#include <iomanip>

namespace vknorm::bench {
namespace {

constexpr int kNameWidth = 16;
constexpr int kShapeWidth = 18;
constexpr int kFigureWidth = 10;

void print_side(const Measurement& side, std::ostream& out) {
  out << std::fixed << std::setprecision(1) << std::setw(kFigureWidth) << side.us << std::setw(kFigureWidth)
      << side.create_ms << std::setw(kFigureWidth) << side.recreate_ms << std::scientific
      << std::setw(kFigureWidth) << side.accuracy.max_error;
}

}  // namespace

void print_table(const std::vector<Row>& rows, const std::string& device, std::ostream& out) {
  const auto begin_line = [&](const std::string& name, const std::string& shape, const char* type) {
    out << std::left << std::setw(kNameWidth) << name << std::setw(kShapeWidth) << shape << std::setw(4)
        << type << std::right;
  };
  out << "Device: " << device << "\n\n";
  begin_line("case", "shape", "type");
  for (const char* heading :
       {"plugin us", "create ms", "again", "error", "stock us", "create ms", "again", "error", "speed-up"}) {
    out << std::setw(kFigureWidth) << heading;
  }
  out << '\n';
  for (const Row& row : rows) {
    const auto& [stock, plugin] = row.measurements;
    begin_line(row.suite_case.name, to_string(row.suite_case.shape), to_string(row.type));
    print_side(plugin, out);
    if (stock) {
      print_side(*stock, out);
      if (plugin.us > 0) out << std::fixed << std::setw(kFigureWidth) << stock->us / plugin.us;
    } else {
      out << "  stock ncnn cannot run it";
    }
    out << (plugin.accuracy.as_promised ? "\n" : "  WRONG\n");
  }
}

void print_csv_header(std::ostream& out) {
  out << "name,dtype,shape,us,record_us,create_ms,recreate_ms,max_error,stock_us,stock_record_us,"
         "stock_create_ms,stock_recreate_ms,stock_max_error,dispatches,second_run_ms,device\n";
}

void print_csv_row(const Row& row, const std::string& device, std::ostream& out) {
  const auto fields = [&](const Measurement& side) {
    out << side.us << ',' << side.record_us << ',' << side.create_ms << ',' << side.recreate_ms << ','
        << side.accuracy.max_error << ',';
  };
  const auto& [stock, plugin] = row.measurements;
  out << std::quoted(row.suite_case.name, '"', '"') << ',' << to_string(row.type) << ','
      << to_string(row.suite_case.shape) << ',';
  fields(plugin);
  if (stock) {
    fields(*stock);
  } else {
    out << ",,,,,";
  }
  out << plugin.dispatches << ',' << plugin.second_run_ms << ',' << std::quoted(device, '"', '"') << '\n';
}

}  // namespace vknorm::bench
