target_sources(vknorm_core PRIVATE answers.cpp deny_list.cpp probe.cpp)
