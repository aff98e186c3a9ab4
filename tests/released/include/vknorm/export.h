#ifndef VKNORM_EXPORT_H
#define VKNORM_EXPORT_H

/* VKNORM_API marks what the shared library exports; everything else is hidden. */
#if !defined(_WIN32)
#define VKNORM_API __attribute__((visibility("default")))
#elif !defined(VKNORM_SHARED)
#define VKNORM_API
#elif defined(VKNORM_BUILDING)
#define VKNORM_API __declspec(dllexport)
#else
#define VKNORM_API __declspec(dllimport)
#endif

#endif
