target_sources(vknorm PRIVATE convert.cpp run.cpp)
