// Poses as an Intel GPU that runs nothing, so that Mesa's drivers start and compile shaders. Mesa's drm-shim has none.
// Preload it. INTEL_STUB_ID is the PCI id, and INTEL_STUB_NODE a large sparse file that serves as the GPU's memory.

#define _GNU_SOURCE
#include <errno.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xf86drm.h>

enum { PAGE = 4096 };

static int pci_id(void) { return strtol(getenv("INTEL_STUB_ID"), NULL, 16); }

int drmGetDevice2(int descriptor, uint32_t flags, drmDevicePtr *result) {
    static char *nodes[DRM_NODE_MAX];
    static drmPciBusInfo place = {.dev = 2};
    static drmPciDeviceInfo identity = {.vendor_id = 0x8086};
    static drmDevice device = {.nodes = nodes,
                               .available_nodes = 1 << DRM_NODE_RENDER,
                               .bustype = DRM_BUS_PCI,
                               .businfo.pci = &place,
                               .deviceinfo.pci = &identity};
    nodes[DRM_NODE_RENDER] = getenv("INTEL_STUB_NODE");
    identity.device_id = pci_id();
    *result = &device;
    return 0;
}

int drmGetDevices2(uint32_t flags, drmDevicePtr devices[], int room) {
    if (room > 0) drmGetDevice2(-1, flags, devices);
    return 1;
}

drmVersionPtr drmGetVersion(int descriptor) {
    static drmVersion version = {.version_major = 1, .version_minor = 6, .name = "i915", .name_len = 4};
    return &version;
}

void drmFreeDevice(drmDevicePtr *device) {}
void drmFreeDevices(drmDevicePtr devices[], int count) {}
void drmFreeVersion(drmVersionPtr version) {}

// A handle is the number of an object's first page in the file.
static uint32_t new_handle(uint64_t size) {
    static _Atomic uint32_t end = 1;
    uint32_t pages = (size + PAGE - 1) / PAGE;
    return (end += pages) - pages;
}

static uint64_t offset_of(uint32_t handle) { return (uint64_t)handle * PAGE; }

// Whatever is not listed is a feature, and present.
static int parameter(int name) {
    switch (name) {
    case I915_PARAM_CHIPSET_ID: return pci_id();
    case I915_PARAM_CMD_PARSER_VERSION: return 10;
    case I915_PARAM_CS_TIMESTAMP_FREQUENCY: return 12500000;
    case I915_PARAM_MMAP_GTT_VERSION: return 4;
    default: return 1;
    }
}

// The only answer is the topology: one slice of two sub-slices, with eight units each.
static void answer_query(struct drm_i915_query_item *item) {
    static const uint8_t masks[] = {0x1, 0x3, 0xff, 0xff};
    static const struct drm_i915_query_topology_info layout = {
        .max_slices = 1, .max_subslices = 2, .max_eus_per_subslice = 8,
        .subslice_offset = 1, .subslice_stride = 1, .eu_offset = 2, .eu_stride = 1};
    if (item->query_id != DRM_I915_QUERY_TOPOLOGY_INFO) {
        item->length = -EINVAL;
    } else if (item->length == 0) {
        item->length = sizeof layout + sizeof masks;
    } else {
        memcpy(mempcpy((void *)item->data_ptr, &layout, sizeof layout), masks, sizeof masks);
    }
}

union request {
    struct drm_get_cap capability;
    struct drm_syncobj_create fence;
    struct drm_i915_getparam parameter;
    struct drm_i915_query query;
    struct drm_i915_gem_create object;
    struct drm_i915_gem_userptr host_object;
    struct drm_i915_gem_mmap_offset mapping;
    struct drm_i915_gem_context_create context;
    struct drm_i915_gem_context_param context_parameter;
    struct drm_i915_gem_vm_control space;
    struct drm_i915_gem_get_aperture aperture;
};

// All that is not listed succeeds, as submitting and waiting do.
static void serve(unsigned number, union request *it) {
    switch (number) {
    case _IOC_NR(DRM_IOCTL_GET_CAP): it->capability.value = 1; break;
    case _IOC_NR(DRM_IOCTL_SYNCOBJ_CREATE): it->fence.handle = new_handle(1); break;
    case _IOC_NR(DRM_IOCTL_I915_GETPARAM): *it->parameter.value = parameter(it->parameter.param); break;
    case _IOC_NR(DRM_IOCTL_I915_QUERY): answer_query((void *)it->query.items_ptr); break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE):
    case _IOC_NR(DRM_IOCTL_I915_GEM_CREATE_EXT): it->object.handle = new_handle(it->object.size); break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_USERPTR): it->host_object.handle = new_handle(1); break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_MMAP_OFFSET): it->mapping.offset = offset_of(it->mapping.handle); break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_CREATE): it->context.ctx_id = new_handle(1); break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_CONTEXT_GETPARAM): it->context_parameter.value = 1ull << 48; break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_VM_CREATE): it->space.vm_id = new_handle(1); break;
    case _IOC_NR(DRM_IOCTL_I915_GEM_GET_APERTURE): it->aperture.aper_size = 1ull << 31; break;
    }
}

int ioctl(int descriptor, unsigned long code, ...) {
    va_list rest;
    va_start(rest, code);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (_IOC_TYPE(code) != DRM_IOCTL_BASE) return syscall(SYS_ioctl, descriptor, code, argument);
    serve(_IOC_NR(code), argument);
    return 0;
}
