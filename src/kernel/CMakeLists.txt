target_sources(vknorm_core PRIVATE code.cpp kernel.cpp modules.cpp shader_module.cpp
                                   specializer.cpp translator.cpp writer.cpp)
