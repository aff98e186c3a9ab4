# The float64 reference and the cases, shared by the tests, the benchmark and the command.
add_library(vknorm_conformance STATIC
            accuracy.cpp hadamard.cpp reference.cpp
            case.cpp case_builder.cpp table.cpp
            device_cases.cpp fusion_cases.cpp hadamard_cases.cpp norm_cases.cpp operator_cases.cpp step_cases.cpp
            device_operands.cpp dispatch_spy.cpp placement.cpp planning.cpp quick_cases.cpp runner.cpp)
vknorm_library(vknorm_conformance)
target_include_directories(vknorm_conformance PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_features(vknorm_conformance PUBLIC cxx_std_20)
target_link_libraries(vknorm_conformance PUBLIC vknorm::vknorm)
