#include "vulkan/instance.h"

#include <algorithm>

#include "vulkan/loader.h"
#include "vulkan/result.h"

namespace vknorm::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

VKAPI_ATTR VkBool32 VKAPI_CALL report(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                      VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                      const VkDebugUtilsMessengerCallbackDataEXT* data, void* handler) {
  (*static_cast<ValidationHandler*>(handler))(data->pMessage);
  return VK_FALSE;
}

VkDebugUtilsMessengerCreateInfoEXT messenger_info(ValidationHandler& handler) {
  return {.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
          .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
          .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
          .pfnUserCallback = report,
          .pUserData = &handler};
}

}  // namespace

bool contains(const Extensions& extensions, std::string_view name) {
  return std::ranges::count(extensions, name, &VkExtensionProperties::extensionName) != 0;
}

Status no_device() {
  return {StatusCode::device_failure,
          "no Vulkan device with a compute queue was found: install your GPU's Vulkan driver, or the "
          "software driver lavapipe (on Debian and Ubuntu, the package mesa-vulkan-drivers)"};
}

Result<std::unique_ptr<Instance>> Instance::create(PFN_vkGetInstanceProcAddr loader,
                                                   ValidationHandler on_error) {
  VKNORM_LET(entry, find_loader(loader));
  auto instance = std::make_unique<Instance>(entry);
  instance->on_error_ = std::move(on_error);
  // A Vulkan 1.0 loader lacks this function, and refuses any later version.
  if (const auto query = VKNORM_VK_FUNCTION(*instance, vkEnumerateInstanceVersion)) {
    VKNORM_TRY(check(query(&instance->api_version_), "vkEnumerateInstanceVersion"));
    instance->api_version_ = std::min(instance->api_version_, VK_API_VERSION_1_3);
  }
  if (instance->on_error_) VKNORM_TRY(instance->require_validation_layer());
  VKNORM_TRY(instance->create_handle());
  if (instance->on_error_) {
    const auto info = messenger_info(instance->on_error_);
    const auto create_messenger = VKNORM_VK_FUNCTION(*instance, vkCreateDebugUtilsMessengerEXT);
    VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
    VKNORM_TRY(check(create_messenger(instance->handle_, &info, nullptr, &messenger),
                     "vkCreateDebugUtilsMessengerEXT"));
    instance->messenger_ = messenger;
  }
  return instance;
}

Result<std::unique_ptr<Instance>> Instance::adopt(PFN_vkGetInstanceProcAddr loader, VkInstance handle,
                                                  uint32_t api_version) {
  VKNORM_LET(entry, find_loader(loader));
  auto instance = std::make_unique<Instance>(entry);
  instance->handle_ = handle;
  instance->api_version_ = api_version;
  return instance;
}

Instance::~Instance() {
  const auto lock = lock_loader();
  if (messenger_ != VK_NULL_HANDLE) {
    VKNORM_VK_FUNCTION(*this, vkDestroyDebugUtilsMessengerEXT)(handle_, messenger_, nullptr);
  }
  if (owned_) VKNORM_VK_FUNCTION(*this, vkDestroyInstance)(handle_, nullptr);
}

Status Instance::require_validation_layer() const {
  VKNORM_LET(layers,
             enumerate<VkLayerProperties>("vkEnumerateInstanceLayerProperties",
                                          VKNORM_VK_FUNCTION(*this, vkEnumerateInstanceLayerProperties)));
  if (std::ranges::count(layers, std::string_view(kValidationLayer), &VkLayerProperties::layerName) != 0)
    return {};
  return {StatusCode::device_failure,
          "the Khronos validation layer was not found: install it (on Debian and Ubuntu, the package "
          "vulkan-validationlayers)"};
}

Status Instance::create_handle() {
  VKNORM_LET(available, enumerate<VkExtensionProperties>(
                            "vkEnumerateInstanceExtensionProperties",
                            VKNORM_VK_FUNCTION(*this, vkEnumerateInstanceExtensionProperties), nullptr));

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "vknorm", .apiVersion = api_version_};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  if (contains(available, VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME);
  }
  if (contains(available, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }

  // The chained messenger hears of objects that outlive the instance.
  const auto messenger = messenger_info(on_error_);
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT validation{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                           .pNext = &messenger,
                                           .enabledValidationFeatureCount = 1,
                                           .pEnabledValidationFeatures = &synchronization};
  if (on_error_) {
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
  const VkResult result = VKNORM_VK_FUNCTION(*this, vkCreateInstance)(&info, nullptr, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) return no_device();
  VKNORM_TRY(check(result, "vkCreateInstance"));
  handle_ = handle;
  owned_ = true;
  return {};
}

}  // namespace vknorm::vulkan
