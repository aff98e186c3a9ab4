target_sources(vknorm PRIVATE buffers.cpp command_buffer.cpp context.cpp device.cpp device_profile.cpp instance.cpp
                              physical_device.cpp pipelines.cpp recorders.cpp)
vknorm_add_volk(vknorm)
