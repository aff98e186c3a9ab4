target_sources(vknorm PRIVATE fwht.cpp layer.cpp norms.cpp overlap.cpp tensor.cpp views.cpp)
