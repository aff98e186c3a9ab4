// Files that NumPy does not write. tests/cli has those that it does.
#include "npy/npy.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "support/assertions.h"

namespace vknorm::testing {
namespace {

std::string dictionary(const std::string& shape, const std::string& descr = "<f4") {
  return "{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + shape + ", }\n";
}

std::string npy_file(const std::string& header, const std::vector<float>& values) {
  const auto* data = reinterpret_cast<const char*>(values.data());
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(data, data + values.size() * sizeof(float));
}

class Npy : public ::testing::Test {
 protected:
  ~Npy() override { std::remove(path.c_str()); }

  Result<HostTensor> load(const std::string& bytes) {
    std::ofstream(path, std::ios::binary) << bytes;
    return npy::load(path, DType::f32);
  }

  ::testing::AssertionResult is_refused(const std::string& bytes, const char* word,
                                        StatusCode code = StatusCode::invalid_input) {
    return refused(load(bytes).status(), code, {path.c_str(), word});
  }

  const std::string path = ::testing::TempDir() + std::to_string(std::random_device()()) + ".npy";
};

TEST_F(Npy, ReadsHeadersOfOtherWriters) {
  for (const char* header : {R"({"shape":(1,2),"fortran_order":False,"descr":"<f4"})",
                             "{'descr': '=f4', 'fortran_order': False, 'shape': (1L, 2L), }  \n",
                             "{ 'descr' : 'f4' , 'fortran_order' : True , 'shape' : ( 1 , 2 , ) }"}) {
    const auto tensor = load(npy_file(header, {3, 4}));
    ASSERT_TRUE(succeeded(tensor.status())) << header;
    EXPECT_EQ(tensor->shape, Dims({1, 2}));
    EXPECT_EQ(decode(*tensor), std::vector<float>({3, 4}));
  }
}

TEST_F(Npy, WritesWhatItReads) {
  const std::vector<float> values{1, -2.5, 0.125, 96, 0, 7};
  for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
    for (const Dims& shape : {Dims(), Dims{0}, Dims{6}, Dims{2, 0, 3}, Dims{1, 3, 2}}) {
      const HostTensor tensor{type, shape, encode(type, values.data(), element_count(shape))};
      ASSERT_TRUE(npy::write(npy::File(std::fopen(path.c_str(), "wb")).get(), tensor));
      const auto loaded = npy::load(path, type);
      ASSERT_TRUE(succeeded(loaded.status()));
      EXPECT_EQ(loaded->shape, shape);
      EXPECT_EQ(loaded->elements, tensor.elements);
    }
  }
}

TEST_F(Npy, RefusesEveryTruncation) {
  const std::string whole = npy_file(dictionary("(2,)"), {3, 4});
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_TRUE(is_refused(whole.substr(0, length), length < 6 ? "not a .npy file" : "truncated")) << length;
  }
  EXPECT_TRUE(is_refused(whole + whole, "too long"));
}

TEST_F(Npy, RefusesSizesBeforeAllocating) {
  EXPECT_TRUE(is_refused(npy_file(dictionary("(1000000, 1000000)"), {1}), "truncated"));
  EXPECT_TRUE(
      is_refused(npy_file(dictionary("(4294967296, 4294967296)"), {}), "too large", StatusCode::unsupported));
  EXPECT_TRUE(is_refused(npy_file(dictionary("(1,1,1,1,1,1,1,1,1)"), {1}), "rank", StatusCode::unsupported));
  EXPECT_TRUE(is_refused(std::string("\x93NUMPY\x02\x00\xff\xff\xff\xff", 12), "header"));
}

TEST_F(Npy, RefusesMalformedHeaders) {
  for (const char* shape : {"(-1,)", "(1", "(,)", "(1 1)", "1", "(99999999999999999999,)", "(1.0,)"}) {
    EXPECT_TRUE(is_refused(npy_file(dictionary(shape), {1}), "header")) << shape;
  }
  for (const char* header : {"", "{}", "{'descr", "{'descr': '<f4', 'shape': (1,)}",
                             "{'descr': '<f4', 'fortran_order': 0, 'shape': (1,)}"}) {
    EXPECT_TRUE(is_refused(npy_file(header, {1}), "header")) << header;
  }
  EXPECT_TRUE(is_refused(npy_file(dictionary("(1,)") + "x", {1}), "header"));
  EXPECT_TRUE(is_refused(npy_file(dictionary("(1,)", ""), {1}), "dtype"));
  EXPECT_TRUE(is_refused(std::string("\x93NUMPY\x04\x00", 8), "version"));
}

}  // namespace
}  // namespace vknorm::testing
