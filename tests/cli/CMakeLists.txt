# Debian's pytest-3 runs the system's Python, which is the one that has Debian's NumPy.
find_program(VKNORM_PYTEST NAMES pytest-3 pytest NO_CMAKE_FIND_ROOT_PATH REQUIRED)
add_test(NAME command COMMAND ${VKNORM_PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(command PROPERTIES ENVIRONMENT
                     "VKNORM=$<TARGET_FILE:vknorm_command>;PYTHONDONTWRITEBYTECODE=1")
