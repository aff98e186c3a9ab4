target_sources(vknorm PRIVATE access.cpp butterflies.cpp dispatches.cpp hadamard_plan.cpp index_space.cpp
                              norm_geometry.cpp norm_passes.cpp norm_plan.cpp order_matrix.cpp pass.cpp tuning.cpp)
