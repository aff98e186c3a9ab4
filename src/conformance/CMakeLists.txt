# The float64 reference and the cases, shared by the tests, the benchmark and the command.
add_library(vknorm_conformance STATIC accuracy.cpp hadamard.cpp operation.cpp reference.cpp)
target_include_directories(vknorm_conformance PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_features(vknorm_conformance PUBLIC cxx_std_20)
target_link_libraries(vknorm_conformance PUBLIC vknorm::vknorm)
