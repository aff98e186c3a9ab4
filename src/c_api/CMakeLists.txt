target_sources(vknorm PRIVATE arguments.cpp entry_points.cpp layer_types.cpp)
