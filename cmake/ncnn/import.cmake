# vknorm_import_ncnn() makes the target `ncnn` of a built ncnn, unless the project has that target already.
# The installed package uses it too.
macro(vknorm_import_ncnn)
  if(NOT TARGET ncnn)
    find_package(ncnn QUIET)
  endif()
  if(NOT TARGET ncnn AND NOT CMAKE_DISABLE_FIND_PACKAGE_ncnn)
    vknorm_import_ncnn_framework()
  endif()
endmacro()

# ncnn's packages for Apple's systems have no CMake files: only ncnn.framework, and beside it those that it needs.
function(vknorm_import_ncnn_framework)
  find_path(VKNORM_NCNN_FRAMEWORKS ncnn.framework/Headers/ncnn/net.h
            HINTS ${CMAKE_FRAMEWORK_PATH} ${CMAKE_PREFIX_PATH} CMAKE_FIND_ROOT_PATH_BOTH
            DOC "The folder that has ncnn.framework")
  if(NOT VKNORM_NCNN_FRAMEWORKS)
    return()
  endif()
  add_library(ncnn INTERFACE IMPORTED)
  target_include_directories(ncnn INTERFACE ${VKNORM_NCNN_FRAMEWORKS}/ncnn.framework/Headers/ncnn)
  foreach(name ncnn glslang openmp)
    if(EXISTS ${VKNORM_NCNN_FRAMEWORKS}/${name}.framework/${name})
      target_link_libraries(ncnn INTERFACE ${VKNORM_NCNN_FRAMEWORKS}/${name}.framework/${name})
    endif()
  endforeach()
endfunction()
