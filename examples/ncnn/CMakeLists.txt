add_example(one_line.cpp "-1.34 -0.45 0.45 1.34")
target_link_libraries(example_one_line PRIVATE vknorm::ncnn)

add_example(plain_layers.cpp "1.40 -0.20")
target_link_libraries(example_plain_layers PRIVATE vknorm::ncnn)

add_example(list_fusions.cpp "1 .RMSNorm..Swish")
target_link_libraries(example_list_fusions PRIVATE vknorm::ncnn)
configure_file(model.param . COPYONLY)

add_example(tiles.cpp "own statistics +error 0.[2-9].*of the whole image +error 0.00[0-4]" 64 32)
target_link_libraries(example_tiles PRIVATE vknorm::ncnn)
