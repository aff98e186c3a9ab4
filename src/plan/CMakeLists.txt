target_sources(vknorm_core PRIVATE
  common/access.cpp common/butterflies.cpp common/dispatches.cpp common/index_space.cpp common/pass.cpp
  hadamard/order_matrix.cpp hadamard/passes.cpp quantization.cpp rows/blocks.cpp rows/geometry.cpp rows/layout.cpp
  rows/pass_writer.cpp rows/passes.cpp rows/spaces.cpp rows/tiles.cpp tuning.cpp tuning_file.cpp)
