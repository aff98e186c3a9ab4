# Finds ncnn, and sets VKNORM_NCNN_SUITS to whether the plugin can be built with it.
set(VKNORM_NCNN_FALLBACK "" CACHE PATH "The prefix of an ncnn to use where CMake finds none that suits")

function(vknorm_judge_ncnn)
  set(suits FALSE)
  if(TARGET ncnn)
    # An ncnn in the host's own build cannot be tried out before it is built.
    set(suits ${NCNN_VULKAN})
    get_target_property(installed ncnn IMPORTED)
    if(installed)
      set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
      try_compile(VKNORM_NCNN_SUITS ${CMAKE_CURRENT_BINARY_DIR}/suits ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/suits.cpp
                  LINK_LIBRARIES ncnn)
      set(suits $CACHE{VKNORM_NCNN_SUITS})
    endif()
  endif()
  set(VKNORM_NCNN_SUITS "${suits}" CACHE INTERNAL "")
endfunction()

# A host may have added ncnn's source to its own build.
if(NOT TARGET ncnn)
  if(VKNORM_NCNN_FALLBACK AND EXISTS "${VKNORM_NCNN_FALLBACK}/lib/cmake/ncnn/ncnnConfig.cmake")
    add_subdirectory(${CMAKE_CURRENT_LIST_DIR} ncnn_trial)
    if(NOT VKNORM_NCNN_SUITS)
      # It stays out of the cache, so that the next configuration finds an ncnn that was installed meanwhile.
      unset(ncnn_DIR CACHE)
      set(ncnn_DIR ${VKNORM_NCNN_FALLBACK}/lib/cmake/ncnn)
    endif()
  endif()
  find_package(ncnn QUIET)
endif()
vknorm_judge_ncnn()

if(VKNORM_NCNN_SUITS AND ncnn_DIR)
  message(STATUS "vknorm: the plugin is built with the ncnn in ${ncnn_DIR}")
elseif(NOT VKNORM_NCNN_SUITS)
  message(STATUS "vknorm: the ncnn plugin is left out: it needs ncnn 20260113 or later, with NCNN_VULKAN and "
                 "NCNN_STRING")
endif()
