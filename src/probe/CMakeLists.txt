target_sources(vknorm PRIVATE answers.cpp deny_list.cpp probe.cpp)
