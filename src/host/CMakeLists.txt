target_sources(vknorm_core PRIVATE convert.cpp)
if(TARGET vknorm::vknorm)
  target_sources(vknorm PRIVATE device_call.cpp run.cpp)
endif()
