// Stands in front of the Vulkan loader, REAL_LOADER, and makes its device seem to be the kind that POSE names.

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

static PFN_vkGetDeviceProcAddr real_vkGetDeviceProcAddr;
static PFN_vkGetPhysicalDeviceProperties real_vkGetPhysicalDeviceProperties;
static PFN_vkGetPhysicalDeviceFeatures2 real_vkGetPhysicalDeviceFeatures2;
static PFN_vkWaitForFences real_vkWaitForFences;
static PFN_vkCmdDispatch real_vkCmdDispatch;
static PFN_vkQueueSubmit real_vkQueueSubmit;

static int poses_as(const char *kind) { return strcmp(getenv("POSE"), kind) == 0; }

static void posed_vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    real_vkGetPhysicalDeviceProperties(device, properties);
    if (poses_as("integrated")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (poses_as("modest"))
        for (int axis = 0; axis < 3; axis++) properties->limits.maxComputeWorkGroupCount[axis] = 3;
}

static void posed_vkGetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *features) {
    real_vkGetPhysicalDeviceFeatures2(device, features);
    if (poses_as("modest")) features->features.shaderFloat64 = VK_FALSE;
    for (VkBaseOutStructure *next = features->pNext; next; next = next->pNext) {
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES && poses_as("modest"))
            ((VkPhysicalDeviceVulkan11Features *)next)->storageBuffer16BitAccess = VK_FALSE;
        if (next->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES) continue;
        VkPhysicalDeviceVulkan12Features *newer = (void *)next;
        if (poses_as("old")) newer->bufferDeviceAddress = VK_FALSE;
        if (poses_as("modest"))
            newer->storageBuffer8BitAccess = newer->shaderFloat16 = newer->shaderBufferInt64Atomics =
                newer->shaderSubgroupExtendedTypes = newer->vulkanMemoryModel = VK_FALSE;
    }
}

// A slow GPU has one queue. Its watchdog counts groups, so that a busy machine cannot set it off.
enum { MICROSECONDS_PER_GROUP = 2000, WATCHDOG_GROUPS = 250 };
static _Atomic uint64_t recorded_groups;

static void posed_vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    recorded_groups += (uint64_t)x * y * z;
    real_vkCmdDispatch(commands, x, y, z);
}

static VkResult posed_vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submissions, VkFence fence) {
    if (poses_as("slow") && !getenv("POSE_IDLE")) {
        if (recorded_groups > WATCHDOG_GROUPS) return VK_ERROR_DEVICE_LOST;
        usleep(recorded_groups * MICROSECONDS_PER_GROUP);
    }
    recorded_groups = 0;
    return real_vkQueueSubmit(queue, count, submissions, fence);
}

static VkResult posed_vkWaitForFences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t time) {
    VkResult result = real_vkWaitForFences(device, count, fences, all, time);
    return getenv("POSE_LOST") ? VK_ERROR_DEVICE_LOST : result;
}

#define REPLACE(function) \
    if (found && strcmp(name, #function) == 0) { \
        real_##function = (PFN_##function)found; \
        return (PFN_vkVoidFunction)posed_##function; \
    }

static PFN_vkVoidFunction posed_vkGetDeviceProcAddr(VkDevice device, const char *name) {
    PFN_vkVoidFunction found = real_vkGetDeviceProcAddr(device, name);
    REPLACE(vkWaitForFences)
    REPLACE(vkCmdDispatch)
    REPLACE(vkQueueSubmit)
    return found;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    PFN_vkGetInstanceProcAddr real = dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr");
    PFN_vkVoidFunction found = real(instance, name);
    REPLACE(vkGetDeviceProcAddr)
    REPLACE(vkGetPhysicalDeviceProperties)
    REPLACE(vkGetPhysicalDeviceFeatures2)
    return found;
}
