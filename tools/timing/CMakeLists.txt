# The standard suites are compiled in, so that the programs run anywhere.
foreach(name suite operators)
  set(suite ${PROJECT_SOURCE_DIR}/benchmark/${name}.csv)
  file(READ ${suite} suite_text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"(${suite_text})\"")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suite})
endforeach()

add_library(vknorm_suite STATIC suite.cpp)
vknorm_warnings(vknorm_suite)
target_include_directories(vknorm_suite PUBLIC . PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(vknorm_suite PUBLIC vknorm_conformance)

add_library(vknorm_timing STATIC arena.cpp samples.cpp search.cpp trial.cpp workload.cpp)
vknorm_warnings(vknorm_timing)
vknorm_use_shaders(vknorm_timing)
target_link_libraries(vknorm_timing PUBLIC vknorm_suite Threads::Threads)
