target_sources(vknorm PRIVATE
  allocation.cpp buffers.cpp command_buffer.cpp context.cpp device.cpp device_profile.cpp encoder.cpp
  instance.cpp loader.cpp physical_device.cpp pipelines.cpp recorders.cpp result.cpp transfer.cpp)
vknorm_add_volk(vknorm)
