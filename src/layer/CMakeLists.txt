target_sources(vknorm_core PRIVATE call.cpp fitted_kernels.cpp fwht.cpp layer.cpp norms.cpp operands_program.cpp
                                   overlap.cpp repeated_call.cpp runner.cpp tensor.cpp views.cpp)
