# For the Python package, which has ncnn's own module in it: gets the source of the release that tools/ncnn.sh
# names, as VKNORM_NCNN_SOURCE. A wheel also builds it, unless ncnn_DIR gives one that is built.
set(VKNORM_DOWNLOADS ${PROJECT_BINARY_DIR}/downloads CACHE PATH "Where ncnn's source is kept")
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

file(READ ${PROJECT_SOURCE_DIR}/tools/ncnn.sh script)
string(REGEX MATCH "ncnn_release=([0-9]+)\nncnn_sha256=([0-9a-f]+)" script "${script}")
set(VKNORM_NCNN_RELEASE ${CMAKE_MATCH_1})
set(VKNORM_NCNN_SOURCE ${VKNORM_DOWNLOADS}/ncnn-1.0.${VKNORM_NCNN_RELEASE})
set(requirement "ncnn==1.0.${VKNORM_NCNN_RELEASE} --hash=sha256:${CMAKE_MATCH_2}")

# The folder appears only once it is whole.
file(LOCK ${VKNORM_NCNN_SOURCE}.lock)
if(NOT EXISTS ${VKNORM_NCNN_SOURCE})
  set(work ${VKNORM_NCNN_SOURCE}.work)
  file(WRITE ${work}/requirements.txt ${requirement})
  execute_process(COMMAND ${Python_EXECUTABLE} -m pip download --quiet --no-deps --no-binary ncnn
                          --use-deprecated=legacy-resolver --requirement ${work}/requirements.txt --dest ${work}
                  COMMAND_ERROR_IS_FATAL ANY)
  file(ARCHIVE_EXTRACT INPUT ${work}/ncnn-1.0.${VKNORM_NCNN_RELEASE}.tar.gz DESTINATION ${work})
  file(RENAME ${work}/ncnn-1.0.${VKNORM_NCNN_RELEASE} ${VKNORM_NCNN_SOURCE})
  file(REMOVE_RECURSE ${work})
endif()
file(LOCK ${VKNORM_NCNN_SOURCE}.lock RELEASE)

if(SKBUILD AND NOT ncnn_DIR)
  include(${PROJECT_SOURCE_DIR}/python/build_ncnn.cmake)
endif()
