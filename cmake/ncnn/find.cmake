# Adds the plugin, as vknorm::ncnn, if there is an ncnn that it can be built with. VKNORM_NCNN_SUITS tells.
set(VKNORM_NCNN_FALLBACK "" CACHE PATH "The prefix of an ncnn to use where CMake finds none that suits")
include(${CMAKE_CURRENT_LIST_DIR}/import.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/judge.cmake)

macro(vknorm_choose_ncnn)
  vknorm_import_ncnn()
  vknorm_judge_ncnn()
  if(ncnn_fault)
    set(VKNORM_NCNN_SUITS FALSE CACHE INTERNAL "")
    vknorm_leave_out("the ncnn plugin" "${ncnn_fault}" vknorm::ncnn vknorm_ncnn)
  else()
    set(VKNORM_NCNN_SUITS TRUE CACHE INTERNAL "")
    message(STATUS "vknorm: the plugin is built with the ncnn in ${ncnn_headers}")
  endif()
endmacro()

function(vknorm_link_plugin_to_ncnn)
  target_link_libraries(vknorm_ncnn PUBLIC ncnn)
  target_include_directories(vknorm_ncnn PRIVATE ${ncnn_headers})  # An ncnn imported by hand may not name them.
  if(NOT TARGET vknorm::ncnn)
    add_library(vknorm::ncnn ALIAS vknorm_ncnn)
  endif()
endfunction()

# Runs in the host's top folder, after its last line.
function(vknorm_take_later_ncnn)
  vknorm_choose_ncnn()
  if(VKNORM_NCNN_SUITS)
    vknorm_link_plugin_to_ncnn()
  endif()
endfunction()

if(VKNORM_ON_DEMAND AND NOT TARGET ncnn)
  # The host may add its ncnn after us, and the plugin must then use that one, even if another is installed.
  add_subdirectory(src/ncnn)
  cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL vknorm_take_later_ncnn)
  # Until then the host can ask if(TARGET vknorm::ncnn), to learn whether an installed one would do.
  get_property(host_gave_ncnn_dir CACHE ncnn_DIR PROPERTY TYPE SET)
  add_subdirectory(${CMAKE_CURRENT_LIST_DIR} ncnn_trial)
  if(NOT host_gave_ncnn_dir)
    unset(ncnn_DIR CACHE)  # It would decide the host's own search.
  endif()
  if(found_ncnn_suits)
    add_library(vknorm::ncnn ALIAS vknorm_ncnn)
  endif()
  return()
endif()

if(NOT TARGET ncnn AND VKNORM_NCNN_FALLBACK AND EXISTS "${VKNORM_NCNN_FALLBACK}/lib/cmake/ncnn/ncnnConfig.cmake")
  add_subdirectory(${CMAKE_CURRENT_LIST_DIR} ncnn_trial)
  if(NOT found_ncnn_suits)
    # It stays out of the cache, so that the next configuration finds an ncnn that was installed meanwhile.
    unset(ncnn_DIR CACHE)
    set(ncnn_DIR ${VKNORM_NCNN_FALLBACK}/lib/cmake/ncnn)
  endif()
endif()
vknorm_choose_ncnn()
if(VKNORM_NCNN_SUITS)
  add_subdirectory(src/ncnn)
  vknorm_link_plugin_to_ncnn()
endif()
