# A project of its own, for `tools/portability android`: the example app and the asset loaders on Linux, where a
# stand-in takes the place of Android's libraries.
#   NCNN_PACKAGE   The prefix of an ncnn for this machine
#   NCNN_SOURCE    The source of the same release
cmake_minimum_required(VERSION 3.21)
project(android_tests CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
enable_testing()

find_package(GTest REQUIRED)
find_package(Java REQUIRED COMPONENTS Development Runtime)
find_package(ncnn REQUIRED PATHS ${NCNN_PACKAGE} NO_DEFAULT_PATH)
file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
string(REPLACE /bin/javac "" jdk ${javac})

add_compile_definitions(__ANDROID_API__=21)
include_directories(SYSTEM stand_in ${jdk}/include ${jdk}/include/linux)
set(examples ${CMAKE_CURRENT_SOURCE_DIR}/../../examples)
add_subdirectory(${examples}/android example)

# These two sources of ncnn have its code for assets. The linker prefers them to their namesakes in the library.
add_library(stand_in OBJECT stand_in/assets.cpp ${NCNN_SOURCE}/src/datareader.cpp ${NCNN_SOURCE}/src/net.cpp)
target_link_libraries(stand_in PUBLIC ncnn)

add_executable(assets_test assets_test.cpp)
target_link_libraries(assets_test PRIVATE stand_in vknorm::ncnn GTest::gmock_main)
add_test(NAME assets COMMAND assets_test --gtest_brief=1)

target_link_libraries(model PRIVATE stand_in)
configure_file(${examples}/ncnn/model.param . COPYONLY)
file(TOUCH ${CMAKE_CURRENT_BINARY_DIR}/model.bin)
include(UseJava)
add_jar(app App.java stand_in/AssetManager.java ${examples}/android/Model.java)
add_test(NAME app COMMAND ${Java_JAVA_EXECUTABLE} -Djava.library.path=$<TARGET_FILE_DIR:model> -cp app.jar App)
set_tests_properties(app PROPERTIES PASS_REGULAR_EXPRESSION "0.22 1.19 1 .RMSNorm..Swish")
