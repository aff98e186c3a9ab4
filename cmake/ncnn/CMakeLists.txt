# Tries out the ncnn that CMake finds by itself. Imported targets belong to their folder, so one that does not
# suit leaves the name free for the fallback.
find_package(ncnn QUIET)
vknorm_judge_ncnn()
