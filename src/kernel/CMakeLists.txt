target_sources(vknorm PRIVATE code.cpp kernel.cpp modules.cpp specializer.cpp translator.cpp writer.cpp)
