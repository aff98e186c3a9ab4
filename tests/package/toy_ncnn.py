"""As much of ncnn's headers as CMake reads to judge one."""


def headers(recent=True, **options):
    """The text of each, by name. The options are ncnn's, such as NCNN_VULKAN=0."""
    options = {"NCNN_STRING": 1, "NCNN_SIMPLESTL": 0, "NCNN_SIMPLEMATH": 0, "NCNN_VULKAN": 1} | options
    return {
        "net.h": "",
        "ncnn_export.h": "",
        "option.h": "bool use_bf16_storage;\n" + "bool use_bf16_packed;\n" * recent,
        "platform.h": "".join(f"#define {name} {value}\n" for name, value in options.items()),
    }
