target_sources(vknorm PRIVATE convert.cpp device_call.cpp run.cpp)
