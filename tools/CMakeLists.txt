add_subdirectory(npy)
add_subdirectory(command)
