target_sources(vknorm PRIVATE call.cpp combinations.cpp fitted_kernels.cpp fwht.cpp layer.cpp norms.cpp
                              overlap.cpp repeated_call.cpp tensor.cpp views.cpp)
