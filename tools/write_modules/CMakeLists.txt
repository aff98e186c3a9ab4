# Only tools/portability builds it.
add_executable(vknorm_write_modules EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(vknorm_write_modules PRIVATE vknorm_conformance)
vknorm_warnings(vknorm_write_modules)
