#pragma once

enum { ANDROID_LOG_WARN = 5 };

// ncnn also writes each message to standard error, where the tests read it.
inline void __android_log_print(int /*priority*/, const char* /*tag*/, const char* /*format*/, ...) {}
