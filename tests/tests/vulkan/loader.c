// Stands in front of the Vulkan loader, REAL_LOADER, and makes its device seem to be the kind that POSE names.

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

// The features that a pose may lack.
enum {
    ADDRESSES = 1 << 0,
    SCALAR_LAYOUT = 1 << 1,
    INT8 = 1 << 2,
    INT16 = 1 << 3,
    INT64 = 1 << 4,
    STORAGE8 = 1 << 5,
    STORAGE16 = 1 << 6,
    FLOAT16 = 1 << 7,
    FLOAT64 = 1 << 8,
    ATOMICS64 = 1 << 9,
    MEMORY_MODEL = 1 << 10,
    SUBGROUPS = 1 << 11,
    EXTENDED_TYPES = 1 << 12,
};

// lavapipe.rs says what each stands for.
static const struct Pose {
    const char *name;
    // Of Vulkan.
    int minor;
    int lacking;
} POSES[] = {
    {"modest", 2, STORAGE8 | STORAGE16 | FLOAT16 | FLOAT64 | ATOMICS64 | MEMORY_MODEL | SUBGROUPS},
    {"bare", 0, -1},
    {"least", 0, -1},
    {"extended10", 0, 0},
    {"extended11", 1, SCALAR_LAYOUT | EXTENDED_TYPES},
    {"raspberrypi", 2, INT8 | INT16 | INT64 | FLOAT16 | FLOAT64 | ATOMICS64},
    {"haswell", 2, ADDRESSES | INT8 | INT16 | INT64 | STORAGE8 | STORAGE16 | ATOMICS64},
    {"dzn", 2, ADDRESSES | INT8 | STORAGE8 | MEMORY_MODEL},
    {"oldturnip", 2, INT8 | INT64 | STORAGE8 | FLOAT64 | ATOMICS64},
};

static PFN_vkCreateDevice real_vkCreateDevice;
static PFN_vkCreateInstance real_vkCreateInstance;
static PFN_vkEnumerateDeviceExtensionProperties real_vkEnumerateDeviceExtensionProperties;
static PFN_vkEnumerateInstanceVersion real_vkEnumerateInstanceVersion;
static PFN_vkGetDeviceProcAddr real_vkGetDeviceProcAddr;
static PFN_vkGetPhysicalDeviceFeatures real_vkGetPhysicalDeviceFeatures;
static PFN_vkGetPhysicalDeviceFeatures2 real_vkGetPhysicalDeviceFeatures2;
static PFN_vkGetPhysicalDeviceProperties real_vkGetPhysicalDeviceProperties;
static PFN_vkGetPhysicalDeviceProperties2 real_vkGetPhysicalDeviceProperties2;
static PFN_vkWaitForFences real_vkWaitForFences;
static PFN_vkBeginCommandBuffer real_vkBeginCommandBuffer;
static PFN_vkEndCommandBuffer real_vkEndCommandBuffer;
static PFN_vkCmdExecuteCommands real_vkCmdExecuteCommands;
static PFN_vkCmdDispatch real_vkCmdDispatch;
static PFN_vkQueueSubmit real_vkQueueSubmit;

static int poses_as(const char *kind) { return strcmp(getenv("POSE"), kind) == 0; }

static struct Pose pose(void) {
    for (size_t at = 0; at < sizeof POSES / sizeof *POSES; at++)
        if (poses_as(POSES[at].name)) return POSES[at];
    return (struct Pose){"", 2, 0};
}

static int lacks_everything(void) { return pose().lacking == -1; }

#define HIDE(feature, flag) \
    if (pose().lacking & feature) flag = 0;

// The validation layers hold a program to the version that it asks of the instance.
static VkResult posed_vkEnumerateInstanceVersion(uint32_t *version) {
    *version = VK_MAKE_API_VERSION(0, 1, pose().minor, 0);
    return VK_SUCCESS;
}

static VkResult posed_vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator, VkInstance *instance) {
    if (lacks_everything() && info->enabledExtensionCount > 0) return VK_ERROR_EXTENSION_NOT_PRESENT;
    return real_vkCreateInstance(info, allocator, instance);
}

// lavapipe starts its threads here, and they inherit the mode.
static VkResult posed_vkCreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                                     const VkAllocationCallbacks *allocator, VkDevice *device) {
#ifdef __x86_64__
    enum { FLUSH_TO_ZERO = 1 << 15, DENORMALS_ARE_ZERO = 1 << 6 };
    unsigned mode = __builtin_ia32_stmxcsr();
    if (poses_as("flushing")) __builtin_ia32_ldmxcsr(mode | FLUSH_TO_ZERO | DENORMALS_ARE_ZERO);
#endif
    VkResult result = real_vkCreateDevice(physical, info, allocator, device);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(mode);
#endif
    return result;
}

static VkResult posed_vkEnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer, uint32_t *count,
                                                           VkExtensionProperties *extensions) {
    if (!lacks_everything()) return real_vkEnumerateDeviceExtensionProperties(device, layer, count, extensions);
    *count = 0;
    return VK_SUCCESS;
}

