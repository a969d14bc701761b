// Prints whether it is privileged, and how many custom devices the driver in its argument has.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdio.h>
#include <sys/auxv.h>

int main(int count, char **arguments) {
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = dlsym(dlopen(arguments[1], RTLD_NOW), "clIcdGetPlatformIDsKHR");
    cl_platform_id platform;
    if (!list || list(1, &platform, NULL)) return 1;
    cl_int (*devices)(cl_platform_id, cl_device_type, cl_uint, cl_device_id *, cl_uint *) =
        (*(cl_icd_dispatch **)platform)->clGetDeviceIDs;
    cl_uint found = 0;
    devices(platform, CL_DEVICE_TYPE_CUSTOM, 0, NULL, &found);
    printf("%s %u", getauxval(AT_SECURE) ? "privileged" : "ordinary", found);
}
