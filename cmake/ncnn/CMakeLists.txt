# Sets found_ncnn_suits to whether CMake finds a suitable ncnn by itself. Imported targets belong to their folder,
# so this leaves the name `ncnn` free.
vknorm_import_ncnn()
vknorm_judge_ncnn()
string(COMPARE EQUAL "${ncnn_fault}" "" suits)
set(found_ncnn_suits ${suits} PARENT_SCOPE)
