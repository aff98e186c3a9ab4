# The package vknorm, as the install component "python", which a plain install leaves out.
set(theirs ${VKNORM_NCNN_SOURCE}/python)
set(PYBIND11_FINDPYTHON NEW)
add_subdirectory(${theirs}/pybind11 pybind11 EXCLUDE_FROM_ALL)

pybind11_add_module(vknorm_python NO_EXTRAS core.cpp)
target_link_libraries(vknorm_python PRIVATE vknorm::vknorm)
target_include_directories(vknorm_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(vknorm_python PROPERTIES OUTPUT_NAME _core)

# ncnn's bindings become a function, which our module calls.
file(CONFIGURE OUTPUT bindings.cpp CONTENT [[
#include <pybind11/pybind11.h>
#undef PYBIND11_MODULE
#define PYBIND11_MODULE(name, module) void bind_ncnn(pybind11::module_& module)
#define VERSION_INFO "1.0.@VKNORM_NCNN_RELEASE@"
#include "@theirs@/src/main.cpp"
]] @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/bindings.cpp PROPERTIES COMPILE_OPTIONS -w)
pybind11_add_module(vknorm_python_ncnn NO_EXTRAS ncnn.cpp ${CMAKE_CURRENT_BINARY_DIR}/bindings.cpp)
target_link_libraries(vknorm_python_ncnn PRIVATE vknorm::ncnn)
# With types of its own, it can be imported beside ncnn's wheel.
target_compile_definitions(vknorm_python_ncnn PRIVATE PYBIND11_COMPILER_TYPE="vknorm")
set_target_properties(vknorm_python_ncnn PROPERTIES OUTPUT_NAME ncnn UNITY_BUILD OFF)

foreach(module vknorm_python vknorm_python_ncnn)
  vknorm_warnings(${module})
  # The modules only pass calls on, and are slow to optimize. Outside a wheel they are only for the tests.
  if(NOT MSVC)
    target_compile_options(${module} PRIVATE $<IF:$<BOOL:${SKBUILD}>,-O1,-O0>)
  endif()
endforeach()

# ncnn's model zoo and utilities, with their imports changed as a user's are.
file(GLOB scripts RELATIVE ${theirs}/ncnn ${theirs}/ncnn/*/*.py)
foreach(script IN LISTS scripts)
  file(READ ${theirs}/ncnn/${script} text)
  string(REPLACE "\nimport ncnn\n" "\nimport vknorm.ncnn as ncnn\n" text "${text}")
  string(REPLACE "ncnn[opencv]" "vknorm[opencv]" text "${text}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/ncnn/${script} "${text}")
endforeach()

set(component COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS vknorm_python DESTINATION vknorm ${component})
install(TARGETS vknorm_python_ncnn DESTINATION vknorm/ncnn ${component})
install(DIRECTORY vknorm DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ncnn DESTINATION vknorm ${component})
install(FILES ${VKNORM_NCNN_SOURCE}/LICENSE.txt DESTINATION vknorm/ncnn ${component})
foreach(part glslang/LICENSE.txt python/pybind11/LICENSE)
  string(REGEX MATCH "([a-z0-9]+)/LICENSE" name ${part})
  install(FILES ${VKNORM_NCNN_SOURCE}/${part} DESTINATION vknorm/ncnn RENAME LICENSE-${CMAKE_MATCH_1}.txt ${component})
endforeach()
if(VKNORM_GCC_LICENSE)  # From tools/wheel, which bundles GCC's runtimes.
  install(FILES ${VKNORM_GCC_LICENSE} DESTINATION vknorm/ncnn RENAME LICENSE-gcc.txt ${component})
endif()
