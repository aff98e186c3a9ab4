target_sources(vknorm PRIVATE fold_constants.cpp kernel.cpp modules.cpp prune_branches.cpp)