static void posed_vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    real_vkGetPhysicalDeviceProperties(device, properties);
    VkPhysicalDeviceLimits *limits = &properties->limits;
    if (pose().minor < 2) properties->apiVersion = VK_MAKE_API_VERSION(0, 1, pose().minor, 0);
    if (poses_as("integrated") || poses_as("haswell")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (poses_as("discrete")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (poses_as("modest"))
        for (int axis = 0; axis < 3; axis++) limits->maxComputeWorkGroupCount[axis] = 3;
    if (lacks_everything()) {
        limits->maxPerStageDescriptorStorageBuffers = 4;
        limits->maxStorageBufferRange = 1 << 27;
        limits->maxPushConstantsSize = 128;
    }
    if (poses_as("least")) {
        limits->maxComputeSharedMemorySize = 16 << 10;
        limits->maxComputeWorkGroupInvocations = 128;
        memcpy(limits->maxComputeWorkGroupSize, (uint32_t[]){128, 128, 64}, sizeof limits->maxComputeWorkGroupSize);
    }
}

static void posed_vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2 *properties) {
    real_vkGetPhysicalDeviceProperties2(device, properties);
    for (VkBaseOutStructure *next = properties->pNext; next; next = next->pNext) {
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)
            HIDE(SUBGROUPS, ((VkPhysicalDeviceVulkan11Properties *)next)->subgroupSupportedOperations)
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES && poses_as("modest"))
            ((VkPhysicalDeviceMaintenance4Properties *)next)->maxBufferSize = 1 << 28;
    }
}

static void posed_vkGetPhysicalDeviceFeatures(VkPhysicalDevice device, VkPhysicalDeviceFeatures *features) {
    real_vkGetPhysicalDeviceFeatures(device, features);
    HIDE(INT16, features->shaderInt16)
    HIDE(INT64, features->shaderInt64)
    HIDE(FLOAT64, features->shaderFloat64)
}

static void posed_vkGetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *features) {
    real_vkGetPhysicalDeviceFeatures2(device, features);
    posed_vkGetPhysicalDeviceFeatures(device, &features->features);
    for (VkBaseOutStructure *next = features->pNext; next; next = next->pNext) {
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SCALAR_BLOCK_LAYOUT_FEATURES)
            HIDE(SCALAR_LAYOUT, ((VkPhysicalDeviceScalarBlockLayoutFeatures *)next)->scalarBlockLayout)
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_EXTENDED_TYPES_FEATURES)
            HIDE(EXTENDED_TYPES, ((VkPhysicalDeviceShaderSubgroupExtendedTypesFeatures *)next)->shaderSubgroupExtendedTypes)
        if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES)
            HIDE(STORAGE16, ((VkPhysicalDeviceVulkan11Features *)next)->storageBuffer16BitAccess)
        if (next->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES) continue;
        VkPhysicalDeviceVulkan12Features *newer = (void *)next;
        HIDE(ADDRESSES, newer->bufferDeviceAddress)
        HIDE(INT8, newer->shaderInt8)
        HIDE(STORAGE8, newer->storageBuffer8BitAccess)
        HIDE(FLOAT16, newer->shaderFloat16)
        HIDE(ATOMICS64, newer->shaderBufferInt64Atomics)
        HIDE(MEMORY_MODEL, newer->vulkanMemoryModel)
    }
}

// A slow GPU has one queue. Its watchdog counts groups, so that a busy machine cannot set it off.
enum { MICROSECONDS_PER_GROUP = 2000, WATCHDOG_GROUPS = 250 };
static _Atomic uint64_t recorded_groups, dispatches, last_width;

uint64_t posed_dispatches(void) { return dispatches; }
uint64_t posed_last_width(void) { return last_width; }

static void posed_vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    dispatches++;
    last_width = x;
    recorded_groups += (uint64_t)x * y * z;
    real_vkCmdDispatch(commands, x, y, z);
}

// A secondary buffer's groups count when it is executed. Only the last one to be recorded is remembered.
static _Atomic uint64_t secondary_groups, primary_groups;
static _Atomic(VkCommandBuffer) secondary;

static VkResult posed_vkBeginCommandBuffer(VkCommandBuffer commands, const VkCommandBufferBeginInfo *info) {
    if (info->pInheritanceInfo) secondary = commands, primary_groups = atomic_exchange(&recorded_groups, 0);
    return real_vkBeginCommandBuffer(commands, info);
}

static VkResult posed_vkEndCommandBuffer(VkCommandBuffer commands) {
    if (commands == secondary) secondary = NULL, secondary_groups = atomic_exchange(&recorded_groups, primary_groups);
    return real_vkEndCommandBuffer(commands);
}

static void posed_vkCmdExecuteCommands(VkCommandBuffer commands, uint32_t count, const VkCommandBuffer *executed) {
    recorded_groups += secondary_groups;
    real_vkCmdExecuteCommands(commands, count, executed);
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
    REPLACE(vkBeginCommandBuffer)
    REPLACE(vkEndCommandBuffer)
    REPLACE(vkCmdExecuteCommands)
    REPLACE(vkCmdDispatch)
    REPLACE(vkQueueSubmit)
    return found;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    PFN_vkGetInstanceProcAddr real = dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr");
    PFN_vkVoidFunction found = real(instance, name);
    REPLACE(vkCreateDevice)
    REPLACE(vkCreateInstance)
    REPLACE(vkEnumerateDeviceExtensionProperties)
    REPLACE(vkEnumerateInstanceVersion)
    REPLACE(vkGetDeviceProcAddr)
    REPLACE(vkGetPhysicalDeviceProperties)
    REPLACE(vkGetPhysicalDeviceProperties2)
    REPLACE(vkGetPhysicalDeviceFeatures)
    REPLACE(vkGetPhysicalDeviceFeatures2)
    return found;
}
