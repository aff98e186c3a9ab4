// vknorm.ncnn.ncnn: ncnn's own module, with the plugin's load_param in place of Net's.
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "vknorm/ncnn.h"

namespace py = pybind11;

void bind_ncnn(py::module_& module);

namespace {

using Net = py::class_<ncnn::Net>;
using Blobs = std::vector<std::variant<std::string, int>>;
using Path = std::filesystem::path;

// A Path's characters are wide on Windows, where ncnn's own module also calls the wide loaders.
int load_param_file(ncnn::Net& net, const Path& path, const vknorm::LoadOptions& options) {
  return vknorm::load_param(net, path.c_str(), options);
}

int load_param_bin_file(ncnn::Net& net, const Path& path, const vknorm::LoadOptions& options) {
  return vknorm::load_param_bin(net, path.c_str(), options);
}

template <typename Source>
void define_loader(Net& net, const char* name, const char* source_name,
                   int (*load)(ncnn::Net&, Source, const vknorm::LoadOptions&)) {
  const auto with_options = [load](ncnn::Net& self, Source source, const Blobs& keep,
                                   const std::vector<std::string>& disable, const Path& tuning_file,
                                   bool probe) {
    vknorm::LoadOptions options{.disable = disable, .tuning_file = tuning_file.string(), .probe = probe};
    for (const auto& blob : keep) {
      if (const int* index = std::get_if<int>(&blob)) {
        options.keep_indices.push_back(*index);
      } else {
        options.keep.push_back(std::get<std::string>(blob));
      }
    }
    return load(self, source, options);
  };
  net.def(name, with_options, py::arg(source_name).none(false), py::kw_only(), py::arg("keep") = Blobs(),
          py::arg("disable") = py::tuple(), py::arg("tuning_file") = "", py::arg("probe") = true);
}

}  // namespace

PYBIND11_MODULE(ncnn, module) {
  bind_ncnn(module);
  auto net = py::reinterpret_borrow<Net>(module.attr("Net"));
  for (const char* name : {"load_param", "load_param_mem", "load_param_bin"}) py::delattr(net, name);
  define_loader<const ncnn::DataReader&>(net, "load_param", "dr", vknorm::load_param);
  define_loader<const Path&>(net, "load_param", "protopath", load_param_file);
  define_loader<const char*>(net, "load_param_mem", "mem", vknorm::load_param_mem);
  define_loader<const ncnn::DataReader&>(net, "load_param_bin", "dr", vknorm::load_param_bin);
  define_loader<const Path&>(net, "load_param_bin", "protopath", load_param_bin_file);
  net.def("describe_fusions", vknorm::describe_fusions);
  // The statistics keep their net alive, and an extractor keeps its statistics alive.
  py::class_<vknorm::TileStatistics>(module, "TileStatistics")
      .def(py::init<const ncnn::Net&>(), py::arg("net"), py::keep_alive<1, 2>())
      .def("gather", &vknorm::TileStatistics::gather, py::arg("extractor"), py::keep_alive<2, 1>())
      .def("apply", &vknorm::TileStatistics::apply, py::arg("extractor"), py::keep_alive<2, 1>());
}
