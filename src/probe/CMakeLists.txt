target_sources(vknorm_core PRIVATE deny_list.cpp probe.cpp)
