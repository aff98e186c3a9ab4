#include "vulkan/instance.h"

#include <algorithm>

namespace vknorm::vulkan {
namespace {

using ValidationHandler = decltype(DeviceOptions::on_validation_error);

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

VKAPI_ATTR VkBool32 VKAPI_CALL report(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                      VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                      const VkDebugUtilsMessengerCallbackDataEXT* data, void* handler) {
  (*static_cast<ValidationHandler*>(handler))(data->pMessage);
  return VK_FALSE;
}

Status require_validation_layer(const Instance& instance) {
  VKNORM_LET(layers,
             enumerate<VkLayerProperties>("vkEnumerateInstanceLayerProperties",
                                          VKNORM_VK_FUNCTION(instance, vkEnumerateInstanceLayerProperties)));
  if (std::ranges::count(layers, std::string_view(kValidationLayer), &VkLayerProperties::layerName) != 0)
    return {};
  return {StatusCode::device_failure,
          "the Khronos validation layer was not found: install it (on Debian and Ubuntu, the package "
          "vulkan-validationlayers)"};
}

/// `instance` has no handle yet. A `messenger` turns the validation layer on.
Result<VkInstance> create_handle(const Instance& instance,
                                 const VkDebugUtilsMessengerCreateInfoEXT* messenger) {
  VKNORM_LET(available, enumerate<VkExtensionProperties>(
                            "vkEnumerateInstanceExtensionProperties",
                            VKNORM_VK_FUNCTION(instance, vkEnumerateInstanceExtensionProperties), nullptr));

  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "vknorm",
                                      .apiVersion = instance.api_version};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  if (contains(available, VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME))
    extensions.push_back(VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME);
  if (contains(available, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }

  // A messenger in this chain reports on vkDestroyInstance itself, and so on objects that were leaked.
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT validation{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                           .pNext = messenger,
                                           .enabledValidationFeatureCount = 1,
                                           .pEnabledValidationFeatures = &synchronization};
  if (messenger != nullptr) {
    VKNORM_TRY(require_validation_layer(instance));
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    extensions.push_back(VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME);
    info.pNext = &validation;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &kValidationLayer;
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance handle = VK_NULL_HANDLE;
  const auto lock = lock_loader();
  const VkResult result = VKNORM_VK_FUNCTION(instance, vkCreateInstance)(&info, nullptr, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) return no_device();
  VKNORM_TRY(check(result, "vkCreateInstance"));
  return handle;
}

}  // namespace

Result<PFN_vkGetInstanceProcAddr> find_loader(PFN_vkGetInstanceProcAddr custom) {
  if (custom != nullptr) return custom;
  const auto lock = lock_loader();
  if (vkGetInstanceProcAddr == nullptr && volkInitialize() != VK_SUCCESS) {
    return Status(StatusCode::device_failure,
                  "no Vulkan loader was found: install one with a driver (on Debian and Ubuntu, the packages "
                  "libvulkan1 and mesa-vulkan-drivers)");
  }
  return vkGetInstanceProcAddr;
}

Result<Instance> create_instance(PFN_vkGetInstanceProcAddr custom_loader, const DeviceOptions& options) {
  VKNORM_LET(loader, find_loader(custom_loader));
  Instance instance{loader};
  // A Vulkan 1.0 loader lacks this function, and refuses any later version.
  if (const auto query = VKNORM_VK_FUNCTION(instance, vkEnumerateInstanceVersion))
    VKNORM_TRY(check(query(&instance.api_version), "vkEnumerateInstanceVersion"));
  instance.api_version = std::min(instance.api_version, VK_API_VERSION_1_3);

  const auto handler = std::make_shared<ValidationHandler>(options.on_validation_error);
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = report,
      .pUserData = handler.get()};
  VKNORM_LET(handle, create_handle(instance, *handler ? &info : nullptr));
  instance.handle = handle;
  // This keeps the handler alive, since the validation layer may call it until the instance is gone.
  instance.owner = own(handle, [instance, handler](VkInstance owned) {
    const auto lock = lock_loader();
    VKNORM_VK_FUNCTION(instance, vkDestroyInstance)(owned, nullptr);
  });
  if (!*handler) return instance;

  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  VKNORM_TRY(
      check(VKNORM_VK_FUNCTION(instance, vkCreateDebugUtilsMessengerEXT)(handle, &info, nullptr, &messenger),
            "vkCreateDebugUtilsMessengerEXT"));
  instance.messenger = own(messenger, [instance](VkDebugUtilsMessengerEXT owned) {
    const auto lock = lock_loader();
    VKNORM_VK_FUNCTION(instance, vkDestroyDebugUtilsMessengerEXT)(instance.handle, owned, nullptr);
  });
  return instance;
}

std::unique_lock<std::mutex> lock_loader() {
  static auto& mutex = *new std::mutex;  // Never destroyed, since a static Device may outlive it.
  return std::unique_lock(mutex);
}

VolkDeviceTable load_device_table(const Instance& instance, VkDevice device) {
  const auto lock = lock_loader();
  vkGetDeviceProcAddr = VKNORM_VK_FUNCTION(instance, vkGetDeviceProcAddr);
  VolkDeviceTable table{};
  volkLoadDeviceTable(&table, device);
  return table;
}

bool contains(const Extensions& extensions, std::string_view name) {
  return std::ranges::count(extensions, name, &VkExtensionProperties::extensionName) != 0;
}

Status no_device() {
  return {StatusCode::device_failure,
          "no Vulkan device with a compute queue was found: install your GPU's Vulkan driver, or the "
          "software driver lavapipe (on Debian and Ubuntu, the package mesa-vulkan-drivers)"};
}

}  // namespace vknorm::vulkan
