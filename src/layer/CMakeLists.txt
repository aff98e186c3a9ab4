target_sources(vknorm PRIVATE fitted_kernels.cpp fwht.cpp layer.cpp norms.cpp overlap.cpp repeated_call.cpp
                              tensor.cpp views.cpp)
