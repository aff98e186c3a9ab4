# Debian's pytest-3 runs the system's Python, which is the one that has Debian's NumPy.
find_program(VKNORM_PYTEST NAMES pytest-3 pytest NO_CMAKE_FIND_ROOT_PATH REQUIRED)

# vknorm_add_pytest(<name> <file or folder> [VARIABLE=value ...])
function(vknorm_add_pytest name path)
  add_test(NAME ${name} COMMAND ${VKNORM_PYTEST} -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${path})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "PYTHONDONTWRITEBYTECODE=1;${ARGN}")
endfunction()
